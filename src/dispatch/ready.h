// Making a goroutine runnable, in the right lane. It is inline for the channels' fast paths; others call
// dispatch/wake.h.
#pragma once

#include "dispatch/idle.h"
#include "queue/run_queue.h"

// Queues `g`, which is runnable, on the caller's P or else in the shared queue, and sees that a P will
// notice.
void goro_enqueue_slowly(struct goro_machine *m, struct goro_goroutine *g, enum goro_lane lane);

GORO_INLINE void goro_enqueue(struct goro_machine *m, struct goro_goroutine *g, enum goro_lane lane) {
    struct goro_processor *p = m->processor;
    struct goro_bias *bias = m->bias;
    if (likely(p && m->current) && goro_lock_if_private(bias, &p->queue.lock)) {
        bool queued = goro_lane_append(&p->queue, lane, g);
        goro_private_end(bias);
        if (likely(queued))
            return goro_notify_local_work();
    }
    goro_enqueue_slowly(m, g, lane);
}

GORO_INLINE void goro_end_wait(struct goro_goroutine *g, int result) {
    g->result = result;
    goro_goroutine_change(g, GORO_GOROUTINE_WAITING, GORO_GOROUTINE_RUNNABLE);
}

GORO_INLINE bool goro_is_ordinary(struct goro_goroutine *g) {
    return !(g->plain | load_relaxed(&g->overrun));
}

// After goro_end_wait, for a goroutine with a P. True if `g` went into run-next with no atomic;
// goro_notify_local_work is then due.
GORO_INLINE bool goro_try_ready_next(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_run_queue *queue = &m->processor->queue;
    struct goro_bias *bias = m->bias;
    if (unlikely(!goro_is_ordinary(g)) || !goro_lock_if_private(bias, &queue->lock))
        return false;
    bool queued = goro_run_next_put(queue, g);
    goro_private_end(bias);
    return likely(queued);
}

// After goro_end_wait, for any caller and any `g`.
void goro_ready_slowly(struct goro_machine *m, struct goro_goroutine *g, bool next);

// `g`, which is the caller, has just had a turn of `length`, and is about to wait.
void goro_note_turn(struct goro_goroutine *g, int64_t length);
