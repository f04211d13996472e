/*
 * How the macros of chan.h and select.h check and convert their arguments. Nothing here is for direct use.
 *
 * Each language defines these. The first six evaluate `ch`, and none of their other arguments.
 *
 *   GORO_CHANNEL(ch)                  ch as a void *
 *   GORO_HANDLE(ch)                   the same, where a void * or NULL will also do
 *   GORO_RETAIN(ch)                   ch, with one more reference
 *   GORO_SENDER(in_case, ch, value)   a goro_sized, if the value suits ch and, with `in_case`, fits a go_case
 *   GORO_RECEIVER(ch, out)            a goro_sized, if the pointer suits ch
 *   GORO_LENDER(ch, in)               the same, for a pointer to a value to send
 *   GORO_VALUE(ch, value)             the address of a converted copy of the value
 *   GORO_OUT(ch, out), GORO_IN(ch, in)  the pointer
 *   GORO_ELEMENT(ch)                  the element's type
 */
#ifndef GORO_CHAN_TYPES_H
#define GORO_CHAN_TYPES_H
/** @cond INTERNAL */

#include "base.h"
#include "types.h"

GORO_HIDE_EXPANSIONS

// A channel, and the size of its element.
typedef struct goro_sized {
    void *channel;
    size_t size;
} goro_sized;

enum { GORO_MAX_CASE_VALUE = 16 };

#define GORO_TOO_LARGE "goro: a channel's element is larger than 64 KiB; send a pointer to it"
#define GORO_TOO_LARGE_FOR_CASE "goro: the value is larger than 16 bytes; use go_on_send_ptr(ch, &value)"
#define GORO_WRONG_POINTER "goro: the pointer does not match the channel; a go_chan(T) needs a T *"
#define GORO_WRONG_DROP "goro: drop gets the address of an element; write a function that releases *element"

#ifdef __cplusplus

extern "C++" {
namespace goro_detail {
template <class T> using channel = T (**)();

template <class T> constexpr size_t checked_size() {
    static_assert(std::is_trivially_copyable_v<T>,
                  "goro: a channel's element must be trivially copyable; send a pointer to it");
    static_assert(sizeof(T) <= 65536, GORO_TOO_LARGE);
    return sizeof(T);
}

template <bool TakesChannel> auto checked_drop(void (*drop)(void *)) {
    static_assert(!TakesChannel, GORO_WRONG_DROP);
    return drop;
}

template <class T> struct element {
    using type = T;
    static T copy(T value) {
        return value;
    }
    static T *out(T *pointer) {
        return pointer;
    }
    template <class Other> static T *out(Other *) {
        static_assert(sizeof(Other *) == 0, GORO_WRONG_POINTER);
        return nullptr;
    }
};

// What stands in for the element of something that is no channel, so that the mistake is reported once.
struct no_element {
    using type = int;
    static void *copy(...), *out(...);
};

template <class T> element<std::remove_cv_t<T>> element_of(channel<T>);
no_element element_of(...);

template <class T> const void *address(const T &copy) {
    return __builtin_addressof(copy);
}

template <bool InCase = false, class Channel> goro_sized sized(Channel ch) {
    static_assert(is_channel<Channel>, GORO_NOT_A_CHANNEL);
    constexpr size_t size = sizeof(typename decltype(element_of(ch))::type);
    static_assert(!InCase || size <= GORO_MAX_CASE_VALUE, GORO_TOO_LARGE_FOR_CASE);
    return {(void *)ch, size};
}
} // namespace goro_detail
}

#define GORO_CHAN(...) goro_detail::channel<__VA_ARGS__>
#define GORO_CHECKED_SIZE(T) goro_detail::checked_size<T>()
#define GORO_CAPACITY(capacity) static_cast<ptrdiff_t>(capacity)
#define GORO_DROP(drop) goro_detail::checked_drop<GORO_TAKES_CHANNEL(#drop)>(drop)

// The + converts an object that wraps a channel.
#define GORO_CHANNEL(ch) goro_detail::sized(+(ch)).channel
#define GORO_HANDLE(ch) goro_detail::handle(ch)
#define GORO_RETAIN(ch) ((decltype(+(ch)))go_channel_retain(GORO_CHANNEL(ch)))
#define GORO_SENDER(in_case, ch, ...) goro_detail::sized<in_case>(+(ch))
#define GORO_RECEIVER(ch, out) goro_detail::sized(+(ch))
#define GORO_LENDER(ch, in) goro_detail::sized(+(ch))
#define GORO_VALUE(ch, ...) goro_detail::address(decltype(goro_detail::element_of(+(ch)))::copy(__VA_ARGS__))
#define GORO_OUT(ch, pointer) decltype(goro_detail::element_of(+(ch)))::out(pointer)
#define GORO_IN(ch, pointer) static_cast<const GORO_ELEMENT(ch) *>(pointer)
#define GORO_ELEMENT(ch) typename decltype(goro_detail::element_of(+(ch)))::type

#else

