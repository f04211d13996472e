// Goroutines switch straight to one another while the P's queue and its round last. Between rounds, here on
// the M's own stack, the P takes in work from its timers, its descriptors and the shared queue, and gives the
// next round to the lane with the least debt (dispatch/share.c). With nothing to run, it steals or sleeps.
#include "sched/schedule.h"

#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "dispatch/preempt.h"
#include "dispatch/share.h"
#include "events/poller.h"
#include "events/timer.h"
#include "memory/stack.h"
#include "sched/own_thread.h"
#include "sched/run.h"
#include "sched/steal.h"
#include "sched/switch.h"
#include "sched/worker.h"

static void take_shared(struct goro_machine *m, enum goro_lane lane, size_t most) {
    struct goro_goroutine *batch[GORO_BATCH];
    size_t count = goro_shared_take(lane, batch, most);
    if (count)
        goro_run_queue_append(m, lane, batch, count);
}

// Events wait their turn in the timer wheel, the kernel and the shared queue. Each adds a batch only to a
// short lane, so that a flood from one of them delays the others by no more than a few batches. Behind long
// turns even that is too much, so then they join at once as the newest.
static void take_in_events(struct goro_machine *m, struct goro_processor *p) {
    store_relaxed(&p->events_served_at, p->now);
    if (goro_lane_length(&p->queue, GORO_LANE_EVENTS) >= GORO_BATCH &&
        !goro_serves_newest(p, GORO_LANE_EVENTS))
        return;
    take_shared(m, GORO_LANE_EVENTS, GORO_BATCH);
    goro_timers_run(m, p, p->now);
    bool due = p->now - p->search.polled_at >= GORO_ROUND && goro_poller_has_waiters(&p->poller);
    if (due || !goro_waiting_lanes(p)) {
        goro_poller_run(m, &p->poller);
        p->search.polled_at = p->now;
    }
}

// The P's own goroutines can keep the other lanes long for ever, so those take at least one in each of their
// rounds. A round for the newest takes none, or it would serve what it had just taken.
static void take_in(struct goro_machine *m, enum goro_lane lane) {
    if (lane != GORO_LANE_EVENTS && goro_shared_has(lane) && !goro_serves_newest(m->processor, lane))
        take_shared(m, lane, goro_lane_length(&m->processor->queue, lane) < GORO_BATCH ? GORO_BATCH : 1);
}

// Goroutines that wake each other through run-next could keep every lane waiting. Once they have had a whole
// round, they go to the back of theirs. Any sooner, one that a long turn has woken would lose its place
// unrun.
static void end_long_chain(struct goro_machine *m, struct goro_processor *p) {
    struct goro_run_queue *queue = &p->queue;
    if (!queue->lane_advanced && load_relaxed(&queue->next) && goro_lanes_with_work(p)) {
        goro_run_queue_set_next(m, NULL);
        add_relaxed(&p->share.demotions, 1);
    }
}

// After a failure, only another goroutine's end gives this P a reason to try again. The caretaker retries
// too.
static struct goro_goroutine *take_stackless(struct goro_processor *p) {
    struct goro_goroutine *g;
    bool hopeful =
        goro_shared_has(GORO_STACKLESS) && load_relaxed(&p->counts.ended) >= p->counts.stack_retry_after;
    return hopeful && goro_stack_at_hand(p) && goro_shared_take(GORO_STACKLESS, &g, 1) ? g : NULL;
}

// To a preempted thread, to the one that lent it, or out of use.
static void give_processor_away(struct goro_machine *m, struct goro_processor *p) {
    if (p->spinning)
        goro_spinning_end(p);
    if (!goro_run_queue_empty(&p->queue))
        goro_notify_local_work();
    p->search.idle_since = 0;
    goro_worker_release(m);
}

// For a thread with nothing to run. True if it is to end, so that a goroutine can have a thread of its own.
static bool make_room(struct goro_machine *m, struct goro_processor *p) {
    if (likely(!goro_shared_has(GORO_THREADLESS)))
        return false;
    goro_scheduler_lock();
    m->ending = goro_worker_is_one_too_many(m);
    goro_scheduler_unlock();
    if (m->ending)
        give_processor_away(m, p);
    return m->ending;
}

// A loan is brief, and only for goroutines that mostly wait. It has one round however late its thread came.
static uint32_t lanes_on_loan(struct goro_processor *p) {
    bool lasts = p->queue.serving == GORO_NO_LANE || p->now - load_relaxed(&p->loan.since) < GORO_STUCK;
    return lasts ? goro_lane_bit(GORO_LANE_EVENTS) | goro_lane_bit(GORO_LANE_WOKEN) : 0;
}

