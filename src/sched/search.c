// Stealing. Goroutines that talk to each other run fastest on one P, so a thief takes only work that has
// waited: half of a ring that has been occupied for the thief's patience, or the run-next slot of a P that
// has stopped switching. It learns its patience from how its steals turn out, and how long to spin from how
// soon work came back. A P that spends its time fighting another for the same channels gives its goroutines
// up.
#include "base/random.h"
#include "sched/global_queue.h"
#include "sched/hooks.h"
#include "sched/idle.h"
#include "sched/poller.h"
#include "sched/processor.h"
#include "sched/run_queue.h"
#include "sched/schedule.h"
#include "sched/solo.h"
#include "sched/timer.h"

#define MIN_PATIENCE (3 * GORO_MICROSECOND)
#define MAX_PATIENCE (8 * GORO_MILLISECOND)

// A victim that is switching serves its queue anyway. One that is not gets less time, and least if it is not
// even calling the runtime.
#define MAX_PATIENCE_WHEN_STUCK (4 * GORO_MILLISECOND)
#define MAX_PATIENCE_WHEN_COMPUTING (20 * GORO_MICROSECOND)

#define REVIEW_INTERVAL (50 * GORO_MICROSECOND)
#define SURRENDER_WAIT (100 * GORO_MICROSECOND)

// A steal that gives less work than this did not pay for moving the goroutines.
#define WORTHWHILE_WORK (10 * GORO_MICROSECOND)

// Each look costs a victim that is calling the runtime some cache misses, so those get fewer.
#define LOOK_INTERVAL GORO_MICROSECOND
#define GENTLE_LOOK_INTERVAL (6 * GORO_MICROSECOND)

#define SHORT_SPIN (50 * GORO_MICROSECOND)
#define LONG_SPIN (400 * GORO_MICROSECOND)

// A P that has not switched for this long leaves its timers and descriptors to thieves.
#define NEGLECT (50 * GORO_MICROSECOND)

enum { MAX_SURRENDERED = 32 };

struct hunt {
    int64_t start, now;
    bool disturbed; // The last look caught a victim in the runtime.
    bool ripening;  // Some work will soon have waited long enough.
};

static bool steal(struct goro_machine *m, struct goro_processor *victim, bool stuck, bool computing,
                  int64_t now) {
    struct goro_processor *p = m->processor;
    struct goro_goroutine *taken[GORO_RUN_QUEUE_SIZE / 2];
    size_t count = goro_run_queue_take_half(m, &victim->queue, stuck, taken);
    store_relaxed(&victim->seen.work_since, 0);
    if (count == 0)
        return false;
    goro_run_queue_append(m, taken, count);
    add_relaxed(&p->steals, 1);
    if (unlikely(goro_observing(GORO_OBSERVE_TRACE)))
        goro_hook_steal(m, victim, count);
    p->search.stole_at = now;
    p->search.victim_was_computing = computing;
    p->search.lost_at_steal = m->bias->time_lost;
    store_relaxed(&victim->seen.robbed_at, computing ? 0 : now);
    return true;
}

static bool serve_neglected(struct goro_machine *m, struct goro_processor *victim, int64_t now) {
    goro_timers_run(m, victim, now, GORO_TIMER_BATCH);
    if (goro_poller_has_waiters(&victim->poller))
        goro_poller_run(m, &victim->poller);
    return !goro_run_queue_empty(&m->processor->queue);
}

static bool look_at(struct goro_machine *m, struct goro_processor *victim, struct hunt *hunt) {
    struct goro_processor *p = m->processor;
    int64_t now = hunt->now;
    uint64_t switches = load_relaxed(&victim->switches), seen = load_relaxed(&victim->seen.switches);
    if (switches != seen) {
        store_relaxed(&victim->seen.switches, switches);
        store_relaxed(&victim->seen.switched_at, now);
        p->search.saw_activity |= switches - seen > 2;
    }
    int64_t unswitched = now - load_relaxed(&victim->seen.switched_at);
    int64_t work_since = load_relaxed(&victim->seen.work_since);
    if (goro_run_queue_empty(&victim->queue)) {
        if (work_since)
            store_relaxed(&victim->seen.work_since, 0);
        return unswitched > NEGLECT && !victim->search.idle_since && serve_neglected(m, victim, now);
    }

    p->search.saw_activity = true;
    if (!work_since)
        store_relaxed(&victim->seen.work_since, work_since = now);
    struct goro_machine *holder = load_relaxed(&victim->machine);
    if (holder && load_relaxed(&holder->in_runtime)) {
        store_relaxed(&victim->seen.called_at, now);
        hunt->disturbed = true;
    }
    int64_t waited = now - goro_max(work_since, p->search.idle_since),
            patience = goro_max(p->search.patience, MIN_PATIENCE);
    int64_t stuck_for = goro_min(waited, unswitched);
    // One look can miss its calls, so only the looks of this hunt count.
    int64_t computing_for =
        goro_min(stuck_for, now - goro_max(load_relaxed(&victim->seen.called_at), hunt->start));
    bool computing = computing_for >= goro_min(patience, MAX_PATIENCE_WHEN_COMPUTING);
    bool stuck = computing || stuck_for >= goro_min(patience, MAX_PATIENCE_WHEN_STUCK);
    if (stuck || (waited >= patience && goro_ring_length(&victim->queue)))
        return steal(m, victim, stuck, computing_for >= MIN_PATIENCE, now);
    hunt->ripening |= patience <= MAX_PATIENCE_WHEN_COMPUTING ||
                      (stuck_for > 0 && load_relaxed(&victim->seen.called_at) < hunt->start);
    return false;
}

