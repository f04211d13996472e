/**
 * @file
 * @brief Waiting for the first of several events.
 */
#ifndef GORO_SELECT_H
#define GORO_SELECT_H

#include "base.h"
#include "chan.h"
#include "context.h"

GORO_HIDE_EXPANSIONS
GORO_BEGIN_DECLS

/** What a #go_case waits for, and which of its fields say more. */
enum go_case_kind {
    GO_CASE_RECV = 0,     /**< A receive from `object` into `as.pointers`, either of which may be NULL. */
    GO_CASE_SEND,         /**< A send of `as.value` on `object`. */
    GO_CASE_SEND_POINTER, /**< A send of `*as.pointers.element` on `object`. */
    GO_CASE_TIMEOUT,      /**< The passing of `as.time` from the start of the select. */
    GO_CASE_DEADLINE,     /**< The moment `as.time`. */
    GO_CASE_DEFAULT,      /**< No other case being ready. */
    GO_CASE_SOURCE,       /**< A receive from the channel that `as.source` gives for `object`. */
    GO_CASE_DESCRIPTOR    /**< A source whose `object` is a #go_fd. */
};

/**
 * One case of a select, made by a `go_on_` call. It borrows its channel and needs no clean-up. A case that
 * is zeroed, or whose channel is nil, is never chosen.
 */
typedef struct go_case {
    int kind;     /**< A #go_case_kind. */
    void *object; /**< The channel, or the source of one. */
    /** The rest, by kind. */
    union {
        /** For a receive, or a send of a borrowed value. */
        struct {
            void *element; /**< Where the element goes or comes from. */
            bool *ok;      /**< Set to false if the channel was closed and drained, else true. */
        } pointers;
        unsigned char value[16]; /**< The element to send. */
        int64_t time;            /**< A duration or a moment. */
        /** For an event that is not a channel, such as a descriptor becoming ready. */
        struct {
            void *(*arm)(void *object);                  /**< Gives the channel as the select starts. */
            void (*disarm)(void *object, void *channel); /**< Takes it back as the select ends. */
        } source;
    } as;
} go_case;

/**
 * `go_select(cases...)` waits until a case is ready and carries out that one alone, choosing evenly if there
 * are several. With go_on_default() it never blocks; with no case it blocks for ever. Panics if the chosen
 * case sends on a closed channel. An argument that is not a #go_case does not compile.
 *
 * @return The position of the case, from 0.
 */
#define go_select GORO_SELECT

/** go_select() for `count` cases built at run time. The array can be used again. */
GO_API int go_select_array(go_case *cases, size_t count);

/**
 * `go_on_recv(ch, &v)` or `go_on_recv(ch, &v, &ok)` is a case that receives as go_recv() does. The `bool` at
 * `ok` gets go_recv()'s result. Either pointer may be NULL, and neither is written unless the case is chosen.
 */
#define go_on_recv(ch, ...) GORO_ON_RECV(ch, __VA_ARGS__ GORO_IF_EMPTY(__VA_ARGS__), NULL, , , )

/** `go_on_send(ch, value)` is a case that sends its own copy of `value`, which may take up to 16 bytes. */
#define go_on_send(ch, ...) goro_on_send(GORO_SENDER(1, ch, __VA_ARGS__), GORO_VALUE(ch, __VA_ARGS__))

/** `go_on_send_ptr(ch, &value)` is a case that sends a value of any size, borrowed until the select ends. */
#define go_on_send_ptr(ch, ...) \
    go_case_send_pointer(GORO_LENDER(ch, (__VA_ARGS__)).channel, GORO_IN(ch, (__VA_ARGS__)))

/** @cond INTERNAL */
GORO_INLINE go_case goro_case(int kind, void *object, void *element, bool *ok) {
    goro_require_abi();
    go_case made;
    made.kind = kind;
    made.object = object;
    made.as.pointers.element = element;
    made.as.pointers.ok = ok;
    return made;
}
/** @endcond */

/** The function behind go_on_recv(). */
GORO_INLINE go_case go_case_recv(void *channel, void *out, bool *ok) {
    return goro_case(GO_CASE_RECV, channel, out, ok);
}

/** The function behind go_on_send(); `size` is the channel's element size. Panics if it is above 16. */
GORO_INLINE go_case go_case_send(void *channel, const void *element, size_t size) {
    uintptr_t words[2] = {0, 0};
    if (size > sizeof words)
        go_panic("go_case_send: %zu bytes is more than 16; use go_case_send_pointer", size);
    __builtin_memcpy(words, element, size);
    return goro_case(GO_CASE_SEND, channel, (void *)words[0], (bool *)words[1]);
}

/** The function behind go_on_send_ptr(). */
GORO_INLINE go_case go_case_send_pointer(void *channel, const void *element) {
    return goro_case(GO_CASE_SEND_POINTER, channel, (void *)(uintptr_t)element, NULL);
}

