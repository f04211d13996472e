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

#include "dispatch/wake.h"

GORO_INLINE struct goro_goroutine *goro_wait_begin(struct goro_machine *m, enum goro_goroutine_state reason) {
    struct goro_goroutine *g = m->current;
    goro_goroutine_change(g, GORO_GOROUTINE_RUNNING, reason);
    store_relaxed(&g->winner, NULL);
    return g;
}

// Queues the caller's own waiter, `m->current->waiter`.
GORO_INLINE void goro_wait_in(struct goro_machine *m, struct goro_list *queue,
                              enum goro_goroutine_state reason, void *data, bool contested) {
    struct goro_goroutine *g = goro_wait_begin(m, reason);
    g->waiter.goroutine = g;
    g->waiter.data = data;
    g->waiter.contested = contested;
    g->waiter.selecting = false;
    goro_list_append(queue, &g->waiter.link);
}

// Suspends the caller until it is woken, and returns the waker's result. It returns outside the runtime and
// perhaps on another thread, so `m` is stale. Fastest as a tail call.
int goro_park(struct goro_machine *m);

// Makes `deadline` a contender in the caller's wait: if it wins, `winner` is `&g->timer` and the park returns
// -ETIMEDOUT. After any other end, call goro_timer_stop on that timer.
void goro_wait_set_deadline(struct goro_machine *m, int64_t deadline);
