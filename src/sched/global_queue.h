// Queues of goroutines that belong to no P, linked through their `next`.
#pragma once

#include "sched/types.h"

struct goro_global_queue {
    GORO_OWN_LINE _Atomic(size_t) length; // Written under the lock.
    struct goro_spin lock;
    struct goro_goroutine *first, *last;
};

// What run queues spill, and what threads with no P start.
extern GORO_HIDDEN struct goro_global_queue goro_global_queue;

// Goroutines woken by a thread with no P, the monitor included. They are served first, and may borrow a P.
extern GORO_HIDDEN struct goro_global_queue goro_arrivals;

// Goroutines that cannot start for want of a stack.
extern GORO_HIDDEN struct goro_global_queue goro_stackless;

GORO_INLINE size_t goro_global_length(struct goro_global_queue *queue) {
    return load_relaxed(&queue->length);
}

GORO_INLINE bool goro_global_work(void) {
    return goro_global_length(&goro_global_queue) || goro_global_length(&goro_arrivals);
}

// They wake no P; see goro_notify_global_work.
void goro_global_push(struct goro_global_queue *queue, struct goro_goroutine **goroutines, size_t count);
void goro_global_push_front(struct goro_global_queue *queue, struct goro_goroutine **goroutines,
                            size_t count);

// Takes the oldest goroutine that has a thread of its own waiting for it, or NULL. It walks the queue.
struct goro_goroutine *goro_global_take_pinned(struct goro_global_queue *queue);

// Takes up to `most`, oldest first, but no more than one P's share. Returns how many.
size_t goro_global_take(struct goro_global_queue *queue, struct goro_goroutine **goroutines, size_t most);
