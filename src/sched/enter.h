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

#include "sched/types.h"

extern GORO_HIDDEN _Thread_local struct goro_machine *goro_this_machine
    __attribute__((tls_model("initial-exec")));

// The calling thread's M, or NULL before its first call. A compiler would keep the thread pointer across a
// park, so the load is spelled out.
GORO_INLINE struct goro_machine *goro_machine(void) {
    struct goro_machine *m;
#if defined(__x86_64__)
    __asm__ volatile("mov goro_this_machine@gottpoff(%%rip), %0\n\tmov %%fs:(%0), %0" : "=r"(m)::"memory");
#else
    void *offset;
    __asm__ volatile("adrp %1, :gottprel:goro_this_machine\n\t"
                     "ldr %1, [%1, :gottprel_lo12:goro_this_machine]\n\t"
                     "mrs %0, tpidr_el0\n\tldr %0, [%0, %1]"
                     : "=r"(m), "=r"(offset)::"memory");
#endif
    return m;
}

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

GORO_INLINE void goro_leave(struct goro_machine *m) {
    goro_assert(load_relaxed(&m->in_runtime) && !load_relaxed(&m->bias->busy));
    goro_assert(!goro_holds_lock_from(GORO_RANK_OBJECT));
    store_release(&m->in_runtime, false); // Pairs with the load in goro_processor_take.
}
