// A channel: a buffer of elements, and queues of the senders and receivers that wait.
//
// Senders wait only while the buffer is full, and receivers only while it is empty. Both queues hold live
// waiters at once only when one select waits on both sides of an unbuffered channel. An element is copied
// straight to or from a waiter, so a woken goroutine has nothing left to do with the channel.
#pragma once

#include "core/hooks.h"
#include "sched/wait.h"

struct goro_channel {
    struct goro_lock lock;
    struct goro_list receivers, senders;
    // Written under the lock. A select reads `count` and `closed` without it to guess what is ready.
    _Atomic(size_t) count;
    size_t capacity, head;
    uint32_t element_size;
    _Atomic(int) closed; // 0, or the negative error that it was closed with.

    char *buffer;
    // Waiters whose waits something else can end, and who will then come back to withdraw. They keep the
    // channel's memory alive.
    uint32_t contested_waiters;
    bool abandoned;               // The last reference has gone.
    bool hides_length;            // A timer's: its one slot does not show in go_len and go_cap.
    bool closes_only;             // A context's: nothing is ever sent on it.
    _Atomic(bool) used_by_thread; // A plain thread has sent or received on it.
    _Atomic(long) references;
    void (*drop)(void *element);
    size_t allocation_size;
    void *observer; // src/debug's.
};

// A timer's channel, which is any that has `hides_length`, is the start of one of these.
struct goro_timed_channel {
    struct goro_channel channel;
    void (*catch_up)(struct goro_machine *m, struct goro_timed_channel *timed);
};

// Before a receive that will not wait: a timer that is due sends now, however late the scheduler is. Call it
// inside the runtime with no lock held.
GORO_INLINE void goro_channel_catch_up(struct goro_machine *m, struct goro_channel *channel) {
    struct goro_timed_channel *timed = (struct goro_timed_channel *)channel;
    if (unlikely(channel && channel->hides_length))
        timed->catch_up(m, timed);
}

// For an object that begins with a channel of its own, as contexts and timers do. `channel` is the start of
// `allocation_size` bytes from goro_allocate, and the channel's last release frees them all.
void goro_channel_init(struct goro_machine *m, struct goro_channel *channel, size_t allocation_size,
                       uint32_t element_size, size_t capacity, void *buffer);

// The calls below are for such channels. They are made inside the runtime, holding at most outer locks.

void goro_channel_release(struct goro_machine *m, struct goro_channel *channel);

// Closes it with the negative `error`, which waits that it ends will return. False if it was closed already.
bool goro_channel_close(struct goro_machine *m, struct goro_channel *channel, int error);

// Sends or receives if that needs no wait. `out` may be NULL.
bool goro_channel_offer(struct goro_machine *m, struct goro_channel *channel, const void *element);
bool goro_channel_poll(struct goro_machine *m, struct goro_channel *channel, void *out);

// 0, or the error that it was closed with. `channel` may be NULL.
GORO_INLINE int goro_channel_error(struct goro_channel *channel) {
    return channel ? load_acquire(&channel->closed) : 0;
}
