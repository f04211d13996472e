// The monitor looks after Ps that cannot look after themselves: those with no thread, and those that are
// stuck, which is to say that their round has gone on for GORO_STUCK.
//
// It serves their timers and descriptors. It takes the P from a thread that is blocked, with no signal. It
// asks a goroutine that is past its slice to yield, then has the signal stop it, and if that cannot be done
// takes the P anyway. And when an event has woken a goroutine that no P is about to run, it borrows one
// (dispatch/preempt.c).
//
// A thread that sleeps on its P's poller may be called away to a signal handler, which may wait for one of
// that poller's waiters, or call exit. Nothing shows that but the events left lying. So once in a slice the
// monitor sweeps the pollers that nobody has polled lately. While it is dormant it watches them instead, and
// sweeps GORO_STUCK after an event.
//
// Such a thread also oversleeps if the process is stopped meanwhile (helpers/reminder.h), so the monitor
// fires the timers that it is late for. That takes no more wake-ups: a P that is on time wakes the monitor
// first.
//
// It also passes on the signals that the program has subscribed to (events/signals.c), and follows changes in
// the CPUs that it may use (helpers/cpu_watch.c).
//
// It never calls malloc, stdio or pthread_create: a preempted thread may hold their locks. When nothing runs,
// it sleeps until a P wakes.
#include "helpers/monitor.h"

#include "base/fork.h"
#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "dispatch/preempt.h"
#include "dispatch/share.h"
#include "events/poller.h"
#include "events/signals.h"
#include "events/timer.h"
#include "helpers/cpu_watch.h"
#include "helpers/reminder.h"

// A signal that has not come by now is masked, or its thread has no CPU.
#define SIGNAL_TIMEOUT (2 * GORO_TIME_SLICE)

static struct goro_scheduler *const scheduler = &goro_scheduler;
static _Atomic(bool) stop;

// What one look at all the Ps found.
struct survey {
    struct goro_machine *monitor;
    int64_t now, deadline, alert_until;
    bool active;                   // Something ran, or waits to.
    bool any_switching;            // Some P will soon reach the shared queue.
    struct goro_processor *lender; // One that could be borrowed.
    int64_t sweep_at;
    bool owes_sweep; // An event came while it was dormant.
    size_t polled_count;
    struct pollfd polled[GORO_MAX_PROCESSORS + 2]; // With goro_outside, and one for goro_bell_poll.
};

void goro_monitor_stop(void) {
    store_relaxed(&stop, true);
    goro_monitor_wake();
}

static void look_again_by(struct survey *survey, int64_t time) {
    survey->deadline = goro_min(survey->deadline, time);
}

static bool holds_resumed_thread(struct goro_processor *p) {
    return p->sighting.switches == load_relaxed(&p->resumed_switch);
}

// Takes the scheduler's lock if `p` is still with the goroutine that was seen on it, and returns its M.
static struct goro_machine *lock_holder(struct goro_processor *p) {
    goro_scheduler_lock();
    if (load_relaxed(&p->state) == GORO_PROCESSOR_RUNNING &&
        load_relaxed(&p->switches) == p->sighting.switches)
        return load_relaxed(&p->machine);
    goro_scheduler_unlock();
    return NULL;
}

static int64_t slice_end(struct goro_processor *p, struct goro_machine *holder) {
    return holds_resumed_thread(p) ? holder->slice_end : p->sighting.since + GORO_TIME_SLICE;
}

// A CPU clock that stands still is not proof: the thread may only be waiting for a CPU.
static bool is_blocked(struct goro_sighting *sighting, struct goro_machine *holder, int64_t now) {
    int64_t cpu_time = goro_clock_read(holder->thread.cpu_clock);
    bool first = !sighting->sampled_at,
         ran = 2 * (cpu_time - sighting->cpu_time) > now - sighting->sampled_at;
    sighting->cpu_time = cpu_time;
    if (first)
        sighting->first_cpu_time = cpu_time;
    sighting->sampled_at = now;
    if (first || ran)
        sighting->ran_at = now;
    if (ran && !first)
        return false;
    enum goro_thread_state state = goro_thread_state(holder->thread.id);
    if (state == GORO_THREAD_UNKNOWN)
        return now - sighting->ran_at > GORO_GRACE;
    return state == GORO_THREAD_ASLEEP || (state == GORO_THREAD_ON_DISK && !first);
}

