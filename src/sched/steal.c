// Goroutines that talk to each other run fastest on one P, and a steal moves their data between cores. So a
// thief goes by what it sees of the victim's work between two looks:
//
// - Work that waits behind slow turns is taken within microseconds, since the victim will not get to it soon.
// - Work behind brisk turns would soon run where it is, but may be independent. So it is taken too, and the
//   steal is judged when the thief next runs dry. If it did not pay, the victim has a respite, in which its
//   brisk work is left alone. The respite is a multiple of the time wasted, and doubles while steals keep
//   failing.
#include "sched/steal.h"

#include "base/random.h"
#include "core/hooks.h"
#include "dispatch/idle.h"
#include "dispatch/share.h"
#include "events/poller.h"
#include "events/timer.h"

// One look at every other P.
struct look {
    int64_t now;
    int64_t again_at;  // When some work will have waited long enough to be taken, or GORO_NEVER.
    bool saw_activity; // Some P has work, or is switching.
};

static bool steal(struct goro_machine *m, struct goro_processor *victim, bool or_next, int64_t now) {
    struct goro_search *search = &m->processor->search;
    struct goro_goroutine *taken[GORO_MOST_STOLEN];
    enum goro_lane lane;
    size_t count = goro_run_queue_take_half(m, &victim->queue, or_next, taken, &lane);
    store_relaxed(&victim->seen.work_since, 0);
    if (count == 0)
        return false;
    goro_run_queue_append(m, lane, taken, count);
    add_relaxed(&search->steals, 1);
    if (unlikely(goro_observing(GORO_OBSERVE_TRACE)))
        goro_hook_steal(m, victim, count);
    search->victim = victim;
    search->stole_at = now;
    search->lost_before = m->bias->time_lost;
    return true;
}

// A P in a long turn leaves its timers and descriptors to whoever is idle.
static bool serve_events(struct goro_machine *m, struct goro_processor *victim, int64_t now) {
    goro_timers_run(m, victim, now);
    if (goro_poller_has_waiters(&victim->poller))
        goro_poller_run(m, &victim->poller);
    return !goro_run_queue_empty(&m->processor->queue);
}

static bool look_at(struct goro_machine *m, struct goro_processor *victim, struct look *look) {
    struct goro_victim *seen = &victim->seen;
    int64_t now = look->now, work_since = load_relaxed(&seen->work_since);
    uint64_t switches = load_relaxed(&victim->switches), turns = switches - load_relaxed(&seen->switches);
    bool empty = goro_run_queue_empty(&victim->queue);
    look->saw_activity |= !empty || turns > 2; // One event can cause a switch or two.
    if ((empty || !work_since) && (turns || !empty || work_since)) {
        store_relaxed(&seen->switches, switches);
        store_relaxed(&seen->work_since, work_since = empty ? 0 : now);
        turns = 0;
    }
    if (empty)
        return now - load_relaxed(&victim->events_served_at) > GORO_LONG_TURN && !victim->search.idle_since &&
               serve_events(m, victim, now);

    int64_t waited = now - work_since;
    bool slow = waited >= (int64_t)turns * GORO_BRISK_TURN;
    bool in_respite = now < load_relaxed(&seen->respite_end);
    int64_t due = in_respite ? goro_max(work_since + GORO_STEAL_COST, load_relaxed(&seen->shielded_until))
                             : work_since + GORO_GLANCE;
    // While the victim switches, its run-next slot holds a different goroutine at each look.
    bool takeable = (slow || !in_respite) && (turns == 0 || load_relaxed(&victim->queue.occupied));
    if (takeable && now >= due)
        return steal(m, victim, turns == 0, now);
    if (takeable) {
        look->again_at = goro_min(look->again_at, turns || waited ? due : now + GORO_GLANCE);
    } else {
        store_relaxed(&seen->switches, switches);
        store_relaxed(&seen->work_since, now);
    }
    return false;
}

static bool look_around(struct goro_machine *m, struct look *look) {
    struct goro_tour tour = goro_tour_begin(&m->random, load_acquire(&goro_scheduler.processors_used));
    for (uint32_t index; goro_tour_next(&tour, &index);) {
        struct goro_processor *victim = &goro_processors[index];
        int state = load_relaxed(&victim->state);
        if (victim != m->processor && (state == GORO_PROCESSOR_RUNNING || state == GORO_PROCESSOR_WANTING) &&
            look_at(m, victim, look))
            return true;
    }
    return false;
}

// The thief has run dry.
static void judge_steal(struct goro_machine *m, struct goro_processor *p) {
    struct goro_victim *seen = &p->search.victim->seen;
    p->search.victim = NULL;
    // While one P waits for a lock the other has it to itself, so each wait stands for more time than its
    // own.
    int64_t busy = p->now - p->search.stole_at, lost = m->bias->time_lost - p->search.lost_before;
    if (busy - GORO_WASTE_RATIO * lost >= GORO_STEAL_COST) {
        store_relaxed(&seen->respite, 0);
        return;
    }
    int64_t respite = load_relaxed(&seen->respite), respite_end = load_relaxed(&seen->respite_end);
    // A slow turn may keep waking a rival for its mutex, who would be stolen again as soon as it had parked.
    if (p->search.stole_at < respite_end)
        store_relaxed(&seen->shielded_until, p->now + GORO_SPIN);
    else
        respite *= 2;
    respite =
        goro_min(goro_max(respite, GORO_WASTE_RATIO * goro_max(busy, GORO_STEAL_COST)), GORO_TIME_SLICE);
    store_relaxed(&seen->respite, respite);
    store_relaxed(&seen->respite_end, p->now + respite);
}

// Spinning pays while work keeps coming back within a spin. If spins keep failing, the thread that would
// bring the work may be waiting for this CPU.
void goro_search_succeeded(struct goro_processor *p) {
    struct goro_search *search = &p->search;
    bool soon = p->now - search->idle_since < GORO_SPIN;
    if (search->may_spin)
        goro_record_spin(&search->spins, soon);
    search->may_spin = goro_settings.cpus > 1 && goro_may_spin(&search->spins) && soon;
    search->idle_since = 0;
}

static bool has_own_work(struct goro_processor *p, int64_t now) {
    return goro_processor_is_awaited(p) || load_relaxed(&p->timers.earliest) <= now;
}

// True if there may now be something to run.
static bool search(struct goro_machine *m, struct look *look) {
    struct goro_processor *p = m->processor;
    int64_t spin_end = p->search.may_spin ? p->search.idle_since + GORO_SPIN : 0;
    // Work that keeps coming and going must not keep a P from sleeping.
    int64_t latest_end = goro_max(spin_end, look->now + GORO_STEAL_COST + GORO_GLANCE);
    for (;;) {
        look->again_at = GORO_NEVER;
        if (look_around(m, look))
            return true;
        if (look->now >= spin_end && look->again_at > latest_end)
            return false;
        if (goro_poller_has_waiters(&p->poller))
            goro_poller_run(m, &p->poller);
        // Each look costs every victim a cache miss.
        for (int64_t next = look->now + GORO_GLANCE; look->now < next;)
            if (has_own_work(p, look->now = goro_bias_pause(m->bias)))
                return true;
    }
}

void goro_steal_or_sleep(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    if (p->search.victim)
        judge_steal(m, p);
    if (!p->search.idle_since)
        p->search.idle_since = p->now;
    struct look look = {.now = p->now};
    if (!goro_spinning_begin(p) || !search(m, &look))
        goro_processor_sleep(m, look.saw_activity);
}