#define GORO_CHAN(...) __typeof__(__typeof__(__VA_ARGS__)(**)(void))
#define GORO_CHECKED_SIZE(T) (GORO_REQUIRE(sizeof(T) <= 65536, GORO_TOO_LARGE), sizeof(T))
#define GORO_CAPACITY(capacity) ((ptrdiff_t)(1 * (capacity))) // The product refuses a pointer.
#define GORO_DROP(drop) \
    (__extension__ GORO_REQUIRE(!GORO_TAKES_CHANNEL(#drop), GORO_WRONG_DROP), GORO_AS(void (*)(void *), drop))

// `**(ch)` would also take a channel's address.
#define GORO_ELEMENT(ch) __typeof__((&*(ch)[0])())

// clang-format off

// Between these two, `goro_handle` is the value of ch, with the type `goro_given`, and `goro_element` is the
// type of its element. The last statement gives the result. To report a mistake once, GORO_AS_CHANNEL stands
// in for something that is no channel.
#define GORO_INSPECT(ch)                                                                \
    __extension__ GORO_IF_SOUND((ch))({                                                 \
        GORO_STRICT_BEGIN                                                               \
        __auto_type goro_handle = ((void)0, (ch));                                      \
        typedef __typeof__(goro_handle) goro_given;                                     \
        GORO_TEST_CHANNEL(goro_given)                                                   \
        typedef __attribute__((__unused__)) GORO_ELEMENT(GORO_AS_CHANNEL) goro_element;
#define GORO_INSPECT_END GORO_DIAGNOSTICS_END }) GORO_END_IF_SOUND
#define GORO_AS_CHANNEL GORO_CHOOSE(goro_is_channel, goro_handle, (GORO_CHAN(int))0)
#define GORO_SIZED (goro_sized){GORO_AS_CHANNEL, sizeof(goro_element)}

#define GORO_CHANNEL(ch)                                 \
    GORO_INSPECT(ch)                                     \
    _Static_assert(goro_is_channel, GORO_NOT_A_CHANNEL); \
    (void *)GORO_AS_CHANNEL;                             \
    GORO_INSPECT_END

#define GORO_HANDLE(ch)                                                                   \
    GORO_INSPECT(ch)                                                                      \
    _Static_assert(!!(goro_is_channel | GORO_IS_UNTYPED(goro_given)), GORO_OTHER_OBJECT); \
    (void *)GORO_CHOOSE(GORO_IS_UNTYPED(goro_given), goro_handle, GORO_AS_CHANNEL);       \
    GORO_INSPECT_END

#define GORO_RETAIN(ch)                                           \
    GORO_INSPECT(ch)                                              \
    _Static_assert(goro_is_channel, GORO_NOT_A_CHANNEL);          \
    (GORO_CHAN(goro_element)) go_channel_retain(GORO_AS_CHANNEL); \
    GORO_INSPECT_END

// A value or a pointer is evaluated outside the block that checks it, so that a compound literal in it lasts
// as long as the user's block. The array's initialiser alone would take a scalar for a struct's first member.
#define GORO_SENDER(in_case, ch, ...)                                                                 \
    GORO_INSPECT(ch)                                                                                  \
    _Static_assert(goro_is_channel, GORO_NOT_A_CHANNEL);                                              \
    _Static_assert(!in_case || sizeof(goro_element) <= GORO_MAX_CASE_VALUE, GORO_TOO_LARGE_FOR_CASE); \
    (void)sizeof(({                                                                                   \
        __attribute__((__unused__)) goro_element goro_value = (__VA_ARGS__);                          \
        0;                                                                                            \
    }));                                                                                              \
    GORO_SIZED;                                                                                       \
    GORO_INSPECT_END
#define GORO_VALUE(ch, ...) \
    (__typeof__(*GORO_INSPECT(ch) (goro_element *)0; GORO_INSPECT_END)[1]){(__VA_ARGS__)}

// A void * will do, unless it is the element type and not NULL, where it is a forgotten `&`.
#define GORO_RECEIVER(ch, out)                                                            \
    GORO_INSPECT(ch)                                                                      \
    _Static_assert(goro_is_channel, GORO_NOT_A_CHANNEL);                                  \
    (void)sizeof GORO_IF_SOUND((out))({                                                   \
        const __auto_type goro_out = ((void)0, (out));                                    \
        typedef __typeof__((void)0, goro_out) goro_pointer;                               \
        _Static_assert(!goro_is_channel || GORO_SAME(goro_pointer, goro_element *) ||     \
                           GORO_SAME(goro_pointer, goro_nullptr) ||                       \
                           (GORO_SAME(goro_pointer, void *) &&                            \
                            (!GORO_SAME(goro_element, void *) || GORO_OUT_IS_NULL(out))), \
                       GORO_WRONG_POINTER ", or NULL to drop the element");               \
        0;                                                                                \
    }) GORO_END_IF_SOUND;                                                                 \
    GORO_SIZED;                                                                           \
    GORO_INSPECT_END
#define GORO_OUT(ch, out) (void *)(out)

// clang can see that the constant `goro_out` is NULL, and is spared another copy of the user's text.
#define GORO_IF_UNTYPED(pointer) GORO_CHOOSE(GORO_SAME(goro_pointer, void *), (pointer), (void *)1)
#ifdef __clang__
#define GORO_OUT_IS_NULL(out)                                                          \
    (__builtin_constant_p(GORO_IF_UNTYPED(goro_out)) ? !GORO_IF_UNTYPED(goro_out) : 0)
#else
#define GORO_OUT_IS_NULL(out) GORO_HAS_TYPE(1 ? GORO_IF_UNTYPED(out) : (int *)1, int *)
#endif

#define GORO_LENDER(ch, in)                                                                             \
    GORO_INSPECT(ch)                                                                                    \
    _Static_assert(goro_is_channel, GORO_NOT_A_CHANNEL);                                                \
    typedef __typeof__((void)0, in) goro_pointer;                                                       \
    _Static_assert(!goro_is_channel || GORO_IS_FAULTY(in) || GORO_SAME(goro_pointer, goro_element *) || \
                       GORO_SAME(goro_pointer, const goro_element *),                                   \
                   GORO_WRONG_POINTER);                                                                 \
    GORO_SIZED;                                                                                         \
    GORO_INSPECT_END
#define GORO_IN(ch, in) (in)

// clang-format on

#endif

/** @endcond */
#endif
