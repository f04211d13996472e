// Switching between goroutines, and to and from an M's own stack.
//
// A goroutine can be woken, and even picked by another M, before it has switched away. So its `context` is
// set only by the switch itself, and whoever resumes it first waits for that. An M waits on its own stack,
// never on a goroutine's, so two Ms cannot wait for each other.
#pragma once

#include "arch/context.h"
#include "core/processor.h"

// What a goroutine needs, beyond the fast paths, when it gives up its P.
GORO_INLINE bool goro_needs_slow_park(struct goro_machine *m) {
    return (load_relaxed(&m->attention) | m->pins | m->exceptions->in_flight |
            (uintptr_t)m->exceptions->caught) != 0;
}

// Whether the M may pick the next goroutine without going to its own stack. It spends some budget.
GORO_INLINE bool goro_may_switch_directly(struct goro_machine *m) {
    return !(load_relaxed(&m->attention) & ~(uint32_t)(GORO_ATTEND_FENCE | GORO_ATTEND_OBSERVED)) &&
           --m->processor->budget > 0;
}

GORO_INLINE void goro_set_current(struct goro_machine *m, struct goro_processor *p,
                                  struct goro_goroutine *g) {
    goro_goroutine_change(g, GORO_GOROUTINE_RUNNABLE, GORO_GOROUTINE_RUNNING);
    add_relaxed(&p->switches, 1);
    m->current = g;
    *m->errno_location = g->saved_errno;
}

// Takes the context of `g` for a switch, giving it a stack if it is new and one is cached. NULL if it is not
// ready for a direct switch.
void *goro_take_context(struct goro_machine *m, struct goro_goroutine *g);

// Resumes `next`, whose context has been taken. `save` is NULL if the caller will never run again.
int goro_switch_to_goroutine(struct goro_machine *m, _Atomic(void *) *save, struct goro_goroutine *next,
                             void *context);

// Leaves a goroutine for the scheduler, which runs `next` if there is one.
int goro_switch_to_scheduler(struct goro_machine *m, _Atomic(void *) *save, struct goro_goroutine *next);

// Leaves a goroutine for `next` if it can be resumed from here, and otherwise for the scheduler.
int goro_switch_away(struct goro_machine *m, _Atomic(void *) *save, struct goro_goroutine *next);

// Goes to the back of `lane`. Like goro_park, it returns outside the runtime.
int goro_yield(struct goro_machine *m, enum goro_lane lane);
