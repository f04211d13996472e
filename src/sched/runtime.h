// Starting and stopping the runtime. Channels and locks work without it; goroutines, timers and the poller
// need its threads.
#pragma once

#include "sched/enter.h"

extern GORO_HIDDEN _Atomic(bool) goro_running;

// Reads the settings and turns the hooks on, once. Call it outside the runtime.
void goro_initialize(void);

void goro_start_runtime(void);

// Starts the runtime if need be. The caller has entered and holds no lock.
GORO_INLINE void goro_ensure_started(struct goro_machine *m) {
    if (unlikely(!m->processor) && !load_acquire(&goro_running))
        goro_start_runtime();
}

GORO_INLINE struct goro_machine *goro_enter_started(void) {
    struct goro_machine *m = goro_enter();
    goro_ensure_started(m);
    return m;
}

// A plain thread that has just added a goroutine, or begun to wait, may have raced with go_shutdown. Either
// that sees the addition, or this sees that the runtime has stopped and starts it again.
static inline void goro_outlive_shutdown(struct goro_machine *m) {
    if (m->role == GORO_MACHINE_PLAIN) {
        full_fence();
        goro_ensure_started(m);
    }
}

// Counts threads of the library's own that can never wake a goroutine, which must not hide a deadlock.
void goro_count_passive_threads(int change);

// go_shutdown calls `stop` outside the runtime, after the last goroutine has ended and before the threads do.
// Register a static record, inside the runtime, each time that it starts; doing so twice is harmless.
struct goro_shutdown_task {
    void (*stop)(void);
    struct goro_link link;
};
void goro_at_shutdown(struct goro_shutdown_task *task);

// For a waiting thread, while the monitor or the caretaker could not be started.
void goro_stand_in_for_helpers(void);
