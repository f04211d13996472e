// The one wait primitive, for goroutines and plain threads alike.
//
// To wait: under the object's lock, call goro_wait_begin and put a waiter in the object's queue; unlock;
// goro_park. To wake: under the lock, goro_claim_next; finish with the object and the waiter's data; unlock;
// goro_wake. The wake may come before the park.
//
// A wait that several things can end (a select, a timeout, a context) is contested. Each of them tries to
// write itself into the goroutine's `winner`, and only the one that succeeds wakes it. The goroutine then
// removes its other waiters from their queues, unless a loser already has. chan/wait.h does all this for one
// queue, a context and a deadline.
#pragma once

#include "sched/lock.h"

GORO_INLINE struct goro_waiter *goro_waiter_of(struct goro_link *link) {
    return container_of(link, struct goro_waiter, link);
}

GORO_INLINE struct goro_goroutine *goro_wait_begin(struct goro_machine *m, enum goro_wait_reason reason) {
    struct goro_goroutine *g = m->current;
    store_relaxed(&g->wait_reason, reason);
    store_relaxed(&g->winner, NULL);
    return g;
}

// Queues the caller's own waiter, `m->current->waiter`.
GORO_INLINE void goro_wait_in(struct goro_machine *m, struct goro_list *queue, enum goro_wait_reason reason,
                              void *data, bool contested) {
    struct goro_goroutine *g = goro_wait_begin(m, reason);
    g->waiter.goroutine = g;
    g->waiter.data = data;
    g->waiter.contested = contested;
    g->waiter.selecting = false;
    goro_list_append(queue, &g->waiter.link);
}

// The winner's writes reach the goroutine through its wake-up, so the claim itself orders nothing.
GORO_INLINE bool goro_claim(struct goro_goroutine *g, void *winner) {
    void *open = NULL;
    return atomic_compare_exchange_strong_explicit(&g->winner, &open, winner, memory_order_relaxed,
                                                   memory_order_relaxed);
}

// Takes `waiter` out of its queue. True if the caller now has to wake it, false if its wait is already over.
GORO_INLINE bool goro_claim_waiter(struct goro_list *queue, struct goro_waiter *waiter) {
    goro_list_remove(queue, &waiter->link);
    return !waiter->contested || goro_claim(waiter->goroutine, waiter);
}

// The oldest waiter that still waits, claimed; or NULL.
GORO_INLINE struct goro_waiter *goro_claim_next(struct goro_list *queue) {
    for (struct goro_link *link; (link = goro_list_first(queue));)
        if (likely(goro_claim_waiter(queue, goro_waiter_of(link))))
            return goro_waiter_of(link);
    return NULL;
}

// Moves every waiter that still waits to `claimed`, for goro_wake_all.
static inline void goro_claim_all(struct goro_list *queue, struct goro_list *claimed) {
    for (struct goro_waiter *waiter; (waiter = goro_claim_next(queue));)
        goro_list_append(claimed, &waiter->link);
}

// Makes the park of `g` return `result`. It runs next on this P, sharing the waker's turn.
void goro_wake(struct goro_machine *m, struct goro_goroutine *g, int result);

// The same, behind the goroutines that are already runnable.
void goro_wake_later(struct goro_machine *m, struct goro_goroutine *g, int result);

// Wakes the waiters in `claimed`, in order, and empties it.
void goro_wake_all(struct goro_machine *m, struct goro_list *claimed, int result);

// Suspends the caller until it is woken, and returns the waker's result. It returns outside the runtime and
// perhaps on another thread, so `m` is stale. Fastest as a tail call.
int goro_park(struct goro_machine *m);

// Makes `deadline` a contender in the caller's wait: if it wins, `winner` is `&g->timer` and the park returns
// -ETIMEDOUT. After any other end, call goro_timer_stop on that timer.
void goro_wait_set_deadline(struct goro_machine *m, int64_t deadline);
