// A wait in one queue that a context or a deadline can end instead.
#pragma once

#include "chan/channel.h"

struct goro_wait {
    struct goro_lock *lock; // Guards `queue`.
    struct goro_list *queue;
    enum goro_goroutine_state reason;
    void *data;                // For the waker, in the waiter's `data`.
    bool at_front;             // It has queued before, and keeps its place.
    struct goro_channel *done; // go_ctx_done of the context, or NULL.
    int64_t deadline;          // 0 for none. With one, the runtime must be running.
};

// Joins the queue. The caller holds the lock, and releases it before goro_wait_finish.
void goro_wait_enqueue(struct goro_machine *m, const struct goro_wait *wait);

// Parks, and returns outside the runtime. The result is the waker's; or, having left the queue unclaimed, the
// context's error or -ETIMEDOUT. It touches the lock again only in that case. With a null `queue` and no
// goro_wait_enqueue, it waits for the context and the deadline alone.
int goro_wait_finish(struct goro_machine *m, const struct goro_wait *wait);

// Both, releasing the lock in between.
GORO_INLINE int goro_wait(struct goro_machine *m, const struct goro_wait *wait) {
    goro_wait_enqueue(m, wait);
    goro_unlock(m, wait->lock);
    return goro_wait_finish(m, wait);
}
