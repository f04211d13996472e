// Thousands of goroutines that do little but pass values can run slower on several Ps than on one, since
// every hand-off crosses cores. What that costs depends on the machine, so a P that is hindered begins a
// trial.
//
// One P leads it, and the others rest if they are both hindered and switching briskly. So Ps with independent
// or longer work keep it. A resting P has given up its goroutines, and wakes for its timers and descriptors.
// It is not idle, so nobody wakes it for new work; but only the leader's chores renew the rest, so whatever
// the leader goes on to do, the others are back within about a window.
#include "sched/solo.h"

#include "sched/idle.h"
#include "sched/machine.h"
#include "sched/poller.h"
#include "sched/processor.h"
#include "sched/run_queue.h"
#include "sched/trial.h"

#define BRISK_TURN (2 * GORO_MICROSECOND) // On average.

// The share of its time that a P loses is averaged over about this many reviews. The threshold is low because
// the estimate misses the goroutines' own data.
#define SMOOTHING 8
#define HINDERED (1.0 / 16)

static struct {
    GORO_OWN_LINE struct goro_trial trial;
    _Atomic(struct goro_processor *) leader;
    _Atomic(bool) leader_is_hindered;
    struct goro_spin lock; // Guards all writes.
} solo;

static bool is_hindered(struct goro_processor *p) {
    return p->search.hindrance > HINDERED;
}

static bool may_rest(struct goro_processor *p) {
    struct goro_processor *leader = load_relaxed(&solo.leader);
    return p->now < load_relaxed(&solo.trial.rest_until) && leader && leader != p &&
           load_relaxed(&leader->state) == GORO_PROCESSOR_RUNNING && p->now < load_relaxed(&p->next_timer) &&
           !load_relaxed(&goro_scheduler.preempted_count) && !goro_processor_is_surplus(p);
}

static void rest(struct goro_machine *m, struct goro_processor *p) {
    if (p->search.spinning)
        goro_spinning_end(p);
    goro_run_queue_drain(m, &p->queue);
    goro_notify_global_work();
    store_relaxed(&p->resting, true);
    do {
        goro_bias_retire(m->bias);
        int64_t deadline = goro_min(load_relaxed(&solo.trial.rest_until), load_relaxed(&p->next_timer));
        struct pollfd watched[2] = {{.fd = goro_poller_descriptor(&p->poller), .events = POLLIN}};
        goro_machine_wait(m, deadline, watched, watched[0].fd >= 0);
        if (watched[0].revents)
            goro_poller_run(m, &p->poller);
        p->now = goro_clock();
    } while (goro_run_queue_empty(&p->queue) && may_rest(p));
    store_relaxed(&p->resting, false);
}

static bool may_step(struct goro_processor *p) {
    return p->now >= load_relaxed(&solo.trial.next_step) &&
           (goro_trial_is_under_way(&solo.trial, p->now) ? p == load_relaxed(&solo.leader) : is_hindered(p));
}

// Of two Ps that fight for a lock, one may do nearly all the waiting. That is the one to rest.
static bool may_take_the_lead(struct goro_processor *p, int64_t lost) {
    return lost && !is_hindered(p) && goro_trial_is_under_way(&solo.trial, p->now) &&
           !load_relaxed(&solo.trial.rest_until) && load_relaxed(&solo.leader_is_hindered);
}

void goro_review_solo(struct goro_machine *m, int64_t elapsed, int64_t switches, int64_t lost) {
    struct goro_processor *p = m->processor;
    p->search.hindrance +=
        ((double)goro_min(lost, elapsed) / (double)elapsed - p->search.hindrance) / SMOOTHING;
    if (switches * BRISK_TURN < elapsed)
        return;
    if (is_hindered(p) && may_rest(p)) {
        rest(m, p);
    } else if ((may_step(p) || may_take_the_lead(p, lost)) &&
               goro_spin_try_lock(&solo.lock, GORO_RANK_LAST)) {
        bool steps = may_step(p);
        if (steps || may_take_the_lead(p, lost)) {
            store_relaxed(&solo.leader, p);
            store_relaxed(&solo.leader_is_hindered, is_hindered(p));
        }
        if (steps)
            goro_trial_step(&solo.trial, p->now, goro_total_switches());
        goro_spin_unlock(&solo.lock);
    }
}
