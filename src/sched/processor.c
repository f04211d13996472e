#include "sched/processor.h"

#include "sched/caretaker.h"
#include "sched/global_queue.h"
#include "sched/hooks.h"
#include "sched/idle.h"
#include "sched/poller.h"
#include "sched/pool.h"
#include "sched/preempt.h"
#include "sched/ready.h"
#include "sched/stack.h"
#include "sched/thread_supply.h"
#include "sched/timer.h"

struct goro_scheduler goro_scheduler;
struct goro_processor goro_processors[GORO_MAX_PROCESSORS], goro_outside;

static struct goro_scheduler *const scheduler = &goro_scheduler;

uint64_t goro_total_switches(void) {
    uint64_t total = 0;
    GORO_EACH_PROCESSOR(p) {
        total += load_relaxed(&p->switches);
    }
    return total;
}

uint64_t goro_total_progress(void) {
    goro_scheduler_lock();
    uint64_t progress = goro_total_switches() - scheduler->trades;
    goro_scheduler_unlock();
    return progress;
}

static bool has_ordinary_work(struct goro_processor *p) {
    return !goro_run_queue_empty(&p->queue) || goro_global_work();
}

bool goro_processor_is_awaited(struct goro_processor *p) {
    return has_ordinary_work(p) || load_relaxed(&scheduler->preempted_count) || goro_processor_is_surplus(p);
}

static void attach(struct goro_processor *p, struct goro_machine *target) {
    goro_assert(goro_holds_lock_from(GORO_RANK_SCHEDULER));
    goro_assert(!p->machine && !target->granted && !goro_linked(&p->link) && !goro_linked(&target->link));
    p->machine = target;
    p->budget = 0;
    add_relaxed(&p->switches, 1);
    store_relaxed(&p->state, GORO_PROCESSOR_RUNNING);
    target->granted = p;
    target->detached = false;
    atomic_fetch_or(&target->attention, GORO_ATTEND_GRANT);
}