static bool look_around(struct goro_machine *m, struct hunt *hunt) {
    struct goro_tour tour = goro_tour_begin(&m->random, load_acquire(&goro_scheduler.processors_used));
    for (uint32_t index; goro_tour_next(&tour, &index);) {
        struct goro_processor *victim = &goro_processors[index];
        int state = load_relaxed(&victim->state);
        if (victim != m->processor && (state == GORO_PROCESSOR_RUNNING || state == GORO_PROCESSOR_WANTING) &&
            look_at(m, victim, hunt))
            return true;
    }
    return false;
}

static void grow_patient(struct goro_processor *p) {
    p->search.patience = goro_min(4 * goro_max(p->search.patience, MIN_PATIENCE), MAX_PATIENCE);
    if (p->search.patience > SHORT_SPIN)
        p->search.spin = 0;
}

static bool is_mostly_lost(int64_t lost, int64_t elapsed) {
    return 2 * lost > elapsed;
}

// The P has run dry. A steal paid if both the thief and the victim stayed busy with real work.
static void judge_last_steal(struct goro_machine *m, struct goro_processor *p) {
    if (p->now - load_relaxed(&p->seen.robbed_at) < WORTHWHILE_WORK) {
        store_relaxed(&p->seen.robbed_at, 0);
        grow_patient(p);
    } else if (p->search.stole_at) {
        int64_t worked = p->now - p->search.stole_at;
        if (worked < WORTHWHILE_WORK ? p->search.victim_was_computing
                                     : !is_mostly_lost(m->bias->time_lost - p->search.lost_at_steal, worked))
            p->search.patience /= 2;
        else
            grow_patient(p);
    }
    p->search.stole_at = 0;
}

// A busy P takes the goroutines among its chores. If none does, this one takes them back.
static bool surrender(struct goro_machine *m, struct goro_processor *p) {
    static struct goro_spin one_at_a_time;
    if (goro_global_work() || goro_ring_length(&p->queue) > MAX_SURRENDERED ||
        goro_poller_has_waiters(&p->poller) || !goro_spin_try_lock(&one_at_a_time, GORO_RANK_OBJECT))
        return false;
    goro_run_queue_drain(m, &p->queue);
    while (goro_global_length(&goro_global_queue) && goro_bias_pause(m->bias) - p->now < SURRENDER_WAIT)
        goro_pause(6);
    goro_spin_unlock(&one_at_a_time);
    if (goro_global_length(&goro_global_queue))
        goro_notify_global_work();
    grow_patient(p);
    p->search.stole_at = 0;
    return true;
}

void goro_review_sharing(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    int64_t elapsed = p->now - p->search.reviewed_at, lost = m->bias->time_lost - p->search.lost_at_review;
    if (elapsed < REVIEW_INTERVAL)
        return;
    int64_t switches = (int64_t)(load_relaxed(&p->switches) - p->search.switches_at_review);
    p->search.reviewed_at = p->now;
    p->search.lost_at_review = m->bias->time_lost;
    p->search.switches_at_review = load_relaxed(&p->switches);
    if (!is_mostly_lost(lost, elapsed) || !surrender(m, p))
        goro_review_solo(m, elapsed, switches, lost);
}

void goro_search_succeeded(struct goro_processor *p) {
    int64_t idle = p->now - p->search.idle_since;
    bool relieved_stuck = p->search.stole_at && p->search.victim_was_computing;
    if (p->search.spin)
        goro_record_spin(&p->search.spins, idle < p->search.spin);
    if (goro_settings.cpus == 1 || !goro_may_spin(&p->search.spins))
        p->search.spin = 0;
    else if (idle < SHORT_SPIN)
        p->search.spin = SHORT_SPIN;
    else
        p->search.spin = relieved_stuck && idle < LONG_SPIN ? LONG_SPIN : 0;
    p->search.idle_since = 0;
}

static bool has_own_work(struct goro_processor *p, int64_t now) {
    return goro_global_work() || load_relaxed(&p->next_timer) <= now ||
           load_relaxed(&goro_scheduler.preempted_count) || goro_processor_is_surplus(p);
}

bool goro_search(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    if (!p->search.idle_since || p->search.stole_at)
        judge_last_steal(m, p);
    if (!p->search.idle_since)
        p->search.idle_since = p->now;
    p->search.saw_activity = false;
    if (!goro_spinning_begin(p))
        return false;

    int64_t start = p->now, spin_end = p->search.idle_since + p->search.spin;
    for (struct hunt hunt = {.start = start, .now = start};; hunt.ripening = hunt.disturbed = false) {
        bool found = look_around(m, &hunt);
        p->now = hunt.now;
        if (found)
            return true;
        int64_t patience = goro_min(goro_max(p->search.patience, MIN_PATIENCE), MAX_PATIENCE_WHEN_COMPUTING);
        if (hunt.now >= spin_end && !(hunt.ripening && hunt.now - start <= patience + LOOK_INTERVAL))
            return false;
        if (goro_poller_has_waiters(&p->poller))
            goro_poller_run(m, &p->poller);
        if (!goro_run_queue_empty(&p->queue))
            return true;
        int64_t next_look = hunt.now + (hunt.disturbed ? GENTLE_LOOK_INTERVAL : LOOK_INTERVAL);
        do {
            hunt.now = goro_bias_pause(m->bias);
            if (has_own_work(p, hunt.now))
                return true;
        } while (hunt.now < next_look);
    }
}