static struct goro_goroutine *next_round(struct goro_machine *m, struct goro_processor *p) {
    goro_round_end(p, goro_clock());
    struct goro_goroutine *pinned = m->current;
    m->current = NULL; // Or it would count as the waker.
    take_in_events(m, p);
    m->current = pinned;
    end_long_chain(m, p);
    if (!load_relaxed(&goro_scheduler.preempted_count)) // Another P has resumed any lender.
        store_relaxed(&p->loan.since, 0);
    bool on_loan = load_relaxed(&p->loan.since) != 0;
    enum goro_lane lane = goro_choose_lane(p, on_loan ? lanes_on_loan(p) : GORO_ANY_LANE);
    bool gives_away = lane == GORO_LANE_PREEMPTED || (lane == GORO_NO_LANE && on_loan);
    if (gives_away && load_relaxed(&p->queue.next)) {
        lane = GORO_LANE_WOKEN; // For one turn, or the thread that gets the P might displace it unrun.
    } else if (gives_away) {
        give_processor_away(m, p);
        return NULL;
    }
    struct goro_goroutine *g = on_loan ? NULL : take_stackless(p);
    if (g)
        return g;
    if (lane == GORO_NO_LANE) {
        p->queue.serving = GORO_NO_LANE;
        p->budget = 0;
        if (!pinned && !make_room(m, p))
            goro_steal_or_sleep(m);
        return NULL;
    }
    take_in(m, lane);
    g = goro_round_begin(m, lane);
    if (on_loan || gives_away)
        p->budget = 1;
    return g ? g : goro_run_queue_pop(m);
}

// The budget stays spent, so every switch comes here and the seed decides it.
static struct goro_goroutine *find_work_by_seed(struct goro_machine *m, struct goro_processor *p) {
    p->budget = 0;
    goro_round_end(p, goro_clock());
    store_relaxed(&p->events_served_at, p->now);
    if (goro_choose_lane(p, GORO_ANY_LANE) == GORO_LANE_PREEMPTED) {
        give_processor_away(m, p);
        return NULL;
    }
    struct goro_goroutine *g = take_stackless(p);
    if (!g && !(g = goro_hook_pick(m)) && !make_room(m, p))
        goro_processor_sleep(m, false);
    return g;
}

// NULL if it should be called again, perhaps with another P.
static struct goro_goroutine *find_work(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    goro_ring_threads(p);
    if (unlikely(load_relaxed(&goro_scheduler.lacks_helpers)))
        goro_stand_in_if_due();
    if (unlikely(goro_processor_is_surplus(p))) {
        give_processor_away(m, p);
        return NULL;
    }
    if (unlikely(goro_observing(GORO_OBSERVE_SEED)))
        return find_work_by_seed(m, p);
    struct goro_goroutine *g =
        p->budget > 0 && !goro_run_queue_empty(&p->queue) ? goro_run_queue_pop(m) : NULL;
    return g ? g : next_round(m, p);
}

static bool give_stack(struct goro_machine *m, struct goro_goroutine *g) {
    if (unlikely(goro_needs_own_thread(g)))
        return load_relaxed(&g->machine) || goro_own_thread_request(m, g);
    struct goro_stack *stack = goro_stack_take(m, g->stack_size);
    if (stack) {
        goro_goroutine_prepare(m, g, stack);
        return true;
    }
    m->processor->counts.stack_retry_after = load_relaxed(&m->processor->counts.ended) + 1;
    m->processor->budget--;
    if (!g->refused_at)
        g->refused_at = goro_clock();
    goro_shared_append(GORO_STACKLESS, &g, 1);
    goro_notice_stackless();
    return false;
}

// It leaves a pinned goroutine in `picked`.
static void run(struct goro_machine *m, struct goro_goroutine *g) {
    if (!g->stack && !give_stack(m, g))
        return;
    void *context;
    for (unsigned step = 0; !(context = goro_take_context(m, g)); goro_backoff(&step)) {
        if (load_relaxed(&g->machine)) {
            m->picked = g;
            return;
        }
    }
    goro_switch_to_goroutine(m, &m->scheduler_context, g, context);
}

// Does what the goroutine that just left could not do on its own stack.
static void clean_up(struct goro_machine *m) {
    if (m->dead_stack) {
        if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
            goro_hook_stack_vacated();
        goro_stack_put(m, m->dead_stack);
        m->dead_stack = NULL;
    }
    if (unlikely(m->was_preempted) && m->processor)
        goro_preempted_finished(m->processor, m->lane_of_origin);
    m->was_preempted = false;
    if (unlikely(goro_forget_requests(m)) && m->processor)
        m->processor->budget = 0;
}

struct goro_goroutine *goro_find_work(struct goro_machine *m) {
    struct goro_goroutine *g = find_work(m);
    if (!g)
        return NULL;
    struct goro_processor *p = m->processor;
    if (p->search.idle_since)
        goro_search_succeeded(p);
    if (p->spinning)
        goro_spinning_end(p);
    if (!goro_run_queue_empty(&p->queue))
        goro_notify_local_work();
    return g;
}

static bool must_await_processor(struct goro_machine *m) {
    if (m->picked)
        return load_relaxed(&m->picked->machine) != NULL;
    return !m->processor || load_relaxed(&m->attention) & GORO_ATTEND_GRANT || m->ending;
}

void goro_schedule(struct goro_machine *m) {
    for (clean_up(m);;) {
        if (unlikely(must_await_processor(m)) && !goro_worker_await_processor(m))
            return;
        struct goro_goroutine *g = m->picked ? m->picked : goro_find_work(m);
        m->picked = NULL;
        if (g) {
            run(m, g);
            clean_up(m);
        }
    }
}