static struct goro_processor *detach(struct goro_machine *holder) {
    goro_assert(goro_holds_lock_from(GORO_RANK_SCHEDULER));
    struct goro_processor *p = holder->granted;
    goro_ring_threads(p);
    p->machine = NULL;
    holder->granted = NULL;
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

// `p` no longer watches the others, and has no thread to go on with that.
static void stop_watching(struct goro_processor *p) {
    if (p->search.spinning)
        atomic_fetch_sub(&scheduler->idleness, GORO_ONE_SPINNER);
    p->search.spinning = false;
}

// The monitor now serves its timers and descriptors.
static void leave_to_monitor(struct goro_processor *p) {
    goro_bias_retire(&goro_biases[p->index]);
    if (load_relaxed(&p->next_timer) != GORO_NEVER || goro_poller_descriptor(&p->poller) >= 0)
        goro_monitor_wake();
}

static void retire(struct goro_machine *m, struct goro_processor *p) {
    stop_watching(p);
    leave_to_monitor(p);
    store_relaxed(&p->state, GORO_PROCESSOR_RETIRED);
    goro_run_queue_drain(m, &p->queue);
    goro_stack_flush(p);
    goro_pool_flush(p);
    goro_wake_processor_locked();
}

static void make_idle(struct goro_processor *p) {
    leave_to_monitor(p);
    uint32_t idleness = goro_idle_add(p, false);
    full_fence();
    // No thread is here to take the last look that sched/idle.c requires, so a spinner is woken for it.
    bool others_run = goro_idle_count(idleness) < load_relaxed(&scheduler->processor_limit);
    if (goro_global_work() || (others_run && goro_is_unwatched(idleness)))
        goro_wake_processor_locked();
}

// In a replayed run, what the monitor served would come in an order of its own.
static bool must_serve_itself(struct goro_processor *p) {
    return unlikely(goro_observing(GORO_OBSERVE_REPLAY)) &&
           (load_relaxed(&p->next_timer) != GORO_NEVER || goro_poller_has_waiters(&p->poller));
}

void goro_processor_hand_on(struct goro_machine *m, struct goro_processor *p, bool preempted_first) {
    bool has_work = has_ordinary_work(p);
    if (goro_processor_is_surplus(p))
        retire(m, p);
    else if (load_relaxed(&scheduler->preempted_count) && (preempted_first || !has_work))
        goro_resume_preempted(p);
    else if (has_work || must_serve_itself(p))
        goro_processor_find_thread(p);
    else
        make_idle(p);
}

// Takes `p` out of the idle or the wanting list, for another use.
static void unlist(struct goro_processor *p) {
    if (load_relaxed(&p->state) == GORO_PROCESSOR_IDLE) {
        goro_idle_remove(p, false);
    } else if (load_relaxed(&p->state) == GORO_PROCESSOR_WANTING) {
        goro_list_remove(&scheduler->wanting_processors, &p->link);
        stop_watching(p);
    }
}

void goro_processor_grant_to_pinned(struct goro_processor *p, struct goro_goroutine *g) {
    struct goro_machine *pinned = load_relaxed(&g->machine);
    store_relaxed(&g->machine, NULL);
    goro_list_remove(&scheduler->pinned_machines, &pinned->link);
    goro_processor_grant(p, pinned);
}

static bool some_pinned_is_runnable(void) {
    struct goro_list *pinned = &scheduler->pinned_machines;
    for (struct goro_link *link = goro_list_first(pinned); link; link = goro_list_next(pinned, link))
        if (load_relaxed(&goro_machine_of(link)->current->wait_reason) == GORO_NOT_WAITING)
            return true;
    return false;
}

void goro_processor_do_without_thread(struct goro_machine *m, struct goro_processor *p) {
    if (load_relaxed(&scheduler->preempted_count)) {
        unlist(p);
        goro_resume_preempted(p);
    } else {
        goro_run_queue_drain(m, &p->queue);
        struct goro_goroutine *g = NULL;
        if (some_pinned_is_runnable() && !(g = goro_global_take_pinned(&goro_arrivals)))
            g = goro_global_take_pinned(&goro_global_queue);
        if (g) {
            unlist(p);
            goro_processor_grant_to_pinned(p, g);
        }
    }
    if (goro_processor_is_awaited(p))
        goro_wake_processor_locked();
}

bool goro_processor_take(struct goro_machine *holder) {
    if (load_relaxed(&holder->in_runtime))
        return false;
    goro_racy_point();
    atomic_fetch_or(&holder->attention, GORO_ATTEND_GRANT);
    goro_fence_all_threads();
    if (load_acquire(&holder->in_runtime)) // Pairs with goro_leave.
        return false;
    goro_assert(!holder->granted->search.spinning);
    detach(holder);
    holder->detached = true;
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
    if (m->blocked) {
        m->blocked = false;
        goro_count_return(m);
    }
}

struct goro_processor *goro_machine_disown(struct goro_machine *m) {
    struct goro_processor *p = detach(m);
    goro_machine_refresh(m);
    return p;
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
    // The scheduler wants no P that is idle: it would only put it back.
    if (!m->granted && (m->current || !goro_list_empty(&scheduler->wanting_processors))) {
        struct goro_processor *p = claim_threadless();
        if (p && m->current && p->search.spinning) {
            stop_watching(p);
            goro_wake_processor_locked();
        }
        if (p)
            attach(p, m);
    }
    goro_machine_refresh(m);
    return m->processor != NULL;
}

void goro_machine_trade_processor(struct goro_machine *m) {
    struct goro_processor *idle = goro_machine_disown(m);
    leave_to_monitor(idle);
    scheduler->trades++;
    // This thread goes on to search, so it stays the watcher; waking another would only want a thread again.
    goro_machine_acquire(m);
    if (!m->processor->search.spinning)
        atomic_fetch_add(&scheduler->idleness, GORO_ONE_SPINNER);
    m->processor->search.spinning = true;
    goro_idle_add(idle, false);
}

static void set_up(struct goro_processor *p, uint32_t index) {
    p->index = index;
    store_relaxed(&p->next_timer, GORO_NEVER);
    goro_bias_init(&goro_biases[index], (uint16_t)(index + 1));
}

static void withdraw(struct goro_processor *p) {
    unlist(p);
    if (!p->machine)
        return; // Retired by the caller, once no surplus P is left to be woken.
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
        else if (load_relaxed(&p->state) == GORO_PROCESSOR_RETIRED)
            goro_idle_add(p, false);
    }
    for (struct goro_processor *p = goro_processors; p < goro_processors + used; p++)
        if (goro_processor_is_surplus(p) && !p->machine && load_relaxed(&p->state) != GORO_PROCESSOR_RETIRED)
            retire(m, p);
}
