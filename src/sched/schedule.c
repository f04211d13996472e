// The search for work. Goroutines switch straight to one another while the local queue lasts and the P's
// budget holds. Everything else happens here, on the M's stack, in this order: chores, the local queue, the
// global queues, timers, the poller, preempted threads, other Ps, sleep.
//
// Chores are what a busy P owes to everything that is not in its queue. The budget is a count of switches,
// since reading the clock would cost more than a switch; it is set so as to last about CHORE_INTERVAL.
#include "sched/schedule.h"

#include "base/random.h"
#include "sched/global_queue.h"
#include "sched/goroutine.h"
#include "sched/idle.h"
#include "sched/machine.h"
#include "sched/poller.h"
#include "sched/preempt.h"
#include "sched/processor.h"
#include "sched/ready.h"
#include "sched/reclaim.h"
#include "sched/stack.h"
#include "sched/switch.h"
#include "sched/timer.h"

#define CHORE_INTERVAL (25 * GORO_MICROSECOND)
#define POLL_INTERVAL (100 * GORO_MICROSECOND)
#define DEPTH_FIRST_LIMIT (5 * GORO_MILLISECOND)

enum {
    MAX_STANDSTILLS = 2,
    MIN_BUDGET = 2,
    MAX_BUDGET = GORO_CHECKED ? 8 : 2048,
    HALF = GORO_RUN_QUEUE_SIZE / 2
};

static struct goro_goroutine *take_one(struct goro_global_queue *queue) {
    struct goro_goroutine *g;
    return goro_global_take(queue, &g, 1) ? g : NULL;
}

static bool take_batch(struct goro_machine *m, struct goro_global_queue *queue, size_t most) {
    struct goro_goroutine *batch[HALF];
    int64_t room = GORO_RUN_QUEUE_SIZE - goro_ring_length(&m->processor->queue);
    size_t count = goro_global_take(queue, batch, (size_t)goro_min(goro_min((int64_t)most, HALF), room));
    if (count)
        goro_run_queue_append(m, batch, count);
    return count > 0;
}

static void poll_descriptors(struct goro_machine *m, struct goro_processor *p) {
    if (goro_poller_descriptor(&p->poller) >= 0)
        goro_poller_run(m, &p->poller);
    p->chores.polled = p->now;
    p->chores.switches_at_poll = load_relaxed(&p->switches);
}

// Events wait their turn fairly in the kernel. Taken faster than they are served, they would only spill.
static bool is_time_to_poll(struct goro_processor *p) {
    int64_t elapsed = p->now - p->chores.polled;
    bool crowded = goro_ring_length(&p->queue) >= HALF / 2 || goro_global_length(&goro_global_queue);
    if (crowded && load_relaxed(&p->switches) - p->chores.switches_at_poll < GORO_RUN_QUEUE_SIZE)
        return elapsed >= GORO_TIME_SLICE;
    return elapsed >= POLL_INTERVAL;
}

// Beside a crowded ring, timers get half of the P's `switches`. More would only spill.
static void run_timers(struct goro_machine *m, struct goro_processor *p, int64_t switches) {
    int64_t most =
        goro_ring_length(&p->queue) < HALF ? GORO_TIMER_BATCH : goro_min(switches / 2 + 1, GORO_TIMER_BATCH);
    goro_timers_run(m, p, p->now, (size_t)most);
}

// After a failure, only another goroutine's end gives this P a reason to try again. The caretaker retries
// too.
static struct goro_goroutine *take_stackless(struct goro_processor *p) {
    bool hopeful =
        goro_global_length(&goro_stackless) && load_relaxed(&p->ended) >= p->chores.stack_retry_after;
    return hopeful && goro_stack_at_hand(p) ? take_one(&goro_stackless) : NULL;
}

