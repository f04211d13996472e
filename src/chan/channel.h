// A channel: a buffer of elements, and queues of the senders and receivers that wait.
//
// Senders wait only while the buffer is full, and receivers only while it is empty. Both queues hold live
// waiters at once only when one select waits on both sides of an unbuffered channel. An element is copied
// straight to or from a waiter, so a woken goroutine has nothing left to do with the channel.
//
// `references` keeps the handle live. The memory lasts while there are `holds` or waiters.
#pragma once

#include "core/hooks.h"
#include "memory/handle.h"
#include "sched/enter.h"
#include "sched/wait.h"

enum goro_channel_use : uint8_t {
    GORO_CHANNEL_PLAIN, // From go_chan_make.
    GORO_CHANNEL_TIMED, // A timer's, and the start of a goro_timed_channel. Its slot does not show in go_len.
    GORO_CHANNEL_SIGNAL, // A context's or a source's: it is only ever closed.
};

struct goro_channel {
    struct goro_lock lock;
    _Atomic(uintptr_t) seal;
    struct goro_list receivers, senders;
    // Written under the lock. A select reads `count` and `closed` without it to guess what is ready.
    _Atomic(size_t) count;
    size_t head;
    uint32_t element_size;
    _Atomic(int8_t) closed; // 0, or the negative error that it was closed with.
    enum goro_channel_use use;
    uint8_t lines;                // The size of its block.
    _Atomic(bool) used_by_thread; // A plain thread has sent or received on it.

    char *buffer;
    size_t capacity;
    // Under the lock: those who will take it again, and so keep the memory. They are the last hold, contested
    // waiters, who come back to withdraw, and whoever has just emptied a timer's slot.
    uint32_t returners;
    _Atomic(uint32_t) holds; // One for all the references, and one for each use within the library.
    _Atomic(uint64_t) references;
    void (*drop)(void *element);
    void *observer; // src/debug's.
};

// The channel of a live handle, or NULL for the nil channel. To send or close, `kind` is
// GORO_HANDLE_SENDABLE.
GORO_INLINE struct goro_channel *goro_live_channel(const void *handle, enum goro_handle_kind kind,
                                                   const char *call) {
    return handle ? goro_live_object(handle, kind, call) : NULL;
}

// Both functions are called inside the runtime, with no lock held.
struct goro_timed_channel {
    struct goro_channel channel;
    const struct goro_timed_calls {
        // Before a receive that will not wait: a timer that is due sends now, however late the scheduler is.
        void (*catch_up)(struct goro_machine *m, struct goro_timed_channel *timed);
        // After a receive that did not wait, and so has emptied the slot.
        void (*emptied)(struct goro_machine *m, struct goro_timed_channel *timed);
    } *calls;
};

GORO_INLINE bool goro_channel_is_timed(const struct goro_channel *channel) {
    return channel && channel->use == GORO_CHANNEL_TIMED;
}

GORO_INLINE void goro_channel_catch_up(struct goro_machine *m, struct goro_channel *channel) {
    struct goro_timed_channel *timed = (struct goro_timed_channel *)channel;
    if (unlikely(goro_channel_is_timed(channel)))
        timed->calls->catch_up(m, timed);
}

// Under the lock, after a receive that did not wait has taken an element. If this is true, the caller unlocks
// and calls goro_channel_emptied. Until then the memory stays, though the timer may be freed.
GORO_INLINE bool goro_channel_must_report_take(struct goro_channel *channel) {
    if (likely(!goro_channel_is_timed(channel)))
        return false;
    channel->returners++;
    return true;
}

void goro_channel_emptied(struct goro_machine *m, struct goro_channel *channel);

// The calls below are made inside the runtime, holding at most outer locks.

// An object of `size` bytes that begins with a channel, as contexts and timers do; NULL when out of memory.
// It has one hold and no buffer. It provides its channel to the program once it has called
// goro_handle_begin.
void *goro_channel_embed(struct goro_machine *m, size_t size, enum goro_channel_use use);

GORO_INLINE void goro_channel_hold(struct goro_channel *channel) {
    atomic_fetch_add_explicit(&channel->holds, 1, memory_order_relaxed);
}

// The provider is gone, and so is the channel's handle unless the program has retained it. The provider's
// hold remains, to be dropped.
GORO_INLINE void goro_channel_release_provided(struct goro_channel *channel) {
    // The references' hold passes to the provider, unless the program has some.
    if (unlikely(load_acquire(&channel->references) != GORO_REFERENCE_OF_PROVIDER)) {
        goro_channel_hold(channel);
        if (!goro_reference_drop(&channel->references, GORO_REFERENCE_OF_PROVIDER))
            return;
        atomic_fetch_sub_explicit(&channel->holds, 1, memory_order_relaxed);
    }
    goro_handle_end(channel);
}

// The last drop frees the whole object. If the buffer is from malloc, it leaves the runtime for a moment.
void goro_channel_drop(struct goro_machine *m, struct goro_channel *channel);

// Closes it with the negative `error`, which waits that it ends will return. False if it was closed already.
// The first form is called under its lock, and unlocks.
bool goro_channel_close_locked(struct goro_machine *m, struct goro_channel *channel, int error);

GORO_INLINE bool goro_channel_close(struct goro_machine *m, struct goro_channel *channel, int error) {
    goro_lock(m, &channel->lock);
    return goro_channel_close_locked(m, channel, error);
}

// Sends or receives if that needs no wait. `out` may be NULL.
bool goro_channel_offer(struct goro_machine *m, struct goro_channel *channel, const void *element);
bool goro_channel_poll(struct goro_machine *m, struct goro_channel *channel, void *out);

// 0, or the error that it was closed with. `channel` may be NULL.
GORO_INLINE int goro_channel_error(struct goro_channel *channel) {
    return channel ? load_acquire(&channel->closed) : 0;
}

// 0, or the error of the context whose done channel, or NULL, this is.
GORO_INLINE int goro_done_error(struct goro_channel *done) {
    int error = goro_channel_error(done);
    if (error)
        goro_race_acquire(done);
    return error;
}

// A call that waits more than once holds the done channel, which may be NULL, in between.
GORO_INLINE void goro_done_retain(struct goro_channel *done) {
    if (done)
        goro_channel_hold(done);
}

// Call it outside the runtime.
GORO_INLINE void goro_done_release(struct goro_channel *done) {
    if (done) {
        struct goro_machine *m = goro_enter();
        goro_channel_drop(m, done);
        goro_leave(m);
    }
}
