// After every GORO_SPAWNS_PER_CHECK spawns into a long backlog, the spawner pauses once for each GORO_BACKLOG
// goroutines that wait. One pause clears a backlog of short goroutines, and starts at least one long one. So
// the backlog stays under about the product of the two numbers, unless an endless tree holds it back.
//
// Waiting until the backlog is short would bound it lower. But the children may be waiting for something that
// the spawner does only after its loop, and each pause here ends whatever they do.
#include "sched/backlog.h"

#include "dispatch/preempt.h"
#include "dispatch/share.h"
#include "sched/run.h"

static struct goro_scheduler *const scheduler = &goro_scheduler;

// With no thread to run the children, a pause would only waste time. A spawner with a P keeps its thread
// while it pauses, so they need one more; for any other, they do only if a P already lacks one.
static bool begin_pause(struct goro_machine *m) {
    goro_scheduler_lock();
    bool needs_thread = m->processor || !goro_list_empty(&scheduler->wanting_processors);
    bool pauses = (!needs_thread || goro_can_get_thread()) && !load_relaxed(&scheduler->lacks_helpers) &&
                  !load_relaxed(&scheduler->exiting);
    add_relaxed(&scheduler->spawner_pauses, pauses);
    goro_scheduler_unlock();
    return pauses;
}

// `go` never moves a goroutine, so it is preempted. The children get up to a slice, which pays for the change
// of thread.
static void give_processor_to_children(struct goro_machine *m, struct goro_processor *p) {
    goro_round_end(p, goro_clock());
    goro_put_behind(p, GORO_LANE_PREEMPTED, m->current->spawns_nested ? GORO_LANE_NESTED : GORO_LANE_FRESH,
                    GORO_TIME_SLICE);
    goro_end_turn(p, m, load_relaxed(&p->switches), GORO_ATTEND_STOP);
    goro_preempt_self(m);
}

// Until a P has taken some of them, or for a slice.
static void sleep_for_children(void) {
    _Atomic(int64_t) *departures = &goro_shared_queue.lists[GORO_LANE_FRESH].departures;
    int64_t before = load_relaxed(departures), end = goro_clock() + GORO_TIME_SLICE;
    struct goro_bell silent = {0};
    do
        goro_bell_wait(&silent, goro_clock() + GORO_STUCK / 4);
    while (load_relaxed(departures) == before && goro_clock() < end);
}

void goro_slow_spawner(struct goro_machine *m) {
    if (++goro_current_frame()->spawns % GORO_SPAWNS_PER_CHECK)
        return;
    for (size_t pauses = 0; pauses < goro_backlog(m) / GORO_BACKLOG && begin_pause(m); pauses++) {
        if (m->processor)
            give_processor_to_children(m, m->processor);
        else
            sleep_for_children();
    }
}
