/**
 * @file
 * @brief Typed channels.
 *
 * A channel is counted: it is made with one reference and freed by the last go_chan_release(). A call that
 * begins after that panics; one that is already blocked keeps the memory alive. NULL is the nil channel, on
 * which a send or a receive blocks for ever. A `_ctx` call whose context is already done returns its error,
 * even if the channel is ready.
 *
 * The `go_channel_` functions are the untyped forms of the macros, for foreign-function callers.
 */
#ifndef GORO_CHAN_H
#define GORO_CHAN_H

#include "base.h"
#include "chan_types.h"
#include "inline.h"
#include "panic.h"

GORO_HIDE_EXPANSIONS

/**
 * The type of a channel of `T`: a pointer, and the same type wherever it is written. To send an array, put it
 * in a struct. In C++, `T` must be trivially copyable.
 */
#define go_chan(...) GORO_CHAN(__VA_ARGS__)

/**
 * Makes a channel that buffers `capacity` elements of `T`; with 0, each send waits for a receiver. The caller
 * owns one reference. Never blocks. Panics if `capacity` is negative or too large. An element is copied, and
 * may take up to 64 KiB.
 */
#define go_chan_make(T, capacity) go_chan_make_with(T, capacity, NULL)

/**
 * go_chan_make() with a `void drop(void *element)`, which the last release calls on the address of each
 * element left.
 */
#define go_chan_make_with(T, capacity, drop) \
    ((go_chan(T))goro_make(GORO_CHECKED_SIZE(T), GORO_CAPACITY(capacity), GORO_DROP(drop)))

/**
 * `go_send(ch, value)` sends `value`, converted as in an assignment. Blocks until there is room or a
 * receiver. Panics if the channel is closed, or is closed meanwhile.
 */
#define go_send(ch, ...) goro_send_sized(GORO_SENDER(0, ch, __VA_ARGS__), GORO_VALUE(ch, __VA_ARGS__))

/**
 * Receives into `*out`; with NULL it drops the element. Blocks until there is one or the channel is closed.
 *
 * @return False, with `*out` zeroed, once the channel is closed and drained.
 */
#define go_recv(ch, out) goro_recv_sized(GORO_RECEIVER(ch, out), GORO_OUT(ch, out))

/**
 * `go_try_send(ch, value)` is go_send() that never blocks.
 *
 * @return Whether the value was sent.
 */
#define go_try_send(ch, ...) \
    go_channel_try_send(GORO_SENDER(0, ch, __VA_ARGS__).channel, GORO_VALUE(ch, __VA_ARGS__))

/**
 * go_recv() that never blocks.
 *
 * @return 0, `-EAGAIN` if there is no element yet, or `-EPIPE` once the channel is closed and drained.
 */
#define go_try_recv(ch, out) go_channel_try_recv(GORO_RECEIVER(ch, out).channel, GORO_OUT(ch, out))

/**
 * `go_send_ctx(ch, ctx, value)` is go_send() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with nothing sent.
 */
#define go_send_ctx(ch, ctx, ...)                                                        \
    go_channel_send_ctx(GORO_SENDER(0, ch, __VA_ARGS__).channel, GORO_AS(go_ctx *, ctx), \
                        GORO_VALUE(ch, __VA_ARGS__))

/**
 * go_recv() that gives up when `ctx` is done.
 *
 * @return 0, `-EPIPE` once the channel is closed and drained, or the context's error with nothing taken.
 */
#define go_recv_ctx(ch, ctx, out) \
    go_channel_recv_ctx(GORO_RECEIVER(ch, out).channel, GORO_AS(go_ctx *, ctx), GORO_OUT(ch, out))

/**
 * `go_range(v, ch) { ... }` declares `v` and runs the body for each element received, until the channel is
 * closed and drained. `break` and `continue` work as in any loop. Blocks as go_recv() does.
 */
#define go_range(v, ch) GORO_COUNTER_BEGIN GORO_RANGE(__COUNTER__, v, ch) GORO_COUNTER_END

/** Adds a reference and returns `ch`, which may be NULL. Never blocks. */
#define go_chan_retain(ch) GORO_RETAIN(ch)

GORO_BEGIN_DECLS

/**
 * Closes a channel: receivers drain the buffer and then get false, and senders panic. It releases no
 * reference. Never blocks. Panics if the channel is nil or already closed.
 */
GO_API void go_close(void *channel);

/** Drops a reference; the last one frees the channel. NULL is fine. Never blocks. */
GO_API void go_chan_release(void *channel);

