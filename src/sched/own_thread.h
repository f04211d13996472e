// Goroutines that run from start to end on a new thread, on its real stack; see sched/own_thread.c.
#pragma once

#include "core/scheduler.h"

// For a goroutine that has yet to start. Under GORO_OWN_THREADS no P ever has a stack, so every start comes
// to this.
static inline bool goro_needs_own_thread(const struct goro_goroutine *g) {
    return g->own_thread || goro_settings.own_threads;
}

// For the M that has picked such a goroutine. True if the thread has come, and `g` is now a pinned goroutine
// like any other. If not, `g` will be queued again when it does.
bool goro_own_thread_request(struct goro_machine *m, struct goro_goroutine *g);

// For the new thread, whose `current` is the goroutine, under the scheduler's lock. It returns with a P.
void goro_own_thread_arrive(struct goro_machine *m);

// Runs `current` on the calling thread's stack, and returns when it has ended. The thread must then end.
void goro_own_thread_run(struct goro_machine *m);
