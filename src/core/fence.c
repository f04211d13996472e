#include "core/fence.h"

static struct goro_scheduler *const scheduler = &goro_scheduler;

bool goro_try_barrier(void) {
    if (!load_relaxed(&scheduler->has_barrier))
        return false;
    if (goro_process_barrier())
        return true;
    store_relaxed(&scheduler->has_barrier, false);
    return false;
}

void goro_fence_all_threads(void) {
    static _Atomic(bool) all_have_heard;
    if (goro_try_barrier())
        return;
    if (!load_acquire(&all_have_heard)) { // Pairs with the store below.
        goro_outwait_stores();
        store_release(&all_have_heard, true);
    }
    full_fence();
}

void goro_fence_worker(struct goro_machine *m) {
    if (load_relaxed(&m->attention) & GORO_ATTEND_FENCE) {
        full_fence();
    } else if (!goro_try_barrier()) {
        goro_tell_workers(GORO_ATTEND_FENCE);
        goro_outwait_stores();
    }
}
