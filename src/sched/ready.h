// Making a goroutine runnable. It is inline for the channels' fast paths; others call sched/wait.h.
#pragma once

#include "sched/idle.h"
#include "sched/run_queue.h"

void goro_ready_slowly(struct goro_machine *m, struct goro_goroutine *g, bool next);

// Rings the plain threads whose wake-ups `p` has put off. Any thread may call it.
void goro_ring_threads(struct goro_processor *p);

// True if `g` went into the caller's run queue with no atomic; goro_notify_local_work is then due.
GORO_INLINE bool goro_try_ready(struct goro_machine *m, struct goro_goroutine *g, bool next) {
    struct goro_run_queue *queue = &m->processor->queue;
    struct goro_bias *bias = m->bias;
    if (unlikely(g->plain) || !goro_lock_if_private(bias, &queue->lock))
        return false;
    bool queued = goro_run_queue_put(queue, g, next);
    goro_private_end(bias);
    return likely(queued);
}

GORO_INLINE void goro_end_wait(struct goro_goroutine *g, int result) {
    goro_assert(load_relaxed(&g->wait_reason) != GORO_NOT_WAITING);
    g->result = result;
    store_relaxed(&g->wait_reason, GORO_NOT_WAITING);
}

GORO_INLINE void goro_ready(struct goro_machine *m, struct goro_goroutine *g, bool next) {
    if (likely(m->processor && m->current) && goro_try_ready(m, g, next))
        goro_notify_local_work();
    else
        goro_ready_slowly(m, g, next);
}
