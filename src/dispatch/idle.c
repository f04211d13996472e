// No runnable goroutine is left for long while a P sleeps, yet waking a goroutine makes no system call.
//
// A P with nothing to run spins (sched/steal.c), then naps or sleeps. Spinning and napping Ps are lookouts:
// they will look at every run queue again without being told. A P that adds to its own queue wakes another
// only if one is idle and there is no lookout. Work in the shared queue has no P of its own to fall back on,
// so it wakes one unless one spins. A lookout that finds work wakes a successor if it was the last.
// `idleness` changes only by read-modify-write, so all Ps agree on who was last.
//
// The adder writes the queue and then reads `idleness`; a P that goes to sleep writes `idleness` and then
// reads the queues. For the shared queue both fence, so one sees the other. For a run queue the adder does
// not, and in a window of nanoseconds each can miss the other. Closing it would take a process-wide barrier
// at every sleep. Instead the monitor, which is awake while any P runs, wakes a P for queued work that has no
// lookout.
#include "dispatch/idle.h"

#include "core/now.h"
#include "dispatch/grant.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"

static struct goro_scheduler *const scheduler = &goro_scheduler;

static bool wants_spinner(uint32_t idleness) {
    return goro_idle_count(idleness) && !goro_spinner_count(idleness);
}

uint32_t goro_idle_add(struct goro_processor *p, bool nap) {
    goro_assert(!goro_linked(&p->link));
    store_relaxed(&p->state, GORO_PROCESSOR_IDLE);
    (p->machine ? goro_list_prepend : goro_list_append)(&scheduler->idle_processors, &p->link);
    uint32_t change = GORO_ONE_IDLE + (nap ? GORO_ONE_NAPPER : 0) - (p->spinning ? GORO_ONE_SPINNER : 0);
    p->napping = nap;
    p->spinning = false;
    return atomic_fetch_add(&scheduler->idleness, change) + change;
}

void goro_idle_remove(struct goro_processor *p, bool to_spin) {
    goro_assert(load_relaxed(&p->state) == GORO_PROCESSOR_IDLE);
    goro_list_remove(&scheduler->idle_processors, &p->link);
    store_relaxed(&p->state, GORO_PROCESSOR_RUNNING);
    to_spin |= p->napping; // It stays a lookout.
    atomic_fetch_add(&scheduler->idleness,
                     (to_spin ? GORO_ONE_SPINNER : 0) - GORO_ONE_IDLE - (p->napping ? GORO_ONE_NAPPER : 0));
    p->napping = false;
    p->spinning = to_spin;
    if (scheduler->monitor_dormant) {
        scheduler->monitor_dormant = false;
        goro_monitor_wake();
    }
}

void goro_wake_processor_locked(void) {
    full_fence(); // The caller has added work, and goro_spinning_end looks for it without the lock.
    if (!wants_spinner(load_relaxed(&scheduler->idleness)))
        return;
    struct goro_processor *p = goro_processor_of(goro_list_first(&scheduler->idle_processors));
    if (!p->machine && load_relaxed(&scheduler->lacks_helpers))
        return;
    add_relaxed(&scheduler->wakeups, 1);
    goro_idle_remove(p, true);
    if (p->machine)
        goro_scheduler_ring(&p->machine->bell);
    else
        goro_processor_find_thread(p);
}

void goro_wake_processor(void) {
    goro_scheduler_lock();
    goro_wake_processor_locked();
    goro_scheduler_unlock();
}

void goro_notify_shared_work(void) {
    goro_racy_point();
    full_fence(); // Pairs with the one in work_appeared.
    if (wants_spinner(load_relaxed(&scheduler->idleness)))
        goro_wake_processor();
}

bool goro_spinning_begin(struct goro_processor *p) {
    if (p->spinning)
        return true;
    uint32_t idleness = load_relaxed(&scheduler->idleness), spinners = goro_spinner_count(idleness);
    int64_t awake = (int64_t)load_relaxed(&scheduler->processor_limit) - goro_idle_count(idleness);
    if (spinners && 2 * (spinners + 1L) > goro_min(awake, goro_settings.cpus))
        return false;
    atomic_fetch_add(&scheduler->idleness, GORO_ONE_SPINNER);
    return p->spinning = true;
}

void goro_spinning_end(struct goro_processor *p) {
    p->spinning = false;
    uint32_t idleness = atomic_fetch_sub(&scheduler->idleness, GORO_ONE_SPINNER) - GORO_ONE_SPINNER;
    if (!wants_spinner(idleness))
        return;
    full_fence();
    // Ps that run may have kept quiet because this one was a lookout. If none does, there is nothing to miss.
    bool alone = goro_idle_count(idleness) + 1 >= load_relaxed(&scheduler->processor_limit);
    if (goro_shared_work() || load_relaxed(&scheduler->preempted_count) ||
        (goro_needs_lookout(idleness) && !alone))
        goro_wake_processor();
}

static bool work_appeared(bool check_run_queues) {
    full_fence();
    goro_racy_point();
    if (goro_shared_work())
        return true;
    if (!check_run_queues)
        return false;
    GORO_EACH_PROCESSOR(p) {
        if (!goro_run_queue_empty(&p->queue))
            return true;
    }
    return false;
}

void goro_processor_sleep(struct goro_machine *m, bool may_nap) {
    struct goro_processor *p = m->processor;
    goro_bias_give_up_token(m->bias);
    goro_racy_point();
    goro_scheduler_lock();
    if (goro_processor_is_surplus(p) || !goro_list_empty(&scheduler->preempted_machines)) {
        goro_scheduler_unlock();
        return;
    }
    if (!goro_list_empty(&scheduler->wanting_processors) && !m->current) {
        goro_machine_trade_processor(m);
        goro_scheduler_unlock();
        return;
    }
    uint32_t idleness = load_relaxed(&scheduler->idleness);
    bool others_run = goro_idle_count(idleness) + 1 < load_relaxed(&scheduler->processor_limit);
    bool nap = may_nap && others_run && p->spinning && idleness < GORO_ONE_NAPPER;
    idleness = goro_idle_add(p, nap);
    goro_scheduler_unlock();

    bool appeared = work_appeared(others_run && goro_needs_lookout(idleness));
    if (!appeared) {
        int64_t deadline = goro_real_time(load_relaxed(&p->timers.earliest));
        if (nap)
            deadline = goro_min(deadline, goro_clock() + GORO_NAP);
        store_relaxed(&p->poller.slept_on, true); // The bell publishes it. Pairs with events/poller.c.
        long slack = deadline == GORO_NEVER ? 0 : goro_thread_begin_exact_sleeps();
        goro_machine_wait(m, deadline, goro_poller_descriptor(&p->poller));
        goro_thread_end_exact_sleeps(slack);
        store_relaxed(&p->poller.slept_on, false);
    }

    goro_scheduler_lock();
    if (load_relaxed(&p->state) == GORO_PROCESSOR_IDLE)
        goro_idle_remove(p, appeared); // It may not be able to take all that appeared.
    goro_scheduler_unlock();
}
