#include "dispatch/ready.h"

#include "core/hooks.h"
#include "dispatch/wake.h"
#include "queue/shared_queue.h"

// `overrun` is one byte. Turns shorter than its unit are not counted, so they keep the fast paths.
#define OVERRUN_UNIT (2 * GORO_TIME_SLICE / UINT8_MAX)

// Both round up, so that short waits wear off a long turn.
static int64_t units(int64_t time) {
    return time / OVERRUN_UNIT + 1;
}

void goro_note_turn(struct goro_goroutine *g, int64_t length) {
    if (length >= OVERRUN_UNIT)
        store_relaxed(&g->overrun, (uint8_t)goro_min(load_relaxed(&g->overrun) + units(length), UINT8_MAX));
}

// A crowd of workers that wait only for their next job would fill the lanes of those who mostly wait. So a
// goroutine that has run a slice more than it has waited is treated like one that used its slice in one turn.
// A wake that comes before the park may race with goro_note_turn, and lose one turn or one wait.
static bool is_busy(struct goro_goroutine *g) {
    if (likely(!load_relaxed(&g->overrun)))
        return false;
    int64_t waited = goro_clock() - __atomic_load_n(&g->waiting_since, __ATOMIC_RELAXED);
    int64_t overrun = goro_max(load_relaxed(&g->overrun) - units(waited), 0);
    store_relaxed(&g->overrun, (uint8_t)overrun);
    return overrun * OVERRUN_UNIT > GORO_TIME_SLICE;
}

void goro_enqueue_slowly(struct goro_machine *m, struct goro_goroutine *g, enum goro_lane lane) {
    if (!m->processor) {
        goro_shared_append(lane, &g, 1);
        goro_notify_shared_work();
        return;
    }
    goro_run_queue_append(m, lane, &g, 1);
    if (m->current) // If not, the scheduler is about to run something itself, and wakes a P for the rest.
        goro_notify_local_work();
}

// A plain thread that waits for room in a large channel would, if rung at once, often take its waker's CPU,
// add one element and block again. So it is rung at the P's next switch, or by the monitor.
static void ready_thread(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_machine *thread = load_relaxed(&g->machine);
    struct goro_processor *p = m->processor;
    if (unlikely(goro_observing(GORO_OBSERVE_SEED)))
        goro_hook_plain_woken();
    if (!thread->ring_at_next_switch || !p || !m->current || load_relaxed(&goro_scheduler.lacks_helpers)) {
        goro_bell_ring(&thread->bell);
        return;
    }
    g->next = load_relaxed(&p->threads_to_ring);
    while (!atomic_compare_exchange_weak(&p->threads_to_ring, &g->next, g)) {
    }
    p->budget = 0;
}

void goro_ready_slowly(struct goro_machine *m, struct goro_goroutine *g, bool next) {
    if (g->plain) {
        ready_thread(m, g);
    } else if (is_busy(g)) {
        goro_enqueue_slowly(m, g, GORO_LANE_BUSY);
    } else if (!m->current || m->current->plain) {
        // It serves the outside world, so what it spawns are separate jobs, and not its parts.
        g->spawns_nested = false;
        goro_enqueue_slowly(m, g, GORO_LANE_EVENTS);
    } else if (next && m->processor) {
        goro_run_queue_set_next(m, g);
        goro_notify_local_work();
    } else {
        goro_enqueue(m, g, GORO_LANE_WOKEN);
    }
}

void goro_wake(struct goro_machine *m, struct goro_goroutine *g, int result) {
    goro_trace(GORO_EVENT_WAKE, m, g);
    goro_end_wait(g, result);
    if (likely(m->processor && m->current) && goro_try_ready_next(m, g))
        goro_notify_local_work();
    else
        goro_ready_slowly(m, g, true);
}

void goro_wake_later(struct goro_machine *m, struct goro_goroutine *g, int result) {
    goro_trace(GORO_EVENT_WAKE, m, g);
    goro_end_wait(g, result);
    goro_ready_slowly(m, g, false);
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