static void take(struct survey *survey, struct goro_processor *p, bool blocked) {
    struct goro_machine *holder = lock_holder(p);
    if (!holder)
        return;
    if (goro_processor_take(holder)) {
        add_relaxed(blocked ? &scheduler->handoffs : &scheduler->preemptions, 1);
        goro_trace_loss(blocked ? GORO_EVENT_HANDOFF : GORO_EVENT_PREEMPT, holder, p);
        if (blocked)
            goro_machine_change(holder, GORO_MACHINE_BLOCKED);
        goro_stop_when_computing(holder);
        if (blocked && goro_processor_is_awaited(p)) // The next goroutine may well block too.
            survey->alert_until = survey->now + GORO_GRACE;
        goro_processor_hand_on(survey->monitor, p);
    } else if (blocked && survey->now - p->sighting.ran_at > GORO_TIME_SLICE) {
        goro_release_preempted(); // Blocked inside the runtime, as in a sanitizer's allocator.
    }
    goro_scheduler_unlock();
}

static void end_slice(struct survey *survey, struct goro_processor *p, struct goro_machine *holder) {
    if (!p->sighting.asked_at) {
        p->sighting.asked_at = survey->now;
        goro_end_turn(p, holder, p->sighting.switches, GORO_ATTEND_YIELD);
    }
    int64_t asked = survey->now - p->sighting.asked_at;
    if (asked < GORO_GRACE) {
        look_again_by(survey, p->sighting.asked_at + GORO_GRACE);
        return;
    }
    if (!lock_holder(p))
        return;
    goro_end_turn(p, holder, p->sighting.switches, GORO_ATTEND_STOP);
    bool signalled = !load_relaxed(&scheduler->exiting) && goro_stop_soon(holder);
    goro_scheduler_unlock();
    if (!signalled || asked > SIGNAL_TIMEOUT)
        take(survey, p, false);
}

// `p` has not switched since the last look.
static void judge_turn(struct survey *survey, struct goro_processor *p) {
    bool awaited = goro_processor_is_awaited(p);
    // With nothing waiting, a blocked thread's P is still taken in the end, so that the monitor can sleep.
    if (!awaited && survey->now - p->sighting.since < GORO_TIME_SLICE)
        return;
    struct goro_machine *holder = lock_holder(p);
    if (!holder)
        return;
    int64_t end = slice_end(p, holder);
    goro_scheduler_unlock();

    if (is_blocked(&p->sighting, holder, survey->now)) {
        take(survey, p, true);
        return;
    }
    if (!awaited)
        return;
    // A goroutine whose thread has only waited for a CPU would be sent to the back of a lane for nothing.
    bool has_run = holds_resumed_thread(p) || p->sighting.cpu_time - p->sighting.first_cpu_time >= GORO_GRACE;
    if ((survey->now >= end && has_run) || goro_processor_is_surplus(p))
        end_slice(survey, p, holder);
    else if (survey->now < end)
        look_again_by(survey, end);
}

static void borrow(struct survey *survey, struct goro_processor *p) {
    struct goro_machine *holder = lock_holder(p);
    if (!holder)
        return;
    int64_t end = slice_end(p, holder);
    // The thread ignores the signal, and each loan would restart the wait for it. So it loses the P outright.
    if (survey->now > end + SIGNAL_TIMEOUT) {
        goro_scheduler_unlock();
        take(survey, p, false);
        return;
    }
    if (goro_processor_take(holder)) {
        goro_stop_soon(holder);
        goro_trace_loss(GORO_EVENT_PREEMPT, holder, p);
        goro_loan_begin(p, holder, end);
    }
    goro_scheduler_unlock();
    survey->alert_until = survey->now; // The P will be stuck again in microseconds.
}