// Renews the budget. Returns how many switches the old one covered.
static int64_t renew_budget(struct goro_processor *p) {
    int64_t now = goro_clock(), elapsed = now - load_relaxed(&p->chores.done_at);
    int64_t switches = (int64_t)(load_relaxed(&p->switches) - p->chores.switches);
    p->budget = (int)goro_max(
        MIN_BUDGET, goro_min(goro_min(switches * CHORE_INTERVAL / (elapsed + 1), 8 * switches), MAX_BUDGET));
    p->chores.switches = load_relaxed(&p->switches);
    store_relaxed(&p->chores.done_at, p->now = now);
    return switches;
}

// What joins the newer half of the ring may be spilled again before it runs, and a steady rhythm would do
// that to the same goroutine every time. So at random, the global queue's first one runs at once instead.
static bool should_skip_ring(struct goro_machine *m, struct goro_processor *p) {
    return goro_ring_length(&p->queue) >= HALF && goro_random_below(&m->random, 8) == 0;
}

// Returns a goroutine that should run ahead of the local queue, if there is one.
static struct goro_goroutine *do_chores(struct goro_machine *m, struct goro_processor *p) {
    int64_t switches = renew_budget(p);
    goro_review_sharing(m);

    // Goroutines that wake each other through run-next share one turn. The first goroutine that a timer or a
    // descriptor wakes goes ahead of the ring, but not so often that the ring stands still.
    p->chores.standstills =
        p->turns == p->chores.turns && goro_ring_length(&p->queue) ? p->chores.standstills + 1 : 0;
    p->chores.turns = p->turns;
    if (p->chores.standstills && load_relaxed(&p->queue.next))
        goro_run_queue_demote(m);
    p->chores.express = true;
    run_timers(m, p, switches);
    if (goro_poller_has_waiters(&p->poller) && is_time_to_poll(p))
        poll_descriptors(m, p);
    p->chores.express = false;

    if (p->now >= p->chores.breadth_at) {
        p->chores.breadth_at = p->now + DEPTH_FIRST_LIMIT;
        p->open_stacks = 0;
    }
    struct goro_goroutine *first = take_one(&goro_arrivals);
    if (first && goro_global_length(&goro_arrivals))
        p->budget = MIN_BUDGET;
    if (p->open_stacks <= GORO_DEPTH_FIRST_STACKS && goro_global_length(&goro_global_queue) &&
        (should_skip_ring(m, p) || !take_batch(m, &goro_global_queue, (size_t)switches / 8 + 1)) && !first)
        first = take_one(&goro_global_queue);
    if (!first && p->chores.standstills > MAX_STANDSTILLS) {
        goro_lock(m, &p->queue.lock);
        first = goro_ring_take_oldest(p);
        goro_unlock(m, &p->queue.lock);
    }
    return first ? first : take_stackless(p);
}

// A borrowed P runs what it was borrowed for, and whatever that wakes, briefly.
static struct goro_goroutine *use_loan(struct goro_machine *m, struct goro_processor *p) {
    struct goro_goroutine *g = NULL;
    p->now = goro_clock();
    if (p->now < load_relaxed(&p->chores.lent_until) + GORO_LOAN) {
        g = load_relaxed(&p->queue.next) ? goro_run_queue_pop(m, p) : NULL;
        g = g ? g : take_one(&goro_arrivals);
    }
    p->budget = 0;
    return g;
}

static bool pass_to_preempted(struct goro_machine *m, struct goro_processor *p) {
    if (!load_relaxed(&goro_scheduler.preempted_count))
        return false;
    if (p->search.spinning)
        goro_spinning_end(p);
    if (!goro_run_queue_empty(&p->queue))
        goro_notify_local_work();
    goro_scheduler_lock();
    goro_processor_hand_on(m, goro_machine_disown(m), true);
    goro_scheduler_unlock();
    return true;
}

static struct goro_goroutine *take_queued(struct goro_machine *m, struct goro_processor *p) {
    if (goro_run_queue_empty(&p->queue)) {
        if (!take_batch(m, &goro_arrivals, HALF) && !take_batch(m, &goro_global_queue, HALF)) {
            p->open_stacks = 0;
            return take_stackless(p);
        }
    }
    return goro_run_queue_pop(m, p);
}

