// The life of a goroutine: a small record until it first runs, then a stack, then both reused.
#pragma once

#include "sched/enter.h"
#include "sched/hooks.h"

struct go_options;

struct goro_spawn {
    const struct go_call *call;
    const struct go_options *options; // Or NULL.
    const void *site;                 // The return address into the user's code; NULL in go_main.
    goro_epilogue *epilogue;          // Or NULL.
    void *epilogue_argument;
    // The epilogue only counts goroutines down, and is given how many have ended in place of a result. A run
    // of goroutines that share it then calls it once: the count cannot reach 0 before the last of them ends.
    bool epilogue_counts;
};

// Makes a runnable goroutine: 0 or -ENOMEM. Call it inside a running runtime, holding at most outer locks.
int goro_spawn(struct goro_machine *m, const struct goro_spawn *spawn);

// goro_leave. A replayed run first draws again, so that the new goroutine may run before the call returns.
GORO_INLINE void goro_leave_after_spawn(struct goro_machine *m) {
    if (likely(!goro_observing(GORO_OBSERVE_REPLAY)) || !goro_hook_give_way(m, false))
        goro_leave(m);
}

// The caller's frame, be it a goroutine or a plain thread. Call it outside the runtime.
struct goro_frame *goro_current_frame(void);

// Whether the caller is a goroutine.
bool goro_on_goroutine(void);

// Ends the calling goroutine, whose deferred calls have run. Call it outside the runtime.
_Noreturn void goro_goroutine_exit(void);

// For the scheduler.

// Gives `g` its stack and a context that starts it.
void goro_goroutine_prepare(struct goro_machine *m, struct goro_goroutine *g, struct goro_stack *stack);

// The record alone, not yet in any queue; NULL when out of memory.
struct goro_goroutine *goro_goroutine_create(struct goro_machine *m, const struct goro_spawn *spawn);