// No thread has come for `p`: the cap is reached, or the caretaker needs a lock that a preempted thread
// holds.
static void do_without_thread_if_overdue(struct survey *survey, struct goro_processor *p) {
    goro_scheduler_lock();
    if (load_relaxed(&p->state) == GORO_PROCESSOR_WANTING && survey->now - p->wanting_since > GORO_STUCK) {
        p->waited_in_vain_at = survey->now;
        goro_processor_do_without_thread(survey->monitor, p);
    }
    goro_scheduler_unlock();
    look_again_by(survey, survey->now + GORO_STUCK);
}

void goro_serve_events_of(struct goro_machine *m, struct goro_processor *p) {
    goro_timers_run(m, p, goro_now());
    goro_poller_run(m, &p->poller);
}

static void watch(struct survey *survey, struct goro_processor *p) {
    int descriptor = goro_poller_descriptor(&p->poller);
    p->sighting.watched = descriptor >= 0;
    if (p->sighting.watched)
        survey->polled[survey->polled_count++] = (struct pollfd){.fd = descriptor, .events = POLLIN};
}

static bool is_unserved(struct survey *survey, struct goro_processor *p) {
    return survey->now - load_relaxed(&p->events_served_at) >= GORO_STUCK;
}

static void sweep(struct survey *survey) {
    GORO_EACH_PROCESSOR(p) {
        bool sleeps = load_relaxed(&p->state) == GORO_PROCESSOR_IDLE || load_relaxed(&p->poller.slept_on);
        if (sleeps && is_unserved(survey, p))
            goro_poller_run_anyway(survey->monitor, &p->poller);
    }
    survey->sweep_at = survey->now + GORO_TIME_SLICE;
    survey->owes_sweep = false;
}

static void serve(struct survey *survey, struct goro_processor *p) {
    goro_serve_events_of(survey->monitor, p);
    if (!load_relaxed(&p->poller.slept_on))
        watch(survey, p);
    look_again_by(survey, goro_real_time(load_relaxed(&p->timers.earliest)));
}

static bool has_events(struct goro_processor *p) {
    return p && goro_lane_length(&p->queue, GORO_LANE_EVENTS);
}

static void offer_as_lender(struct survey *survey, struct goro_processor *p) {
    if (load_relaxed(&p->loan.since) || goro_processor_is_surplus(p))
        return;
    if (survey->now < load_relaxed(&p->loan.next_at))
        look_again_by(survey, load_relaxed(&p->loan.next_at));
    else if (!has_events(survey->lender))
        survey->lender = p;
}

// In a seeded run only the P's holder may fire timers.
static bool may_oversleep(struct goro_processor *p) {
    return load_relaxed(&p->state) == GORO_PROCESSOR_IDLE && goro_poller_descriptor(&p->poller) >= 0 &&
           !goro_observing(GORO_OBSERVE_SEED);
}

static void look_at(struct survey *survey, struct goro_processor *p) {
    goro_ring_threads(p);
    uint64_t switches = load_relaxed(&p->switches);
    bool switched = switches != p->sighting.switches;
    int state = load_relaxed(&p->state);
    if (switched || state != GORO_PROCESSOR_RUNNING)
        p->sighting = (struct goro_sighting){.switches = switches, .since = survey->now};
    survey->active |= switched || state == GORO_PROCESSOR_RUNNING || state == GORO_PROCESSOR_WANTING;
    if (unlikely(goro_observing(GORO_OBSERVE_SEED)) &&
        goro_hook_leave_alone(p, state, survey->now, &survey->deadline))
        return;

    bool stuck = state == GORO_PROCESSOR_RUNNING && is_unserved(survey, p);
    if (stuck || !load_relaxed(&p->machine))
        serve(survey, p);
    else if (may_oversleep(p))
        goro_timers_run(survey->monitor, p, survey->now - GORO_OVERSLEEP);
    if (state == GORO_PROCESSOR_WANTING)
        do_without_thread_if_overdue(survey, p);
    if (state != GORO_PROCESSOR_RUNNING)
        return;
    if (!goro_run_queue_empty(&p->queue)) // In case its holder has just missed a P going to sleep.
        goro_notify_local_work();
    struct goro_machine *holder = load_relaxed(&p->machine);
    if (stuck && holder)
        atomic_fetch_or(&holder->attention, GORO_ATTEND_ROUND);
    if (!switched || holds_resumed_thread(p) || survey->now <= survey->alert_until)
        judge_turn(survey, p);
    if (stuck)
        offer_as_lender(survey, p);
    else
        survey->any_switching = true;
}

