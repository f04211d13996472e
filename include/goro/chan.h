/**
 * @file
 * @brief Typed channels.
 *
 * A channel is counted: it is made with one reference and freed by the last go_chan_release(). A call that
 * is already blocked keeps its memory alive. NULL is the nil channel, on which a send or a receive blocks for
 * ever. A `_ctx` call whose context is already done returns its error, even if the channel is ready.
 *
 * The `go_channel_` functions are the untyped forms of the macros, for foreign-function callers.
 */
#ifndef GORO_CHAN_H
#define GORO_CHAN_H

#include "base.h"
#include "inline.h"
#include "panic.h"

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

/** go_chan_make() with a `void drop(void *element)`, which the last release calls on each element left. */
#define go_chan_make_with(T, capacity, drop) \
    ((go_chan(T))go_channel_make(GORO_CHECKED_SIZE(T), (ptrdiff_t)(capacity), drop))

/**
 * `go_send(ch, value)` sends `value`, converted as in an assignment. Blocks until there is room or a
 * receiver. Panics if the channel is closed, or is closed meanwhile.
 */
#define go_send(ch, ...) goro_send(ch, GORO_VALUE(ch, __VA_ARGS__), sizeof(GORO_ELEMENT(ch)))

/**
 * Receives into `*out`; with NULL it drops the element. Blocks until there is one or the channel is closed.
 *
 * @return False, with `*out` zeroed, once the channel is closed and drained.
 */
#define go_recv(ch, out) goro_recv(ch, GORO_OUT(ch, out), sizeof(GORO_ELEMENT(ch)))

/**
 * `go_try_send(ch, value)` is go_send() that never blocks.
 *
 * @return Whether the value was sent.
 */
#define go_try_send(ch, ...) go_channel_try_send(ch, GORO_VALUE(ch, __VA_ARGS__))

/**
 * go_recv() that never blocks.
 *
 * @return 0, `-EAGAIN` if there is no element yet, or `-EPIPE` once the channel is closed and drained.
 */
#define go_try_recv(ch, out) go_channel_try_recv(ch, GORO_OUT(ch, out))

/**
 * `go_send_ctx(ch, ctx, value)` is go_send() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with nothing sent.
 */
#define go_send_ctx(ch, ctx, ...) go_channel_send_ctx(ch, ctx, GORO_VALUE(ch, __VA_ARGS__))

/**
 * go_recv() that gives up when `ctx` is done.
 *
 * @return 0, `-EPIPE` once the channel is closed and drained, or the context's error with nothing taken.
 */
#define go_recv_ctx(ch, ctx, out) go_channel_recv_ctx(ch, ctx, GORO_OUT(ch, out))

/**
 * `go_range(v, ch) { ... }` declares `v` and runs the body for each element received, until the channel is
 * closed and drained. `break` and `continue` work as in any loop. Blocks as go_recv() does.
 */
#define go_range(v, ch) GORO_RANGE(__COUNTER__, v, ch)

/** Adds a reference and returns `ch`, which may be NULL. Never blocks. */
#define go_chan_retain(ch) ((go_chan(GORO_ELEMENT(ch)))go_channel_retain(ch))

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

// `**(ch)` would also take a channel's address. Compilers quote the line of an error, so it has the advice.
#define GORO_ELEMENT(ch) __typeof__((&*(ch)[0])()) // goro: pass the go_chan(T) itself, with no & or *

// These functions take a void *, which would let through a channel's address, or a go_fd.
#define go_close(...) go_close(GORO_HANDLE((__VA_ARGS__)))
#define go_chan_release(...) go_chan_release(GORO_HANDLE((__VA_ARGS__)))
#define go_len(...) go_len(GORO_HANDLE((__VA_ARGS__)))
#define go_cap(...) go_cap(GORO_HANDLE((__VA_ARGS__)))

// The outer loop runs once, to hold the channel.
#define GORO_RANGE(id, v, ch)                                                                 \
    for (void *GORO_NAME(id, channel) = (ch), *GORO_NAME(id, once) = &GORO_NAME(id, channel); \
         GORO_NAME(id, once); GORO_NAME(id, once) = NULL)                                     \
        for (GORO_ELEMENT(ch) v; goro_recv(GORO_NAME(id, channel), &(v), sizeof(__typeof__(v)));)

#define GORO_TOO_LARGE "goro: a channel's element is larger than 64 KiB; send a pointer to it"
#define GORO_WRONG_POINTER "goro: the pointer does not match the channel; a go_chan(T) needs a T *"

