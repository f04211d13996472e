// Entering and leaving the runtime. Every public call that touches shared state brackets that work with
// goro_enter and goro_leave, or ends in a park, which leaves for it. The brackets do not nest.
//
// Between them the thread is not preempted and keeps its P, if it has one. Code there must be brief, and must
// not call user code, malloc, stdio or anything else that takes a libc lock, since a preempted thread may
// hold it. It must not panic either.
//
// The thread sets `in_runtime` and then reads `attention`; whoever takes its P sets a bit in `attention`,
// issues a process-wide barrier, and then reads `in_runtime`. So one of the two sees the other.
#pragma once

#include "core/scheduler.h"
#include "core/upcalls.h"

// Enters if nothing needs attention, which implies a goroutine with a P and no hooks. After NULL the caller
// must go on to goro_enter or goro_enter_blocking.
GORO_INLINE struct goro_machine *goro_try_enter(void) {
    struct goro_machine *m = goro_machine();
    if (unlikely(!m))
        return NULL;
    store_relaxed(&m->in_runtime, true);
    compiler_barrier();
    return likely(load_relaxed(&m->attention) == 0) ? m : NULL;
}

struct goro_machine *goro_enter_slowly(bool can_block);

// For a call that never moves the goroutine. A plain thread gets an M of its own, with no P.
GORO_INLINE struct goro_machine *goro_enter(void) {
    struct goro_machine *m = goro_try_enter();
    return likely(m) ? m : goro_enter_slowly(false);
}

// For a call that can block: the goroutine may first yield, and so change thread.
GORO_INLINE struct goro_machine *goro_enter_blocking(void) {
    struct goro_machine *m = goro_try_enter();
    return likely(m) ? m : goro_enter_slowly(true);
}

// For a call that reads an object before it enters, if it enters at all. The child of a fork mends them
// first.
GORO_INLINE void goro_recover_if_forked(void) {
    if (unlikely(load_acquire(&goro_scheduler.forked)))
        goro_leave(goro_enter());
}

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
static inline void goro_restart_if_shut_down(struct goro_machine *m) {
    if (m->role == GORO_MACHINE_PLAIN) {
        full_fence();
        goro_ensure_started(m);
    }
}
