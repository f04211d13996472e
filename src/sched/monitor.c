// The monitor watches for a P that stays on one goroutine while other work waits.
//
// If the thread is blocked, the monitor takes the P, with no signal. If it is computing past its slice, the
// monitor asks it to yield, then has the signal stop it, and if that cannot be done takes the P anyway. When
// a timer or a descriptor has woken a goroutine and every P is computing, it borrows one at once, and the
// lender has it back within microseconds. It also serves the timers and descriptors of Ps that cannot.
//
// It never calls malloc, stdio or pthread_create: a preempted thread may hold their locks. When nothing runs,
// it sleeps until a P wakes.
#include "sched/monitor.h"

#include "sched/caretaker.h"
#include "sched/global_queue.h"
#include "sched/hooks.h"
#include "sched/idle.h"
#include "sched/poller.h"
#include "sched/preempt.h"
#include "sched/processor.h"
#include "sched/ready.h"
#include "sched/timer.h"

#define MIN_INTERVAL (20 * GORO_MICROSECOND)
#define MAX_INTERVAL (2 * GORO_MILLISECOND)

// One hand-off foretells more, so the monitor stays alert for this long.
#define ALERTNESS (500 * GORO_MICROSECOND)

// A P that has not switched for this long is stuck: it gets help with its timers, and may have to lend.
#define STUCK GORO_MILLISECOND

// How long each way of stopping a goroutine is given to work.
#define YIELD_GRACE (200 * GORO_MICROSECOND)
#define SIGNAL_GRACE (2 * GORO_TIME_SLICE)

// A loan that went to a long computation only added a thread, so none follows for a while.
#define BAD_LOAN_PAUSE (5 * GORO_TIME_SLICE)
enum { MAX_PREEMPTED_FOR_LOANS = 256 };

// The caretaker may be waiting for a lock that a preempted thread holds.
#define THREAD_PATIENCE GORO_MILLISECOND

static struct goro_scheduler *const scheduler = &goro_scheduler;
static struct goro_bell bell;
static _Atomic(bool) stop;

// What one look at all the Ps found.
struct round {
    struct goro_machine *monitor;
    int64_t now, deadline, alert_until;
    bool active;        // Something ran, or waits to.
    bool any_switching; // Some P will soon reach the global queues.
    struct goro_processor *lender;
    size_t watched_count;
    struct pollfd watched[GORO_MAX_PROCESSORS + 2];
};

void goro_monitor_wake(void) {
    goro_bell_ring(&bell);
}

void goro_monitor_stop(void) {
    store_relaxed(&stop, true);
    goro_monitor_wake();
}

static void look_again_by(struct round *round, int64_t time) {
    round->deadline = goro_min(round->deadline, time);
}

static bool holds_resumed_thread(struct goro_processor *p) {
    return p->watch.switches == load_relaxed(&p->resumed_switch);
}

// Takes the scheduler's lock if `p` is still with the goroutine that was seen on it, and returns its M.
static struct goro_machine *lock_holder(struct goro_processor *p) {
    goro_scheduler_lock();
    if (load_relaxed(&p->state) == GORO_PROCESSOR_RUNNING && load_relaxed(&p->switches) == p->watch.switches)
        return load_relaxed(&p->machine);
    goro_scheduler_unlock();
    return NULL;
}

static int64_t slice_end(struct goro_processor *p, struct goro_machine *holder) {
    return holds_resumed_thread(p) ? holder->slice_end : p->watch.since + GORO_TIME_SLICE;
}

// A CPU clock that stands still is not proof: the thread may only be waiting for a CPU.
static bool is_blocked(struct goro_processor *p, struct goro_machine *holder, int64_t now) {
    int64_t cpu_time = goro_clock_read(holder->thread.cpu_clock);
    bool first = !p->watch.sampled_at, ran = 2 * (cpu_time - p->watch.cpu_time) > now - p->watch.sampled_at;
    p->watch.cpu_time = cpu_time;
    if (first)
        p->watch.first_cpu_time = cpu_time;
    p->watch.sampled_at = now;
    if (first || ran)
        p->watch.ran_at = now;
    if (ran && !first)
        return false;
    enum goro_thread_state state = goro_thread_state(holder->thread.id);
    if (state == GORO_THREAD_UNKNOWN)
        return now - p->watch.ran_at > 10 * MIN_INTERVAL;
    return state == GORO_THREAD_ASLEEP || (state == GORO_THREAD_ON_DISK && !first);
}

