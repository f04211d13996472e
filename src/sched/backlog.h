// Slowing a spawner that outruns its children; see sched/backlog.c.
#pragma once

#include "queue/run_queue.h"
#include "queue/shared_queue.h"

// The goroutines that have yet to start, where the caller's children go.
GORO_INLINE size_t goro_backlog(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    return likely(p)
               ? goro_lane_length(&p->queue, GORO_LANE_NESTED) + goro_lane_length(&p->queue, GORO_LANE_FRESH)
               : goro_shared_length(GORO_LANE_FRESH);
}

// The caller has just added to a backlog of GORO_BACKLOG or more. It is inside the runtime, holds no lock,
// and stays on its thread.
void goro_slow_spawner(struct goro_machine *m);
