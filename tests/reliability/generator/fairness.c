// No runnable goroutine waits beyond its bound. A lane is first in, first out, so it is enough that the first
// goroutine of each lane waits for no more than three slices for each other lane.
//
// Waits are measured in the P's own time. Actors look at their P between steps, and what has passed since the
// last look counts only if the P stayed on one thread and began a new round, and then only up to a few
// rounds. So a machine that withholds the CPU makes a wait seem shorter, and never longer.
#include "program.h"

#include "dispatch/share.h"
#include "sched/enter.h"

#include <stdio.h>
#include <unistd.h>

#define LONGEST_WAIT (3 * GORO_TIME_SLICE * (GORO_LANES - 1))
#define LONGEST_STEP (4 * GORO_ROUND)

// Tells one wait at the front of a lane from the next.
struct front {
    uint64_t who, when; // `who` is 0 if the lane is empty.
};

struct lane_record {
    struct front front;
    int64_t waited, longest_interval;
};

// Each belongs to the holder of its P.
static struct processor_record {
    struct goro_machine *machine;
    uint64_t rounds;
    int64_t looked_at;
    struct lane_record own[GORO_QUEUE_LANES], shared[GORO_LANES];
} records[GORO_MAX_PROCESSORS];

// Under the run queue's lock.
static struct front own_front(struct goro_processor *p, enum goro_lane lane) {
    if (!goro_lane_length(&p->queue, lane))
        return (struct front){0};
    struct goro_goroutine *g = *goro_deque_slot(&p->queue.lanes[lane], 0);
    return (struct front){load_relaxed(&g->id),
                          (uint64_t)__atomic_load_n(&g->waiting_since, __ATOMIC_RELAXED)};
}

// Every P must serve what belongs to none.
static struct front shared_front(struct goro_processor *p, enum goro_lane lane) {
    if (lane == GORO_LANE_PREEMPTED)
        return (struct front){(uintptr_t)goro_list_first(&goro_scheduler.preempted_machines),
                              load_relaxed(&p->resumed_switch)};
    return (struct front){goro_shared_has(lane),
                          (uint64_t)load_relaxed(&goro_shared_queue.lists[lane].departures)};
}

// Beside a tree of spawns, goroutines start out of the tree's order only at intervals.
static int64_t widening_interval(struct goro_processor *p, enum goro_lane lane) {
    return lane == GORO_LANE_FRESH    ? p->share.fresh.interval
           : lane == GORO_LANE_NESTED ? p->share.nested.interval
                                      : 0;
}

static int64_t own_time_since_last_look(struct goro_machine *m, struct processor_record *record) {
    struct goro_processor *p = m->processor;
    uint64_t rounds = load_relaxed(&p->share.rounds);
    if (record->machine == m && record->rounds == rounds)
        return 0;
    bool counts = record->machine == m && !load_relaxed(&p->loan.since);
    int64_t elapsed = p->now - record->looked_at;
    record->machine = m;
    record->rounds = rounds;
    record->looked_at = p->now;
    return counts ? goro_min(elapsed, LONGEST_STEP) : 0;
}

static bool is_overdue(struct lane_record *seen, struct front front, int64_t step, int64_t interval) {
    if (!front.who || front.who != seen->front.who || front.when != seen->front.when) {
        *seen = (struct lane_record){.front = front};
        return false;
    }
    seen->waited += step;
    seen->longest_interval = goro_max(seen->longest_interval, interval);
    return seen->waited > LONGEST_WAIT + seen->longest_interval;
}

// GORO_NO_LANE if none is.
static enum goro_lane find_overdue_lane(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    struct processor_record *record = &records[p->index];
    int64_t step = own_time_since_last_look(m, record);
    enum goro_lane overdue = GORO_NO_LANE;
    goro_lock(m, &p->queue.lock);
    for (enum goro_lane lane = 0; lane < GORO_LANES; lane++) {
        int64_t interval = widening_interval(p, lane);
        if (is_overdue(&record->shared[lane], shared_front(p, lane), step, interval) ||
            (lane < GORO_QUEUE_LANES && is_overdue(&record->own[lane], own_front(p, lane), step, interval)))
            overdue = lane;
    }
    goro_unlock(m, &p->queue.lock);
    return overdue;
}

void check_waits(void) {
    struct goro_machine *m = goro_enter();
    enum goro_lane overdue = m->processor ? find_overdue_lane(m) : GORO_NO_LANE;
    goro_leave(m);
    if (overdue != GORO_NO_LANE)
        fprintf(stderr, "the first goroutine of lane %d has waited beyond its bound\n", (int)overdue);
    require(overdue == GORO_NO_LANE);
}

// A bystander passes through some lanes, and then raises its flag.
static void stand_by(uint32_t route, go_duration moment, atomic_bool *has_run) {
    if (route & 1)
        go_sleep(moment);
    if (route & 2)
        go_yield();
    if (route & 4) {
        go_blocking_begin();
        usleep(1);
        go_blocking_end();
    }
    *has_run = true;
}

static void answer(go_chan(char) channel) {
    while (go_recv(channel, NULL))
        go_send(channel, 0);
}

static void talk_until(atomic_bool *stop) {
    go_chan(char) channel = go_chan_make(char, 0);
    go_waitgroup partner = {0};
    go_wg_go(&partner, answer, channel);
    for (; !*stop; check_waits()) {
        go_send(channel, 0);
        go_recv(channel, NULL);
    }
    go_close(channel);
    go_wg_wait(&partner);
    go_chan_release(channel);
}

static void yield_until(atomic_bool *stop) {
    for (; !*stop; check_waits())
        go_yield();
}

static void nap_until(atomic_bool *stop) {
    for (; !*stop; check_waits())
        go_sleep(2 * GO_US);
}

static void branch_until(atomic_bool *stop, int depth) {
    check_waits();
    if (depth == 0 || *stop)
        return;
    go_waitgroup children = {0};
    go_wg_go(&children, branch_until, stop, depth - 1);
    go_wg_go(&children, branch_until, stop, depth - 1);
    go_wg_wait(&children);
}

static void spawn_until(atomic_bool *stop) {
    while (!*stop)
        branch_until(stop, 8);
}

// The rest of a program ends too soon for any wait to reach the bound. This lasts as long as the wait does.
void crowd_out_bystander(struct actor *actor) {
    static void (*const crowds[])(atomic_bool *) = {talk_until, yield_until, nap_until, spawn_until};
    if (draw(actor, 8))
        return;
    atomic_bool has_run = false;
    go_waitgroup all = {0};
    for (uint32_t count = 1 + draw(actor, 4); count; count--)
        go_wg_go(&all, crowds[draw(actor, sizeof crowds / sizeof *crowds)], &has_run);
    go_wg_go(&all, stand_by, draw(actor, 8), draw_moment(actor), &has_run);
    go_wg_wait(&all);
}