/** A case that is ready once `ctx` is done. */
GORO_INLINE go_case go_on_done(go_ctx *ctx) {
    return go_case_recv(go_ctx_done(ctx), NULL, NULL);
}

/** A case that is ready `duration` after the select starts. It loses to any that is ready at the start. */
GORO_INLINE go_case go_on_timeout(go_duration duration) {
    return goro_case(GO_CASE_TIMEOUT, NULL, (void *)duration, NULL);
}

/**
 * A case that is ready from the moment `deadline`, such as `go_now() + GO_SECOND`. It loses to any case that
 * is ready at the start.
 */
GORO_INLINE go_case go_on_deadline(go_time deadline) {
    return goro_case(GO_CASE_DEADLINE, NULL, (void *)deadline, NULL);
}

/** A case that is chosen when no other is ready. */
GORO_INLINE go_case go_on_default(void) {
    return goro_case(GO_CASE_DEFAULT, NULL, NULL, NULL);
}

GORO_END_DECLS

/** @cond INTERNAL */
GORO_INLINE go_case goro_on_send(goro_sized to, const void *element) {
    return go_case_send(to.channel, element, to.size);
}

#define GORO_ON_RECV(ch, out, ok, padding, excess, ...)                                                \
    (GORO_REQUIRE(sizeof #excess == 1, "goro: too many arguments; write go_on_recv(ch, &value, &ok)"), \
     go_case_recv(GORO_RECEIVER(ch, out).channel, GORO_OUT(ch, out),                                   \
                  GORO_POINTER(bool, "goro: the last argument of go_on_recv must point to a bool", ok)))

#ifdef __cplusplus

extern "C++" {
namespace goro_detail {
inline int select() {
    return go_select_array(nullptr, 0);
}

template <class... Cases> inline int select(const Cases &...each) {
    constexpr bool are_cases = (std::is_convertible_v<const Cases &, go_case> && ...);
    static_assert(are_cases,
                  "goro: go_select takes only cases, such as go_on_recv(ch, &v) or go_on_timeout(d)");
    if constexpr (are_cases) {
        go_case cases[] = {each...};
        return go_select_array(cases, sizeof...(each));
    } else {
        return 0;
    }
}
} // namespace goro_detail
}
#define GORO_SELECT goro_detail::select

#else

// C would only warn of these mistakes, or say nothing.
#define go_on_done(...)      \
    go_on_done(GORO_POINTER( \
        go_ctx, "goro: go_on_done takes a context; for a channel, use go_on_recv(ch, NULL)", __VA_ARGS__))
#define go_on_timeout(...) go_on_timeout(GORO_AS(go_duration, __VA_ARGS__))
#define go_on_deadline(...) go_on_deadline(GORO_DEADLINE(__VA_ARGS__))

// An array of plain cases would take a number or a pointer for the first field of one. Where the compiler
// refuses it instead, the error quotes a name that has the advice.
#ifdef __clang__

// Nothing but a go_case initialises an atomic one. The attribute brings the array's size, so that the cases
// are written once.
typedef _Atomic(go_case) goro_go_select_takes_only_go_on_cases;
_Static_assert(sizeof(_Atomic(go_case)) == sizeof(go_case), "an array of either is an array of the other");

GORO_INLINE int goro_select(void *const cases __attribute__((__pass_object_size__(0)))) {
    return go_select_array((go_case *)cases, __builtin_object_size(cases, 0) / sizeof(go_case));
}

#define GORO_SELECT(...) (__extension__ goro_select((goro_go_select_takes_only_go_on_cases[]){__VA_ARGS__}))

#else

// The prototype checks the first 32 arguments, with padding for those that are missing. A later mistake puts
// the next case, or the padding, in the middle of an array's element.
#define GORO_TIMES_8(x) x, x, x, x, x, x, x, x
#define GORO_TIMES_32(x) GORO_TIMES_8(x), GORO_TIMES_8(x), GORO_TIMES_8(x), GORO_TIMES_8(x)
int goro_go_select_takes_only_go_on_cases(GORO_TIMES_32(go_case), ...);
extern go_case goro_padding;

#define GORO_SELECT(...)                                                                                    \
    __extension__ GORO_IF_SOUND(                                                                            \
        goro_go_select_takes_only_go_on_cases(__VA_ARGS__ __VA_OPT__(, ) GORO_TIMES_32(goro_padding)))      \
        go_select_array((go_case[]){__VA_ARGS__},                                                           \
                        sizeof((go_case[]){__VA_ARGS__ __VA_OPT__(, ) goro_padding}) / sizeof(go_case) - 1) \
            GORO_END_IF_SOUND

#endif
#endif
/** @endcond */

#endif