static bool should_borrow(struct survey *survey) {
    return survey->lender && !goro_observing(GORO_OBSERVE_SEED) && load_relaxed(&scheduler->idleness) == 0 &&
           (has_events(survey->lender) || (goro_shared_has(GORO_LANE_EVENTS) && !survey->any_switching));
}

static bool set_dormant(bool dormant) {
    goro_scheduler_lock();
    // Counting the idle Ps would miss one that go_maxprocs has taken away, and that still runs.
    GORO_EACH_PROCESSOR(p) {
        int state = load_relaxed(&p->state);
        dormant &= state == GORO_PROCESSOR_IDLE || state == GORO_PROCESSOR_UNUSED;
    }
    scheduler->monitor_dormant = dormant;
    goro_scheduler_unlock();
    return dormant;
}

static void lie_dormant(struct survey *survey) {
    goro_suspect_deadlock();
    size_t served = survey->polled_count;
    GORO_EACH_PROCESSOR(p) {
        if (!p->sighting.watched)
            watch(survey, p);
        int64_t earliest = load_relaxed(&p->timers.earliest);
        if (may_oversleep(p) && earliest < GORO_NEVER - GORO_OVERSLEEP)
            look_again_by(survey, earliest + GORO_OVERSLEEP);
    }
    if (survey->polled_count && survey->deadline - survey->now > GORO_TIME_SLICE)
        goro_remind_monitor_at(survey->deadline);
    goro_bell_poll(&goro_bells.monitor, survey->deadline, survey->polled, survey->polled_count);
    goro_remind_monitor_at(GORO_NEVER);
    for (size_t i = served; i < survey->polled_count; i++)
        survey->owes_sweep |= survey->polled[i].revents != 0;
    if (survey->owes_sweep)
        survey->sweep_at = goro_clock() + GORO_STUCK;
    set_dormant(false);
}

void goro_monitor_run(struct goro_machine *m) {
    static struct survey survey;
    goro_thread_begin_exact_sleeps();
    survey.monitor = m;
    for (int64_t interval = GORO_STUCK; !load_relaxed(&stop);) {
        goro_outside.now = survey.now = goro_clock();
        survey.deadline = GORO_NEVER;
        survey.active = survey.any_switching = false;
        survey.lender = NULL;
        survey.polled_count = 0;
        goro_signals_update_mask();
        goro_signals_deliver(m);
        goro_watch_cpus(m, survey.now);
        if (survey.now >= survey.sweep_at)
            sweep(&survey);
        GORO_EACH_PROCESSOR(p) {
            look_at(&survey, p);
        }
        if (should_borrow(&survey))
            borrow(&survey, survey.lender);
        if (unlikely(load_relaxed(&scheduler->exiting))) {
            goro_scheduler_lock();
            goro_release_preempted();
            goro_scheduler_unlock();
        }

        interval =
            survey.now <= survey.alert_until ? GORO_ALERT_INTERVAL : goro_min(2 * interval, 2 * GORO_STUCK);
        if (!survey.active && !survey.owes_sweep && set_dormant(true)) {
            lie_dormant(&survey);
            interval = GORO_STUCK / 2;
        } else {
            look_again_by(&survey, goro_clock() + interval);
            goro_bell_poll(&goro_bells.monitor, survey.deadline, survey.polled, survey.polled_count);
        }
    }
    goro_signals_block_all();
    store_relaxed(&stop, false);
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    store_relaxed(&stop, false);
}
