// Starting a goroutine: a small record that holds its call. It gets a stack when it first runs.
#pragma once

#include "core/hooks.h"
#include "sched/backlog.h"
#include "sched/enter.h"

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

// goro_leave. A spawner that outruns its children first waits for them. A seeded run instead draws again,
// so that the new goroutine may run before the call returns.
GORO_INLINE void goro_leave_after_spawn(struct goro_machine *m) {
    if (unlikely(goro_observing(GORO_OBSERVE_SEED))) {
        if (goro_hook_give_way(m, false))
            return;
    } else if (unlikely(goro_backlog(m) >= GORO_BACKLOG)) {
        goro_slow_spawner(m);
    }
    goro_leave(m);
}

// The record alone, not yet in any queue; NULL when out of memory.
struct goro_goroutine *goro_goroutine_create(struct goro_machine *m, const struct goro_spawn *spawn);
