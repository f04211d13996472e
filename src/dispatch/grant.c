#include "dispatch/grant.h"

#include "base/fork.h"
#include "core/fence.h"
#include "core/hooks.h"
#include "dispatch/idle.h"
#include "dispatch/preempt.h"
#include "dispatch/share.h"
#include "memory/pool.h"
#include "memory/stack.h"

static struct goro_scheduler *const scheduler = &goro_scheduler;

void goro_ring_threads(struct goro_processor *p) {
    if (likely(!load_relaxed(&p->threads_to_ring)))
        return;
    for (struct goro_goroutine *g = atomic_exchange(&p->threads_to_ring, NULL), *next; g; g = next) {
        next = g->next;
        goro_bell_ring(&load_relaxed(&g->machine)->bell);
    }
}

static void attach(struct goro_processor *p, struct goro_machine *target) {
    goro_assert(!p->machine && !target->granted && !goro_linked(&p->link) && !goro_linked(&target->link));
    p->machine = target;
    p->budget = 0;
    add_relaxed(&p->switches, 1);
    store_relaxed(&p->state, GORO_PROCESSOR_RUNNING);
    target->granted = p;
    goro_machine_change(target, GORO_MACHINE_HOLDING);
    atomic_fetch_or(&target->attention, GORO_ATTEND_GRANT);
}

static struct goro_processor *detach(struct goro_machine *holder, enum goro_machine_state to) {
    struct goro_processor *p = holder->granted;
    goro_assert(p && p->machine == holder);
    goro_ring_threads(p);
    if (p->queue.serving < GORO_QUEUE_LANES)
        holder->lane_of_origin = p->queue.serving;
    p->machine = NULL;
    holder->granted = NULL;
    goro_machine_change(holder, to);
    return p;
}

void goro_processor_grant(struct goro_processor *p, struct goro_machine *target) {
    attach(p, target);
    goro_scheduler_ring(&target->bell);
}

void goro_processor_find_thread(struct goro_processor *p) {
    struct goro_machine *spare = goro_machine_of(goro_list_pop(&scheduler->spare_machines));
    if (spare) {
        goro_processor_grant(p, spare);
        return;
    }
    store_relaxed(&p->state, GORO_PROCESSOR_WANTING);
    p->wanting_since = goro_clock();
    goro_list_append(&scheduler->wanting_processors, &p->link);
    goro_caretaker_wake_locked();
}

// `p` was woken to be a lookout, and is now put to another use.
static void stop_spinning(struct goro_processor *p) {
    if (p->spinning)
        atomic_fetch_sub(&scheduler->idleness, GORO_ONE_SPINNER);
    p->spinning = false;
}

// The monitor now serves its timers and descriptors.
static void leave_to_monitor(struct goro_processor *p) {
    goro_bias_give_up_token(&goro_biases[p->index]);
    if (load_relaxed(&p->timers.earliest) != GORO_NEVER || goro_poller_descriptor(&p->poller) >= 0)
        goro_monitor_wake();
}

static void put_out_of_use(struct goro_machine *m, struct goro_processor *p) {
    stop_spinning(p);
    leave_to_monitor(p);
    store_relaxed(&p->state, GORO_PROCESSOR_UNUSED);
    store_relaxed(&p->loan.since, 0);
    goro_run_queue_drain(m, &p->queue);
    goro_run_queue_shrink(m, &p->queue);
    goro_stack_flush(p);
    goro_pool_flush(p);
    goro_wake_processor_locked();
}

static void make_idle(struct goro_processor *p) {
    leave_to_monitor(p);
    uint32_t idleness = goro_idle_add(p, false);
    full_fence();
    // No thread is here to take the last look that dispatch/idle.c requires, so a spinner is woken for it.
    bool others_run = goro_idle_count(idleness) < load_relaxed(&scheduler->processor_limit);
    if (goro_shared_work() || (others_run && goro_needs_lookout(idleness)))
        goro_wake_processor_locked();
}

// In a seeded run the monitor must not fire a P's timers, or real time would decide their order.
static bool must_serve_itself(struct goro_processor *p) {
    return unlikely(goro_observing(GORO_OBSERVE_SEED)) &&
           (load_relaxed(&p->timers.earliest) != GORO_NEVER || goro_poller_has_waiters(&p->poller));
}