static void take(struct round *round, struct goro_processor *p, bool blocked) {
    struct goro_machine *holder = lock_holder(p);
    if (!holder)
        return;
    if (goro_processor_take(holder)) {
        add_relaxed(blocked ? &scheduler->handoffs : &scheduler->preemptions, 1);
        goro_trace_loss(blocked ? GORO_EVENT_HANDOFF : GORO_EVENT_PREEMPT, holder, p);
        holder->blocked = blocked;
        goro_stop_when_computing(holder);
        if (blocked && goro_processor_is_awaited(p))
            round->alert_until = round->now + ALERTNESS;
        // A preempted thread may hold the lock that this one is blocked on.
        goro_processor_hand_on(round->monitor, p, blocked || goro_is_preempted_turn(p));
    } else if (blocked && round->now - p->watch.ran_at > GORO_TIME_SLICE) {
        goro_thaw_preempted(); // Blocked inside the runtime, as in a sanitizer's allocator.
    }
    goro_scheduler_unlock();
}

static void press(struct round *round, struct goro_processor *p, struct goro_machine *holder) {
    if (!p->watch.asked_at) {
        p->watch.asked_at = round->now;
        atomic_fetch_or(&holder->attention, GORO_ATTEND_YIELD);
    }
    int64_t asked = round->now - p->watch.asked_at;
    if (asked < YIELD_GRACE) {
        look_again_by(round, p->watch.asked_at + YIELD_GRACE);
        return;
    }
    if (!lock_holder(p))
        return;
    atomic_fetch_or(&holder->attention, GORO_ATTEND_STOP);
    bool signalled = !load_relaxed(&scheduler->exiting) && goro_stop_soon(holder);
    goro_scheduler_unlock();
    if (!signalled || asked > SIGNAL_GRACE)
        take(round, p, false);
}

static void judge(struct round *round, struct goro_processor *p) {
    bool awaited = goro_processor_is_awaited(p);
    // With nothing waiting, a blocked thread's P is still taken in the end, so that the monitor can sleep.
    if (!awaited && round->now - p->watch.since < GORO_TIME_SLICE)
        return;
    struct goro_machine *holder = lock_holder(p);
    if (!holder)
        return;
    int64_t end = slice_end(p, holder);
    goro_scheduler_unlock();

    if (is_blocked(p, holder, round->now)) {
        take(round, p, true);
        return;
    }
    if (!awaited)
        return;
    // A goroutine whose thread has only waited for a CPU would be sent to the back of the queue for nothing.
    bool has_run = holds_resumed_thread(p) || p->watch.cpu_time - p->watch.first_cpu_time >= YIELD_GRACE;
    if ((round->now >= end && has_run) || goro_processor_is_surplus(p))
        press(round, p, holder);
    else if (round->now < end)
        look_again_by(round, end);

    bool computing = !load_relaxed(&holder->in_runtime) && round->now - p->watch.since >= STUCK;
    if (computing && load_relaxed(&p->chores.lent_until))
        p->no_loans_until = round->now + BAD_LOAN_PAUSE;
}

static void borrow(struct round *round, struct goro_processor *p) {
    struct goro_machine *holder = lock_holder(p);
    if (!holder)
        return;
    int64_t end = slice_end(p, holder);
    if (round->now > end + SIGNAL_GRACE) { // Loans must not keep renewing a slice that nothing else can end.
        goro_scheduler_unlock();
        take(round, p, false);
        return;
    }
    atomic_fetch_or(&holder->attention, GORO_ATTEND_YIELD);
    if (goro_processor_take(holder)) {
        goro_stop_soon(holder);
        goro_trace_loss(GORO_EVENT_PREEMPT, holder, p);
        goro_preempted_add(holder, end);
        store_relaxed(&p->chores.lent_until, round->now + GORO_LOAN);
        goro_processor_find_thread(p);
    }
    goro_scheduler_unlock();
    round->alert_until = round->now;
}

// No thread has come for `p`. Its work must not wait for one.
static void relieve(struct round *round, struct goro_processor *p) {
    goro_scheduler_lock();
    if (load_relaxed(&p->state) == GORO_PROCESSOR_WANTING && round->now - p->wanting_since > THREAD_PATIENCE)
        goro_processor_do_without_thread(round->monitor, p);
    goro_scheduler_unlock();
    look_again_by(round, round->now + THREAD_PATIENCE);
}

void goro_serve_processor(struct goro_machine *m, struct goro_processor *p) {
    goro_timers_run(m, p, goro_now(), GORO_TIMER_BATCH);
    if (goro_poller_descriptor(&p->poller) >= 0)
        goro_poller_run(m, &p->poller);
}

