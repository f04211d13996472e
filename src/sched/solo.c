// Thousands of goroutines that do little but pass values can run slower on several Ps than on one, since
// every hand-off crosses cores. What that costs depends on the machine, so a P that is hindered leads a
// trial.
//
// Only a P that is switching briskly leads or rests, so goroutines that compute keep their Ps. A resting P
// has given up its goroutines, has no descriptor waits, and wakes for its timers. It counts as running, and
// nobody wakes it for new work; but only the leader's chores renew the rest, so whatever the leader goes on
// to do, the others are back within about a window.
#include "sched/solo.h"

#include "sched/idle.h"
#include "sched/machine.h"
#include "sched/poller.h"
#include "sched/processor.h"
#include "sched/run_queue.h"
#include "sched/trial.h"

#define BRISK_TURN (2 * GORO_MICROSECOND)

// A P is hindered if it loses this share of its time. The estimate misses the goroutines' own data.
enum { HINDERED_DIVISOR = 8 };

static struct {
    GORO_OWN_LINE struct goro_trial trial;
    _Atomic(struct goro_processor *) leader;
    struct goro_spin lock; // Guards writes to both.
} solo;

static bool may_rest(struct goro_processor *p) {
    return p->now < load_relaxed(&solo.trial.rest_until) && p != load_relaxed(&solo.leader) &&
           p->now < load_relaxed(&p->next_timer) && !goro_poller_has_waiters(&p->poller) &&
           !load_relaxed(&goro_scheduler.preempted_count) && !goro_processor_is_surplus(p);
}

static void rest(struct goro_machine *m, struct goro_processor *p) {
    if (p->search.spinning)
        goro_spinning_end(p);
    goro_run_queue_drain(m, &p->queue);
    goro_bias_retire(m->bias);
    do {
        int64_t deadline = goro_min(load_relaxed(&solo.trial.rest_until), load_relaxed(&p->next_timer));
        goro_machine_wait(m, deadline, NULL, 0);
        p->now = goro_clock();
    } while (may_rest(p));
}

static bool may_step(struct goro_processor *p, bool hindered) {
    return p->now >= load_relaxed(&solo.trial.next_step) &&
           (goro_trial_is_under_way(&solo.trial, p->now) ? p == load_relaxed(&solo.leader) : hindered);
}

void goro_review_solo(struct goro_machine *m, int64_t elapsed, int64_t switches, int64_t lost) {
    struct goro_processor *p = m->processor;
    if (switches * BRISK_TURN < elapsed)
        return;
    bool hindered = lost * HINDERED_DIVISOR > elapsed;
    if (may_rest(p)) {
        rest(m, p);
    } else if (may_step(p, hindered) && goro_spin_try_lock(&solo.lock, GORO_RANK_LAST)) {
        if (may_step(p, hindered)) {
            store_relaxed(&solo.leader, p);
            goro_trial_step(&solo.trial, p->now, goro_total_switches());
        }
        goro_spin_unlock(&solo.lock);
    }
}