void goro_processor_hand_on(struct goro_machine *m, struct goro_processor *p) {
    goro_round_end(p, goro_clock());
    p->queue.serving = GORO_NO_LANE;
    if (goro_processor_is_surplus(p)) {
        put_out_of_use(m, p);
        return;
    }
    if (goro_loan_end(p))
        return;
    enum goro_lane lane = goro_choose_lane(p, GORO_ANY_LANE);
    if (lane == GORO_LANE_PREEMPTED)
        goro_resume_preempted(p);
    else if (lane != GORO_NO_LANE || must_serve_itself(p))
        goro_processor_find_thread(p);
    else
        make_idle(p);
}

// The time for which `p` had no thread must not count as part of the next goroutine's turn.
static void end_vacancy(struct goro_processor *p) {
    p->now = goro_clock();
}

// Takes `p` out of the idle or the wanting list, for another use.
static void unlist(struct goro_processor *p) {
    if (load_relaxed(&p->state) == GORO_PROCESSOR_IDLE) {
        goro_idle_remove(p, false);
    } else if (load_relaxed(&p->state) == GORO_PROCESSOR_WANTING) {
        goro_list_remove(&scheduler->wanting_processors, &p->link);
        stop_spinning(p);
    }
}

// `g` has been picked. Returns its thread if that needs a P; it may have kept one (sched/pinned.c).
static struct goro_machine *release_pinned(struct goro_goroutine *g) {
    struct goro_machine *pinned = load_relaxed(&g->machine);
    store_relaxed(&g->machine, NULL);
    if (!pinned->granted)
        return pinned;
    goro_scheduler_ring(&pinned->bell);
    return NULL;
}

// It looks at the lanes from a new start each time, or pinned goroutines in one could starve those in
// another.
static struct goro_machine *take_pinned(void) {
    static unsigned lane;
    struct goro_goroutine *g = NULL;
    for (int left = GORO_QUEUE_LANES; left && !g; left--)
        g = goro_shared_take_pinned(lane = (lane + 1) % GORO_QUEUE_LANES);
    return g ? release_pinned(g) : NULL;
}

// It was woken as a lookout, and nothing is left to look at. While it wants a thread, no deadlock is
// reported.
static bool is_needless(struct goro_processor *p) {
    bool needless = !goro_processor_is_awaited(p) && !must_serve_itself(p);
    GORO_EACH_PROCESSOR(other) {
        needless &= load_relaxed(&other->state) != GORO_PROCESSOR_RUNNING;
    }
    return needless;
}

// Only preempted and pinned goroutines have threads of their own, and the two kinds take turns.
void goro_processor_do_without_thread(struct goro_machine *m, struct goro_processor *p) {
    goro_run_queue_drain(m, &p->queue);
    if (load_relaxed(&p->loan.since)) // Another loan now would only stop the lender for nothing again.
        store_relaxed(&p->loan.next_at, goro_clock() + GORO_TIME_SLICE);
    store_relaxed(&p->loan.since, 0);
    bool any_preempted = load_relaxed(&scheduler->preempted_count) != 0;
    bool preempted_went_last = load_relaxed(&p->resumed_switch) == load_relaxed(&p->switches);
    struct goro_machine *pinned = !any_preempted || preempted_went_last ? take_pinned() : NULL;
    if (pinned || any_preempted) {
        unlist(p);
        end_vacancy(p);
    } else if (is_needless(p)) {
        unlist(p);
        make_idle(p);
    }
    if (pinned)
        goro_processor_grant(p, pinned);
    else if (any_preempted)
        goro_resume_preempted(p);
    if (goro_processor_is_awaited(p))
        goro_wake_processor_locked();
}

bool goro_processor_take(struct goro_machine *holder) {
    if (load_relaxed(&holder->in_runtime))
        return false;
    goro_racy_point();
    // Only the thread clears the bit, under the lock, and before it uses a P that it was granted. So if the
    // bit is still set, either the thread has not used this P, or an earlier barrier has made sure that it
    // sees the bit.
    if (!(atomic_fetch_or(&holder->attention, GORO_ATTEND_GRANT) & GORO_ATTEND_GRANT))
        goro_fence_worker(holder);
    if (load_acquire(&holder->in_runtime)) // Pairs with goro_leave.
        return false;
    goro_assert(!holder->granted->spinning);
    detach(holder, GORO_MACHINE_DETACHED);
    return true;
}

void goro_machine_refresh(struct goro_machine *m) {
    struct goro_processor *p = m->granted;
    m->processor = p;
    m->bias = p ? &goro_biases[p->index] : &m->no_bias;
    if (!p)
        atomic_fetch_or(&m->attention, GORO_ATTEND_DETACHED);
    atomic_fetch_and(&m->attention, ~(uint32_t)(GORO_ATTEND_GRANT | (p ? GORO_ATTEND_DETACHED : 0)));
    if (p && m->current)
        goro_trace(GORO_EVENT_RUN, m, m->current);
    if (m->state == GORO_MACHINE_BLOCKED)
        goro_machine_change(m, GORO_MACHINE_DETACHED);
}