static void serve(struct round *round, struct goro_processor *p) {
    goro_serve_processor(round->monitor, p);
    int descriptor = goro_poller_descriptor(&p->poller);
    if (descriptor >= 0)
        round->watched[round->watched_count++] = (struct pollfd){.fd = descriptor, .events = POLLIN};
}

static void look_at(struct round *round, struct goro_processor *p) {
    goro_ring_threads(p);
    uint64_t switches = load_relaxed(&p->switches);
    bool switched = switches != p->watch.switches;
    int state = load_relaxed(&p->state);
    bool resting = load_relaxed(&p->resting); // It serves itself, and holds no goroutine.
    if (switched || resting || state != GORO_PROCESSOR_RUNNING)
        p->watch = (__typeof__(p->watch)){.switches = switches, .since = round->now};
    round->active |= switched || state == GORO_PROCESSOR_RUNNING || state == GORO_PROCESSOR_WANTING;
    if (resting)
        return;
    if (unlikely(goro_observing(GORO_OBSERVE_REPLAY)) &&
        goro_hook_spare(p, state, round->now, &round->deadline))
        return;

    bool stuck =
        state == GORO_PROCESSOR_RUNNING && (round->now - p->watch.since >= STUCK || holds_resumed_thread(p));
    if (stuck || !load_relaxed(&p->machine)) {
        serve(round, p);
        look_again_by(round, goro_real_time(load_relaxed(&p->next_timer)));
    }
    if (state == GORO_PROCESSOR_WANTING)
        relieve(round, p);
    if (state != GORO_PROCESSOR_RUNNING)
        return;
    struct goro_machine *holder = load_relaxed(&p->machine);
    if (!switched || holds_resumed_thread(p))
        judge(round, p);
    if (holder && round->now - load_relaxed(&p->chores.done_at) > STUCK)
        atomic_fetch_or(&holder->attention,
                        GORO_ATTEND_CHORES); // Its budget is from a faster phase.
    round->any_switching |= !stuck;
    if (stuck && round->now >= p->no_loans_until && !load_relaxed(&p->chores.lent_until) &&
        !goro_processor_is_surplus(p))
        round->lender = p;
}

static bool should_borrow(struct round *round) {
    return round->lender && !goro_observing(GORO_OBSERVE_REPLAY) && !round->any_switching &&
           goro_global_length(&goro_arrivals) && load_relaxed(&scheduler->idleness) == 0 &&
           load_relaxed(&scheduler->preempted_count) < MAX_PREEMPTED_FOR_LOANS;
}

static bool set_dormant(bool dormant) {
    goro_scheduler_lock();
    // Counting the idle Ps would miss one that go_maxprocs has taken away, and that still runs.
    GORO_EACH_PROCESSOR(p) {
        int state = load_relaxed(&p->state);
        dormant &= state == GORO_PROCESSOR_IDLE || state == GORO_PROCESSOR_RETIRED;
    }
    scheduler->monitor_dormant = dormant;
    goro_scheduler_unlock();
    return dormant;
}

void goro_monitor_run(struct goro_machine *m) {
    static struct round round;
    goro_thread_hurry();
    round.monitor = m;
    for (int64_t interval = MAX_INTERVAL / 2; !load_relaxed(&stop);) {
        int64_t was_alert_until = round.alert_until;
        goro_outside.now = round.now = goro_clock();
        round.deadline = GORO_NEVER;
        round.active = round.any_switching = false;
        round.lender = NULL;
        round.watched_count = 0;
        GORO_EACH_PROCESSOR(p) {
            look_at(&round, p);
        }
        if (should_borrow(&round))
            borrow(&round, round.lender);
        if (unlikely(load_relaxed(&scheduler->exiting))) {
            goro_scheduler_lock();
            goro_thaw_preempted();
            goro_scheduler_unlock();
        }

        bool alert = round.now <= round.alert_until || round.alert_until != was_alert_until;
        interval = alert ? MIN_INTERVAL : goro_min(2 * interval, MAX_INTERVAL);
        bool dormant = !round.active && set_dormant(true);
        if (dormant) {
            goro_caretaker_suspect_deadlock();
            interval = MAX_INTERVAL / 4;
        } else {
            look_again_by(&round, goro_clock() + interval);
        }
        goro_bell_poll(&bell, round.deadline, round.watched, round.watched_count);
        if (dormant)
            set_dormant(false);
    }
    store_relaxed(&stop, false);
    goro_bell_close(&bell);
}
