// Parking without a switch: the waiter keeps its thread, and the thread sleeps.
#pragma once

#include "core/machine.h"
#include "sched/enter.h"

// Both are goro_park for their kind of caller. The first does not ask why the goroutine must stay.
int goro_park_pinned(struct goro_machine *m);
int goro_park_plain_thread(struct goro_machine *m);

// For a detached M, under the scheduler's lock, which it releases meanwhile. It returns with a P.
// `left` is the one that it has just given up, or NULL.
void goro_wait_until_picked(struct goro_machine *m, struct goro_processor *left);

// The caller goes on with no switch: it has slept on its own thread, or has been picked by itself.
GORO_INLINE int goro_carry_on(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    goro_goroutine_change(g, GORO_GOROUTINE_RUNNABLE, GORO_GOROUTINE_RUNNING);
    goro_leave(m);
    return g->result;
}