/** Returns the number of elements in the buffer; 0 for the nil channel. Never blocks. */
GO_API long go_len(void *channel);

/** Returns the capacity of the buffer; 0 for the nil channel. Never blocks. */
GO_API long go_cap(void *channel);

/** The function behind go_chan_make_with(); `drop` may be NULL. */
GO_API void *go_channel_make(size_t element_size, ptrdiff_t capacity, void (*drop)(void *element));

/** The function behind go_chan_retain(). */
GO_API void *go_channel_retain(void *channel);

/** The function behind go_send(); it copies `*element`. */
GO_API void go_channel_send(void *channel, const void *element);

/** The function behind go_recv(). */
GO_API bool go_channel_recv(void *channel, void *out);

/** The function behind go_try_send(). */
GO_API bool go_channel_try_send(void *channel, const void *element);

/** The function behind go_try_recv(). */
GO_API int go_channel_try_recv(void *channel, void *out);

/** The function behind go_send_ctx(). */
GO_API int go_channel_send_ctx(void *channel, go_ctx *ctx, const void *element);

/** The function behind go_recv_ctx(). */
GO_API int go_channel_recv_ctx(void *channel, go_ctx *ctx, void *out);

/** A faster go_channel_send() for elements of 4 bytes. Returns 1, or 0 if the channel is closed. */
GO_API int go_channel_send4(void *channel, uint32_t bits);

/** A faster go_channel_send() for elements of 8 bytes. Returns 1, or 0 if the channel is closed. */
GO_API int go_channel_send8(void *channel, uint64_t bits);

/** A faster go_channel_recv() for elements of 4 bytes. Returns 1 for true and 0 for false. */
GO_API int go_channel_recv4(void *channel, void *out);

/** A faster go_channel_recv() for elements of 8 bytes. Returns 1 for true and 0 for false. */
GO_API int go_channel_recv8(void *channel, void *out);

GORO_END_DECLS

/** @cond INTERNAL */
enum { GORO_MAX_INLINE_ELEMENT = 64 };

GORO_INLINE void *goro_make(size_t element_size, ptrdiff_t capacity, void (*drop)(void *element)) {
    goro_require_abi();
    return go_channel_make(element_size, capacity, drop);
}

GORO_INLINE void goro_send(void *channel, const void *element, size_t size) {
#ifndef GORO_NO_INLINE
    if (size <= GORO_MAX_INLINE_ELEMENT && goro_send_privately(channel, element, size))
        return;
#endif
    bool sent = true;
    if (size == 4) {
        uint32_t bits;
        __builtin_memcpy(&bits, element, sizeof bits);
        sent = go_channel_send4(channel, bits);
    } else if (size == 8) {
        uint64_t bits;
        __builtin_memcpy(&bits, element, sizeof bits);
        sent = go_channel_send8(channel, bits);
    } else {
        go_channel_send(channel, element);
    }
    if (!sent)
        go_panic("send on closed channel");
}

GORO_INLINE bool goro_recv(void *channel, void *out, size_t size) {
#ifndef GORO_NO_INLINE
    if (size <= GORO_MAX_INLINE_ELEMENT && goro_recv_privately(channel, out, size))
        return true;
#endif
    if (size == 4)
        return go_channel_recv4(channel, out);
    if (size == 8)
        return go_channel_recv8(channel, out);
    return go_channel_recv(channel, out);
}

GORO_INLINE void goro_send_sized(goro_sized to, const void *element) {
    goro_send(to.channel, element, to.size);
}

GORO_INLINE bool goro_recv_sized(goro_sized from, void *out) {
    return goro_recv(from.channel, out, from.size);
}

// These functions take a void *, which would let through a channel's address, or a go_fd.
#define go_close(...) go_close(GORO_HANDLE((__VA_ARGS__)))
#define go_chan_release(...) go_chan_release(GORO_HANDLE((__VA_ARGS__)))
#define go_len(...) go_len(GORO_HANDLE((__VA_ARGS__)))
#define go_cap(...) go_cap(GORO_HANDLE((__VA_ARGS__)))

// The outer loop runs once, to hold the channel.
#define GORO_RANGE(id, v, ch)                                                                             \
    for (void *GORO_NAME(id, channel) = GORO_CHANNEL(ch), *GORO_NAME(id, once) = &GORO_NAME(id, channel); \
         GORO_NAME(id, once); GORO_NAME(id, once) = NULL)                                                 \
        for (GORO_ELEMENT(ch) v; goro_recv(GORO_NAME(id, channel), &(v), sizeof(__typeof__(v)));)
/** @endcond */

#endif
