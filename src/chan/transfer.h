// Moving one element into or out of a channel, under its lock. Sends, receives and selects all come here.
// `size` is the channel's element size, which is a constant on the fast paths.
#pragma once

#include "chan/channel.h"

#include <goro/inline.h>
#include <string.h>

// What the park of a sender or receiver returns. A close gives a contested waiter its error instead of 0.
enum { GORO_CLOSED = 0, GORO_TRANSFERRED = 1, GORO_WOULD_BLOCK = 2 };

// `to` may be NULL.
GORO_INLINE void goro_copy_element(void *to, const void *from, size_t size) {
    if (unlikely(!to))
        return;
    if (size == 8)
        memcpy(to, from, 8);
    else if (size == 4)
        memcpy(to, from, 4);
    else if (size == 1)
        memcpy(to, from, 1);
    else if (size == 16)
        memcpy(to, from, 16);
    else if (size)
        memcpy(to, from, size);
}

GORO_INLINE void goro_zero_element(void *element, size_t size) {
    if (element)
        memset(element, 0, size);
}

// Claims the oldest waiter. Its wait ends here, so it will not come back to withdraw.
GORO_INLINE struct goro_waiter *goro_channel_claim(struct goro_channel *channel, struct goro_list *queue) {
    struct goro_waiter *waiter = goro_claim_next(queue);
    if (waiter && unlikely(waiter->contested))
        channel->returners--;
    return waiter;
}

// The caller wakes `*woken`, if it is set, with GORO_TRANSFERRED once it has unlocked.
GORO_INLINE int goro_channel_put(struct goro_channel *channel, const void *element, size_t size,
                                 struct goro_goroutine **woken) {
    if (unlikely(load_relaxed(&channel->closed)))
        return GORO_CLOSED;
    struct goro_waiter *receiver = goro_channel_claim(channel, &channel->receivers);
    if (receiver) {
        goro_copy_element(receiver->data, element, size);
        *woken = receiver->goroutine;
        return GORO_TRANSFERRED;
    }
    if (load_relaxed(&channel->count) == channel->capacity)
        return GORO_WOULD_BLOCK;
    goro_copy_element(goro_push_slot((struct goro_channel_view *)channel, size), element, size);
    return GORO_TRANSFERRED;
}

GORO_INLINE int goro_channel_get(struct goro_channel *channel, void *out, size_t size,
                                 struct goro_goroutine **woken) {
    size_t count = load_relaxed(&channel->count);
    struct goro_waiter *sender = goro_channel_claim(channel, &channel->senders);
    if (sender)
        *woken = sender->goroutine;
    if (count) {
        char *slot = goro_pop_slot((struct goro_channel_view *)channel, size, sender != NULL);
        goro_copy_element(out, slot, size);
        if (sender) // The buffer was full, so the slot just emptied is also its tail.
            goro_copy_element(slot, sender->data, size);
    } else if (sender) {
        goro_copy_element(out, sender->data, size);
    } else if (likely(!load_relaxed(&channel->closed))) {
        return GORO_WOULD_BLOCK;
    } else {
        goro_zero_element(out, size);
        return GORO_CLOSED;
    }
    return GORO_TRANSFERRED;
}

// The same two, with the hooks. `with_hooks` is a constant, and false only behind goro_try_enter.

GORO_INLINE int goro_put(struct goro_channel *channel, const void *element, size_t size,
                         struct goro_goroutine **woken, bool with_hooks) {
    if (with_hooks && unlikely(goro_observing(GORO_OBSERVE_MEMORY))) {
        struct goro_goroutine *receiver = NULL; // Lets `*woken` stay in a register.
        int outcome = goro_hook_put(channel, element, &receiver);
        *woken = receiver;
        return outcome;
    }
    return goro_channel_put(channel, element, size, woken);
}

GORO_INLINE int goro_get(struct goro_channel *channel, void *out, size_t size, struct goro_goroutine **woken,
                         bool with_hooks) {
    if (with_hooks && unlikely(goro_observing(GORO_OBSERVE_MEMORY))) {
        struct goro_goroutine *sender = NULL;
        int outcome = goro_hook_get(channel, out, &sender);
        *woken = sender;
        return outcome;
    }
    return goro_channel_get(channel, out, size, woken);
}

GORO_INLINE void goro_announce_queueing(struct goro_channel *channel) {
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_queueing(channel);
}

// A receive from a channel that is closed and drained.
GORO_INLINE void goro_get_end(struct goro_channel *channel, void *out) {
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_get_end(channel, out);
    else
        goro_zero_element(out, channel->element_size);
}

// These two need no lock. Each reads `closed` last, so "not ready" was true at an instant during the call: a
// channel has either a buffer or waiters on the other side to go by, and it never reopens.

GORO_INLINE bool goro_channel_can_put(struct goro_channel *channel) {
    bool room = channel->capacity ? load_acquire(&channel->count) < channel->capacity
                                  : load_acquire(&channel->receivers.first) != NULL;
    return room | (load_relaxed(&channel->closed) != 0);
}

GORO_INLINE bool goro_channel_can_get(struct goro_channel *channel) {
    bool element = (load_acquire(&channel->count) | (uintptr_t)load_acquire(&channel->senders.first)) != 0;
    return element | (load_relaxed(&channel->closed) != 0);
}

// Needs no lock, so that many goroutines can read one closed channel without writing to it.
GORO_INLINE bool goro_channel_is_drained(struct goro_channel *channel) {
    return load_acquire(&channel->closed) && load_acquire(&channel->count) == 0;
}

// Queues a contested waiter, under the lock.
GORO_INLINE void goro_channel_add_contested(struct goro_channel *channel, struct goro_list *queue,
                                            struct goro_waiter *waiter, struct goro_goroutine *g,
                                            void *data) {
    *waiter = (struct goro_waiter){.goroutine = g, .data = data, .contested = true, .selecting = true};
    goro_list_append(queue, &waiter->link);
    channel->returners++;
}

// Undoes that for a waiter that did not win. It takes the lock, and may free the channel.
void goro_channel_withdraw(struct goro_machine *m, struct goro_channel *channel, struct goro_list *queue,
                           struct goro_waiter *waiter);

// One attempt, which takes the lock and does the waking. It returns as goro_channel_get does.
int goro_channel_try_get(struct goro_machine *m, struct goro_channel *channel, void *out);
