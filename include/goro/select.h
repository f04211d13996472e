/**
 * @file
 * @brief Waiting for the first of several events.
 */
#ifndef GORO_SELECT_H
#define GORO_SELECT_H

#include "base.h"
#include "chan.h"
#include "context.h"

GORO_BEGIN_DECLS

/** What a #go_case waits for, and which of its fields say more. */
enum go_case_kind {
    GO_CASE_RECV = 0,     /**< A receive from `object` into `as.pointers`, either of which may be NULL. */
    GO_CASE_SEND,         /**< A send of `as.value` on `object`. */
    GO_CASE_SEND_POINTER, /**< A send of `*as.pointers.element` on `object`. */
    GO_CASE_TIMEOUT,      /**< The passing of `as.time` from the start of the select. */
    GO_CASE_DEADLINE,     /**< The moment `as.time`. */
    GO_CASE_DEFAULT,      /**< No other case being ready. */
    GO_CASE_SOURCE        /**< A receive from the channel that `as.source` gives for `object`. */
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
 * case sends on a closed channel.
 *
 * @return The position of the case, from 0.
 */
#define go_select(...) GORO_SELECT(__VA_ARGS__)

/** go_select() for `count` cases built at run time. The array can be used again. */
GO_API int go_select_array(go_case *cases, size_t count);

/**
 * `go_on_recv(ch, &v)` or `go_on_recv(ch, &v, &ok)` is a case that receives as go_recv() does. The `bool` at
 * `ok` gets go_recv()'s result. Either pointer may be NULL, and neither is written unless the case is chosen.
 */
#define go_on_recv(ch, ...) GORO_ON_RECV(ch, __VA_ARGS__, NULL, unused)

/** `go_on_send(ch, value)` is a case that sends its own copy of `value`, which may take up to 16 bytes. */
#define go_on_send(ch, ...)                                                                   \
    (GORO_REQUIRE(sizeof(GORO_ELEMENT(ch)) <= 16,                                             \
                  "goro: the value is larger than 16 bytes; use go_on_send_ptr(ch, &value)"), \
     go_case_send(ch, GORO_VALUE(ch, __VA_ARGS__), sizeof(GORO_ELEMENT(ch))))

/** `go_on_send_ptr(ch, &value)` is a case that sends a value of any size, borrowed until the select ends. */
#define go_on_send_ptr(ch, ...) go_case_send_pointer(ch, GORO_IN(ch, (__VA_ARGS__)))

/** @cond INTERNAL */
GORO_INLINE go_case goro_case(int kind, void *object, void *element, bool *ok) {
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

/** The function behind go_on_send(); `size` is the channel's element size, at most 16. */
GORO_INLINE go_case go_case_send(void *channel, const void *element, size_t size) {
    uintptr_t words[2] = {0, 0};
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

/** A case that is ready from the moment `deadline`. It loses to any case that is ready at the start. */
GORO_INLINE go_case go_on_deadline(go_time deadline) {
    return goro_case(GO_CASE_DEADLINE, NULL, (void *)deadline, NULL);
}

/** A case that is chosen when no other is ready. */
GORO_INLINE go_case go_on_default(void) {
    return goro_case(GO_CASE_DEFAULT, NULL, NULL, NULL);
}

GORO_END_DECLS

/** @cond INTERNAL */
#define GORO_ON_RECV(ch, out, ok, ...) go_case_recv(ch, GORO_OUT(ch, out), GORO_OK(ok))

#ifdef __cplusplus
extern "C++" {
namespace goro_detail {
inline int select() {
    return go_select_array(nullptr, 0);
}

template <class... Cases> inline int select(const Cases &...each) {
    go_case cases[] = {each...};
    return go_select_array(cases, sizeof...(each));
}
} // namespace goro_detail
}
#define GORO_SELECT(...) goro_detail::select(__VA_ARGS__)
#else
#define GORO_SELECT(...)                                     \
    (__extension__ go_select_array((go_case[]){__VA_ARGS__}, \
                                   sizeof((go_case[]){__VA_ARGS__}) / sizeof(go_case)))
#endif
/** @endcond */

#endif