// GORO_VALUE is the address of a converted copy of the value. GORO_OUT and GORO_IN check a pointer's type.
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

template <class T> void *handle(T *pointer) {
    static_assert(std::is_void_v<T> || std::is_function_v<std::remove_pointer_t<T>>,
                  "goro: pass the go_chan(T) itself, with no & or *");
    return pointer;
}

inline void *handle(decltype(nullptr)) {
    return nullptr;
}

template <class T> struct element {
    static const void *value(const T &copy) {
        return __builtin_addressof(copy);
    }
    static T copy(T value) {
        return value;
    }
    static T *pointer(T *address) {
        return address;
    }
    template <class Other> static T *pointer(Other *) {
        static_assert(sizeof(Other *) == 0, GORO_WRONG_POINTER);
        return nullptr;
    }
};
} // namespace goro_detail
}

#define GORO_CHAN(...) goro_detail::channel<__VA_ARGS__>
#define GORO_CHECKED_SIZE(T) goro_detail::checked_size<T>()
#define GORO_VALUE(ch, ...) \
    goro_detail::element<GORO_ELEMENT(ch)>::value(goro_detail::element<GORO_ELEMENT(ch)>::copy(__VA_ARGS__))
#define GORO_OUT(ch, out) goro_detail::element<GORO_ELEMENT(ch)>::pointer(out)
#define GORO_OK(ok) (ok)
#define GORO_HANDLE(ch) goro_detail::handle(ch)
#define GORO_IN(ch, in) static_cast<const GORO_ELEMENT(ch) *>(in)
#define GORO_REQUIRE(condition, message)   \
    (void)[] {                             \
        static_assert(condition, message); \
    }
#else
#define GORO_CHAN(...) __typeof__(__typeof__(__VA_ARGS__)(**)(void))
#define GORO_REQUIRE(condition, message)    \
    (void)sizeof(struct {                   \
        _Static_assert(condition, message); \
        char unused;                        \
    })
#define GORO_CHECKED_SIZE(T) (GORO_REQUIRE(sizeof(T) <= 65536, GORO_TOO_LARGE), sizeof(T))

// The array's initialiser alone would take a scalar for a struct's first member.
#define GORO_VALUE(ch, ...)                                                         \
    ((void)sizeof(__extension__({                                                   \
         GORO_STRICT_BEGIN                                                          \
         __attribute__((__unused__)) GORO_ELEMENT(ch) goro_element = (__VA_ARGS__); \
         GORO_DIAGNOSTICS_END 0;                                                    \
     })),                                                                           \
     (const void *)(GORO_ELEMENT(ch)[1]){(__VA_ARGS__)})
#define GORO_POINTS_TO(pointer, T) GORO_HAS_TYPE(((void)0, pointer), T *)

// A void * will do, unless it is the element type, where it is a forgotten `&`.
#define GORO_POINTER(T, out, message)                                         \
    (GORO_REQUIRE(GORO_POINTS_TO((out), T) || GORO_IS_NULL((out)) ||          \
                      (GORO_POINTS_TO((out), void) && !GORO_SAME(T, void *)), \
                  message),                                                   \
     (out))
#define GORO_IS_NULL(pointer)    \
    (GORO_IS_NULLPTR(pointer) || \
     GORO_HAS_TYPE(1 ? GORO_CHOOSE(GORO_POINTS_TO(pointer, void), pointer, (void *)1) : (int *)1, int *))
#if __STDC_VERSION__ >= 202311L
#define GORO_IS_NULLPTR(pointer) GORO_HAS_TYPE(pointer, __typeof__(nullptr))
#else
#define GORO_IS_NULLPTR(pointer) 0
#endif
#define GORO_HANDLE(ch)                                                                           \
    ((void)(GORO_ELEMENT(                                                                         \
         GORO_CHOOSE(GORO_POINTS_TO(ch, void) || GORO_IS_NULLPTR(ch), (go_chan(char))0, ch)) *)0, \
     ch)
#define GORO_OUT(ch, out) GORO_POINTER(GORO_ELEMENT(ch), out, GORO_WRONG_POINTER)
#define GORO_OK(ok) GORO_POINTER(bool, ok, "goro: the last argument of go_on_recv must point to a bool")
#define GORO_IN(ch, in)                                                                                   \
    (GORO_REQUIRE(GORO_POINTS_TO((in), GORO_ELEMENT(ch)) || GORO_POINTS_TO((in), const GORO_ELEMENT(ch)), \
                  GORO_WRONG_POINTER),                                                                    \
     (in))
#endif
/** @endcond */

#endif
