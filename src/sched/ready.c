#include "sched/ready.h"

#include "sched/global_queue.h"
#include "sched/hooks.h"
#include "sched/wait.h"

// The kernel often runs a woken thread in its waker's place. One that was waiting for room in a long ring
// would then add one element and block again, so it is rung at the P's next switch, or by the monitor.
static void ready_thread(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_machine *thread = load_relaxed(&g->machine);
    struct goro_processor *p = m->processor;
    if (!thread->unhurried || !p || !m->current || load_relaxed(&goro_scheduler.unattended)) {
        goro_bell_ring(&thread->bell);
        return;
    }
    g->next = load_relaxed(&p->threads_to_ring);
    while (!atomic_compare_exchange_weak(&p->threads_to_ring, &g->next, g)) {
    }
    p->budget = 0;
}

void goro_ring_threads(struct goro_processor *p) {
    if (likely(!load_relaxed(&p->threads_to_ring)))
        return;
    for (struct goro_goroutine *g = atomic_exchange(&p->threads_to_ring, NULL), *next; g; g = next) {
        next = g->next;
        goro_bell_ring(&load_relaxed(&g->machine)->bell);
    }
}

void goro_ready_slowly(struct goro_machine *m, struct goro_goroutine *g, bool next) {
    struct goro_processor *p = m->processor;
    if (g->plain) {
        if (unlikely(goro_observing(GORO_OBSERVE_REPLAY)))
            goro_hook_plain_woken();
        ready_thread(m, g);
    } else if (!p) {
        goro_global_push(g->stack ? &goro_arrivals : &goro_global_queue, &g, 1);
        goro_notify_global_work();
    } else if (m->current) {
        goro_run_queue_push(m, g, next);
        goro_notify_local_work();
    } else {
        // A timer or the poller. The scheduler is about to run something itself, and wakes a P for the rest.
        goro_run_queue_push(m, g, p->chores.express);
        p->chores.express = false;
    }
}

void goro_wake(struct goro_machine *m, struct goro_goroutine *g, int result) {
    goro_trace(GORO_EVENT_WAKE, m, g);
    goro_end_wait(g, result);
    goro_ready(m, g, true);
}

void goro_wake_later(struct goro_machine *m, struct goro_goroutine *g, int result) {
    goro_trace(GORO_EVENT_WAKE, m, g);
    goro_end_wait(g, result);
    goro_ready(m, g, false);
}

void goro_wake_all(struct goro_machine *m, struct goro_list *claimed, int result) {
    struct goro_link *link = goro_list_first(claimed);
    if (!link)
        return;
    bool only_one = link->next == link;
    link->previous->next = NULL;
    store_relaxed(&claimed->first, NULL);
    for (struct goro_link *next; link; link = next) {
        next = link->next;
        link->next = NULL;
        (only_one ? goro_wake : goro_wake_later)(m, goro_waiter_of(link)->goroutine, result);
    }
}