// The budget stays spent, so every switch comes here and the seed decides it.
static struct goro_goroutine *find_work_by_seed(struct goro_machine *m, struct goro_processor *p) {
    p->budget = 0;
    if (load_relaxed(&goro_scheduler.preempted_count) && goro_is_preempted_turn(p) && pass_to_preempted(m, p))
        return NULL;
    struct goro_goroutine *g = take_stackless(p);
    if (!g && !(g = goro_hook_pick(m)) && !pass_to_preempted(m, p))
        goro_processor_sleep(m);
    return g;
}

// NULL if it should be called again, perhaps with another P.
static struct goro_goroutine *find_work(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    struct goro_goroutine *g;
    goro_ring_threads(p);
    if (unlikely(goro_processor_is_surplus(p))) {
        goro_machine_release(m);
        return NULL;
    }
    if (unlikely(goro_observing(GORO_OBSERVE_REPLAY)))
        return find_work_by_seed(m, p);
    if (unlikely(load_relaxed(&p->chores.lent_until))) {
        if ((g = use_loan(m, p)))
            return g;
        store_relaxed(&p->chores.lent_until, 0);
        if (pass_to_preempted(m, p))
            return NULL;
    }
    if (p->budget <= 0) {
        if (unlikely(load_relaxed(&goro_scheduler.preempted_count)) && goro_is_preempted_turn(p) &&
            pass_to_preempted(m, p))
            return NULL;
        if ((g = do_chores(m, p)))
            return g;
    }
    if ((g = take_queued(m, p)))
        return g;

    p->now = goro_clock();
    run_timers(m, p, 0);
    if (goro_run_queue_empty(&p->queue))
        poll_descriptors(m, p);
    if ((g = take_queued(m, p)) || pass_to_preempted(m, p))
        return g;
    if (!goro_search(m))
        goro_processor_sleep(m);
    return NULL;
}

static bool give_stack(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_stack *stack = goro_stack_take(m, g->stack_size);
    if (stack) {
        goro_goroutine_prepare(m, g, stack);
        return true;
    }
    m->processor->chores.stack_retry_after = load_relaxed(&m->processor->ended) + 1;
    goro_await_stack(g);
    return false;
}

static void pass_to_pinned(struct goro_machine *m, struct goro_goroutine *g) {
    goro_scheduler_lock();
    goro_processor_grant_to_pinned(goro_machine_disown(m), g);
    goro_scheduler_unlock();
}

static void run(struct goro_machine *m, struct goro_goroutine *g) {
    if (!g->stack && !give_stack(m, g))
        return;
    void *context;
    for (unsigned round = 0; !(context = goro_take_context(m, g)); goro_backoff(&round)) {
        if (load_relaxed(&g->machine)) {
            pass_to_pinned(m, g);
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
    if (unlikely(m->was_preempted)) {
        m->was_preempted = false;
        store_relaxed(&goro_scheduler.preempted_finished_at, goro_clock());
    }
    if (unlikely(goro_forget_requests(m)) && m->processor)
        m->processor->budget = 0;
}

void goro_schedule(struct goro_machine *m) {
    for (;;) {
        clean_up(m);
        struct goro_goroutine *g = m->picked;
        m->picked = NULL;
        while (!g) {
            bool stale = !m->processor || load_relaxed(&m->attention) & GORO_ATTEND_GRANT;
            if (unlikely(stale || m->retiring) && !goro_machine_await_processor(m))
                return;
            if (!(g = find_work(m)))
                continue;
            struct goro_processor *p = m->processor;
            if (p->search.idle_since)
                goro_search_succeeded(p);
            if (p->search.spinning)
                goro_spinning_end(p);
            if (!goro_run_queue_empty(&p->queue))
                goro_notify_local_work();
        }
        run(m, g);
    }
}
