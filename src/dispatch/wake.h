// The waker's side of the wait primitive; sched/wait.h has the waiter's, and the whole protocol.
#pragma once

#include "lock/lock.h"

GORO_INLINE struct goro_waiter *goro_waiter_of(struct goro_link *link) {
    return container_of(link, struct goro_waiter, link);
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
    return likely(!waiter->contested) || goro_claim(waiter->goroutine, waiter);
}

// The oldest waiter that still waits, claimed; or NULL.
GORO_INLINE struct goro_waiter *goro_claim_next(struct goro_list *queue) {
    for (struct goro_link *link; (link = goro_list_first(queue));)
        if (likely(goro_claim_waiter(queue, goro_waiter_of(link))))
            return goro_waiter_of(link);
    return NULL;
}

// Removes the waiters at the front whose waits something else has ended.
static inline void goro_remove_ended(struct goro_list *queue) {
    for (struct goro_link *link; (link = goro_list_first(queue)) && goro_waiter_of(link)->contested &&
                                 load_relaxed(&goro_waiter_of(link)->goroutine->winner);)
        goro_list_remove(queue, link);
}

// In the child of a fork: `g` is the parent's. Whatever it waited for, that wait is now lost to every waker.
static inline void goro_abandon(struct goro_goroutine *g) {
    store_relaxed(&g->id, 0);
    g->waiter.goroutine = g;
    g->waiter.contested = true;
    store_relaxed(&g->winner, g);
}

static inline bool goro_first_is_abandoned(struct goro_list *queue) {
    struct goro_link *link = goro_list_first(queue);
    struct goro_goroutine *g = link ? goro_waiter_of(link)->goroutine : NULL;
    return g && load_relaxed(&g->winner) == g;
}

// Moves every waiter that still waits to `claimed`, for goro_wake_all.
static inline void goro_claim_all(struct goro_list *queue, struct goro_list *claimed) {
    for (struct goro_waiter *waiter; (waiter = goro_claim_next(queue));)
        goro_list_append(claimed, &waiter->link);
}

// Makes the park of `g` return `result`. It runs next on this P, in the waker's round.
void goro_wake(struct goro_machine *m, struct goro_goroutine *g, int result);

// The same, at the back of its lane.
void goro_wake_later(struct goro_machine *m, struct goro_goroutine *g, int result);

// Wakes the waiters in `claimed`, in order, and empties it.
void goro_wake_all(struct goro_machine *m, struct goro_list *claimed, int result);
