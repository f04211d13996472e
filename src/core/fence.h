// The slow side of the fences whose fast side is only a compiler barrier.
//
// The kernel may begin to refuse its barrier at any time, as when the program installs a filter. Each fast
// side is then told to fence for itself, and the slow side waits once for those that had yet to hear.
#pragma once

#include "core/scheduler.h"

// Issues the barrier. False if it is refused, in which case `has_barrier` is off for good.
bool goro_try_barrier(void);

// For a fast side that fences for itself when `has_barrier` is off.
void goro_fence_all_threads(void);

// For sched/enter.h, where a worker fences for itself under GORO_ATTEND_FENCE. Call it under the scheduler's
// lock.
void goro_fence_worker(struct goro_machine *m);
