// Runnable goroutines that belong to no P: those that a thread with no P has woken or started, and those of a
// P that has lost its threads. It has the lanes of a run queue, linked through the goroutines' `next`.
#pragma once

#include "core/processor.h"

// Two more lists, which are not work for a P: the goroutines that cannot start for want of a stack, and those
// that wait for their own threads to be made.
#define GORO_STACKLESS GORO_QUEUE_LANES
#define GORO_THREADLESS (GORO_STACKLESS + 1)

struct goro_shared_queue {
    GORO_OWN_LINE _Atomic(uint32_t) occupied; // A bit for each list that is not empty. Spinning Ps read it.
    GORO_OWN_LINE struct goro_spin lock;      // Guards every write.
    struct goro_shared_list {
        struct goro_goroutine *first, *last;
        _Atomic(size_t) length;
        _Atomic(int64_t) departures; // Those taken from the front, less those put there.
        size_t unpinned;             // This many at the front are known not to be pinned.
        struct goro_goroutine *last_unpinned;
    } lists[GORO_THREADLESS + 1];
};

extern GORO_HIDDEN struct goro_shared_queue goro_shared_queue;

// A bit for each lane that has work.
GORO_INLINE uint32_t goro_shared_work(void) {
    return load_relaxed(&goro_shared_queue.occupied) & ((1U << GORO_QUEUE_LANES) - 1);
}

GORO_INLINE bool goro_shared_has(enum goro_lane lane) {
    return load_relaxed(&goro_shared_queue.occupied) >> lane & 1;
}

GORO_INLINE size_t goro_shared_length(enum goro_lane lane) {
    return load_relaxed(&goro_shared_queue.lists[lane].length);
}

// They wake no P; see goro_notify_shared_work.
void goro_shared_append(enum goro_lane lane, struct goro_goroutine **goroutines, size_t count);
void goro_shared_prepend(enum goro_lane lane, struct goro_goroutine *g);

// Takes up to `most`, oldest first, but no more than one P's part. Returns how many.
size_t goro_shared_take(enum goro_lane lane, struct goro_goroutine **goroutines, size_t most);

// Takes the oldest goroutine of `lane` that has a thread of its own waiting for it, or NULL. It walks the
// list, but not what an earlier call has passed.
struct goro_goroutine *goro_shared_take_pinned(enum goro_lane lane);
