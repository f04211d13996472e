/*
 * Asking about types, so that macros can refuse a mistake. Nothing here is for direct use.
 *
 * One mistake should give one short error. clang repeats an error for each copy of the user's text, with
 * three lines for each macro that the text was passed to. So a macro gives that text to few others, names
 * its type once, and asks its questions of the name.
 */
#ifndef GORO_TYPES_H
#define GORO_TYPES_H
/** @cond INTERNAL */

#include "base.h"

GORO_HIDE_EXPANSIONS

#define GORO_NOT_A_CHANNEL "goro: not a channel; pass the go_chan(T) itself, with no & or *"
#define GORO_OTHER_OBJECT GORO_NOT_A_CHANNEL ". Other objects have their own calls, such as go_fd_release"

// Whether `text` spells one of the functions that take a channel as a void *, which lets any pointer through.
#define GORO_TAKES_CHANNEL(text)                                                                            \
    !!(GORO_SPELLS(text, "go_chan_release") + GORO_SPELLS(text, "go_close") + GORO_SPELLS(text, "go_len") + \
       GORO_SPELLS(text, "go_cap"))
#define GORO_SPELLS(text, name) (!__builtin_strcmp(text, name) + !__builtin_strcmp(text, "&" name))

#ifdef __cplusplus

extern "C++" {
#include <type_traits>

namespace goro_detail {
template <class T> constexpr bool is_channel = false;
template <class T> constexpr bool is_channel<T (**)()> = true;

template <class T> void *handle(T *pointer) {
    static_assert(std::is_void_v<T> || is_channel<T *>, GORO_OTHER_OBJECT);
    return (void *)pointer;
}

inline void *handle(decltype(nullptr)) {
    return nullptr;
}
} // namespace goro_detail
}

#define GORO_REQUIRE(condition, message)   \
    (void)[] {                             \
        static_assert(condition, message); \
    }
#define GORO_AS(T, ...) (__VA_ARGS__)
#define GORO_POINTER(T, message, ...) (__VA_ARGS__)
#define GORO_IF_EMPTY(...)

#else

#define GORO_REQUIRE(condition, message)        \
    (void)sizeof(struct {                       \
        _Static_assert(!!(condition), message); \
        char unused;                            \
    })

#define GORO_SAME __builtin_types_compatible_p
#define GORO_CHOOSE __builtin_choose_expr
#define GORO_HAS_TYPE(x, type) GORO_SAME(__typeof__(x), type)

// Follows `__VA_ARGS__`, and stands in for them if they are missing, so that a check can say what belongs
// there.
#define GORO_IF_EMPTY(...) GORO_PASTE(GORO_STAND_IN, __VA_OPT__(_NOT_NEEDED))()
#define GORO_STAND_IN() 0
#define GORO_STAND_IN_NOT_NEEDED()

// Once gcc has found fault with an expression, all that depends on it gives further errors. It skips what is
// between GORO_IF_SOUND and GORO_END_IF_SOUND, and where nothing can be skipped, a check asks GORO_IS_FAULTY.
#ifdef __clang__
#define GORO_IF_SOUND(...) (
#define GORO_IS_FAULTY(...) 0
#else
#define GORO_IF_SOUND(...) _Generic(__VA_ARGS__, default:
#define GORO_IS_FAULTY(...) GORO_HAS_TYPE(((void)(__VA_ARGS__), (char)0), int)
#endif
#define GORO_END_IF_SOUND )

// These take the name of a type.

#define GORO_SAMPLE(T) (*GORO_CHOOSE(GORO_SAME(T, void), (int *)0, (T *)0))
#define GORO_CLASS(T) __builtin_classify_type(GORO_SAMPLE(T))
enum { GORO_CLASS_POINTER = 5, GORO_CLASS_STRUCT = 12, GORO_CLASS_UNION = 13 };
#define GORO_IS_INTEGER(class) ((class) >= 1 && (class) <= 4)
#define GORO_IS_STRUCT(class) ((class) == GORO_CLASS_STRUCT || (class) == GORO_CLASS_UNION)

#if __STDC_VERSION__ >= 202311L
typedef __typeof__(nullptr) goro_nullptr;
#else
typedef struct goro_no_nullptr *goro_nullptr;
#endif
#define GORO_IS_UNTYPED(T) (GORO_SAME(T, void *) | GORO_SAME(T, goro_nullptr))

// What T points to, or char. C cannot ask what kind of type an incomplete one is, so the handles, which are
// no channels, are known by name.
struct go_fd;
struct go_group;
struct go_reader;
struct go_timer;
// clang-format off
#define GORO_TARGET(T)                                                                                    \
    __typeof__(*_Generic((T *)0,                                                                          \
        void **: "", go_ctx **: "", struct go_fd **: "", struct go_group **: "", struct go_reader **: "", \
        struct go_timer **: "",                                                                           \
        default: GORO_CHOOSE(GORO_CLASS(T) == GORO_CLASS_POINTER, GORO_SAMPLE(T), "")))
// clang-format on

// Declares the constant `goro_is_channel`. A go_chan(E) points to a pointer to a function that returns E, and
// only a function's type means the same, as a parameter, as a pointer to it.
#define GORO_TEST_CHANNEL(T)                             \
    typedef GORO_TARGET(T) goro_target;                  \
    typedef GORO_TARGET(goro_target) goro_second_target; \
    enum { goro_is_channel = GORO_SAME(void(goro_second_target), void(goro_second_target *)) };

// The value converted to T, as by a prototype, but with an error for a pointer that does not belong.
#define GORO_AS(T, ...)                               \
    __extension__({                                   \
        GORO_STRICT_BEGIN                             \
        __typeof__(T) goro_converted = (__VA_ARGS__); \
        GORO_DIAGNOSTICS_END goro_converted;          \
    })

// The value as a go_time. A constant between a microsecond and a year can only have been meant as a duration.
#define GORO_DEADLINE(...)                                                                         \
    __extension__ GORO_IF_SOUND((__VA_ARGS__))({                                                   \
        GORO_STRICT_BEGIN                                                                          \
        const go_time goro_time = (__VA_ARGS__);                                                   \
        _Static_assert(!GORO_IS_DURATION(goro_time, (__VA_ARGS__)),                                \
                       "goro: a deadline is a moment, not a duration; write go_now() + duration"); \
        GORO_DIAGNOSTICS_END goro_time;                                                            \
    }) GORO_END_IF_SOUND
#define GORO_IS_SHORT(time) ((uint64_t)(time) - 1000 < UINT64_C(1000000000) * 3600 * 24 * 365)

// clang can see a constant through its copy. gcc needs the text: only an integer constant makes a null
// pointer, which takes the type of the other branch.
#ifdef __clang__
#define GORO_IS_DURATION(copy, text) (__builtin_constant_p(copy) ? GORO_IS_SHORT(copy) : 0)
#else
#define GORO_IS_DURATION(copy, text) \
    GORO_IS_SHORT(GORO_CHOOSE(GORO_HAS_TYPE(1 ? (void *)(0 * (intptr_t)text) : (int *)1, int *), text, 0))
#endif

// The value, which must be a T * or untyped.
#define GORO_POINTER(T, message, ...)                                                                \
    GORO_IF_SOUND((__VA_ARGS__))                                                                     \
    (GORO_REQUIRE(_Generic((__VA_ARGS__), T *: 1, void *: 1, goro_nullptr: 1, default: 0), message), \
     (T *)(__VA_ARGS__)) GORO_END_IF_SOUND

#endif

/** @endcond */
#endif