struct goro_processor *goro_machine_disown(struct goro_machine *m) {
    struct goro_processor *p = detach(m, m->current ? GORO_MACHINE_DETACHED : GORO_MACHINE_SPARE);
    goro_machine_refresh(m);
    return p;
}

static void pass(struct goro_machine *m, struct goro_machine *target) {
    struct goro_processor *p = goro_machine_disown(m);
    int budget = p->budget;
    goro_processor_grant(p, target);
    p->budget = budget;
}

void goro_machine_pass_to_pinned(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_machine *pinned = release_pinned(g);
    if (pinned)
        pass(m, pinned);
}

void goro_machine_pass_to_spare(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_machine *spare = goro_machine_of(goro_list_pop(&scheduler->spare_machines));
    if (spare) {
        spare->picked = g;
        m->processor->share.switches++; // The grant counts as a switch, but here it begins no turn.
        pass(m, spare);
    } else {
        goro_run_queue_set_next(m, g);
        goro_processor_find_thread(goro_machine_disown(m));
    }
}

static struct goro_processor *claim_threadless(void) {
    struct goro_processor *p = goro_processor_of(goro_list_pop(&scheduler->wanting_processors));
    if (p)
        return p;
    struct goro_link *first = goro_list_first(&scheduler->idle_processors);
    p = goro_processor_of(first ? first->previous : NULL);
    if (!p || p->machine)
        return NULL;
    goro_idle_remove(p, false);
    return p;
}

bool goro_machine_acquire(struct goro_machine *m) {
    goro_preempted_remove(m);
    // A thread with no goroutine takes only a P that has work; it would put an idle one straight back.
    if (!m->granted && (m->current || !goro_list_empty(&scheduler->wanting_processors))) {
        struct goro_processor *p = claim_threadless();
        if (p && m->current && p->spinning) {
            stop_spinning(p);
            goro_wake_processor_locked();
        }
        if (p) {
            end_vacancy(p);
            attach(p, m);
        }
    }
    goro_machine_refresh(m);
    return m->processor != NULL;
}

void goro_machine_trade_processor(struct goro_machine *m) {
    struct goro_processor *idle = goro_machine_disown(m);
    leave_to_monitor(idle);
    scheduler->trades++;
    // This thread goes on to search, so it stays the lookout; waking another would only want a thread again.
    goro_machine_acquire(m);
    if (!m->processor->spinning)
        atomic_fetch_add(&scheduler->idleness, GORO_ONE_SPINNER);
    m->processor->spinning = true;
    goro_idle_add(idle, false);
}

static void set_up(struct goro_processor *p, uint32_t index) {
    p->index = index;
    p->queue.serving = p->share.lane = GORO_NO_LANE;
    goro_run_queue_init(&p->queue);
    store_relaxed(&p->timers.earliest, GORO_NEVER);
    goro_bias_init(&goro_biases[index], (uint16_t)(index + 1));
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    for (uint32_t i = 0; i < load_relaxed(&scheduler->processors_used); i++) {
        goro_processors[i] = (struct goro_processor){0};
        set_up(&goro_processors[i], i);
    }
}

static void withdraw(struct goro_processor *p) {
    unlist(p);
    if (!p->machine)
        return; // The caller puts it out of use, once no surplus P is left to be woken.
    atomic_fetch_or(&p->machine->attention, GORO_ATTEND_YIELD);
    goro_scheduler_ring(&p->machine->bell);
}

void goro_processors_resize(struct goro_machine *m, uint32_t count) {
    uint32_t used = load_relaxed(&scheduler->processors_used);
    for (; used < count; used++)
        set_up(&goro_processors[used], used);
    store_release(&scheduler->processors_used, used); // Pairs with goro_next_processor.
    store_relaxed(&scheduler->processor_limit, count);

    // A thread that acquires a P takes from the end of the idle list, so P0 goes last.
    for (uint32_t i = used; i-- > 0;) {
        struct goro_processor *p = &goro_processors[i];
        if (goro_processor_is_surplus(p))
            withdraw(p);
        else if (load_relaxed(&p->state) == GORO_PROCESSOR_UNUSED)
            goro_idle_add(p, false);
    }
    for (struct goro_processor *p = goro_processors; p < goro_processors + used; p++)
        if (goro_processor_is_surplus(p) && !p->machine && load_relaxed(&p->state) != GORO_PROCESSOR_UNUSED)
            put_out_of_use(m, p);
}
