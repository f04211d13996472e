// Waiting for descriptors, as the scheduler sees it. Each P has a poller of its own (struct goro_poller), so
// Ps meet on no lock. A P polls it between rounds, and sleeps on its descriptor when idle. Thieves and the
// monitor poll for a P that is in a long turn, and the monitor for those that have no thread. Threads with no
// P use the first P's poller.
#pragma once

#include "core/processor.h"

GORO_INLINE void goro_poller_add_waiter(struct goro_poller *poller) {
    atomic_fetch_add_explicit(&poller->waiters, 1, memory_order_relaxed);
}

// The waiter calls this itself once it runs again. If its waker did, there would be a moment with no waiter
// and nothing runnable, which looks like a deadlock.
GORO_INLINE void goro_poller_remove_waiter(struct goro_poller *poller) {
    atomic_fetch_sub_explicit(&poller->waiters, 1, memory_order_relaxed);
}

// These bracket choosing a poller and becoming its waiter, inside the runtime, and keep go_shutdown from
// closing it in between. The first starts the runtime if need be, so the caller holds no lock.
void goro_pollers_begin_use(struct goro_machine *m);
void goro_pollers_end_use(struct goro_machine *m);

// For go_shutdown, once it has cleared `goro_running`. Afterwards no poller gains a plain thread as a waiter.
void goro_pollers_await_users(void);

// The poller for a new registration: the caller's, opened if need be; or, out of descriptors, any that is
// open. 0 or a negative error. Called between the first two above.
int goro_poller_choose(struct goro_machine *m, struct goro_poller **chosen);

// Takes a batch of events without blocking, and wakes their waiters with goro_wake_later. Called inside the
// runtime with no lock held, on a thread's own stack, by any number of threads at once. The first leaves the
// events to a thread that sleeps on the poller, and the second does not.
void goro_poller_run(struct goro_machine *m, struct goro_poller *poller);
void goro_poller_run_anyway(struct goro_machine *m, struct goro_poller *poller);

// At shutdown, when the runtime's threads have ended.
void goro_pollers_close(void);
