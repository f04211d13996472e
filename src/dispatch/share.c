// The lanes that have work share a P's time equally, however much work each has. That one rule keeps any kind
// of crowd from delaying another kind of goroutine.
//
// Time passes in rounds. Each is charged as debt to the lane that it served last, and the next goes to the
// lane with the least. Debts are counted from that least one, so a lane saves nothing up while it is empty,
// and one that uses little is first whenever it has work.
//
// A round should last GORO_ROUND, but reading the clock costs more than a switch. So it is a budget of
// switches, learned from the lane's last round. Where turns are long the budget is 1, and each is timed
// exactly. The monitor ends a round whose turns have suddenly become long.
#include "dispatch/share.h"

#include <limits.h>

static void learn_budget(struct goro_share *share, int64_t switches, int64_t elapsed) {
    int *budget = &share->budgets[share->lane];
    // The budget at most doubles in a round, since one short turn among long ones says little.
    int64_t most = goro_min(goro_max(2 * switches, *budget), GORO_CHECKED ? 8 : INT_MAX);
    *budget = (int)goro_min(switches * GORO_ROUND / (elapsed + 1), most);
}

// Goroutines that have always waited may be woken in a crowd, and all turn out to have long work. Whoever is
// woken next would wait for the whole crowd. So after each long turn, some time goes to the
// lane's newest. Only a turn taken from the front earns that time, so the front always advances.
static void owe_newest(struct goro_processor *p, enum goro_lane lane, int64_t turns, int64_t elapsed) {
    if (lane == p->share.lane && goro_serves_newest(p, lane)) // Another lane's round passes to the front.
        p->share.owed_to_newest[lane] -= elapsed;
    else if (goro_is_woken_lane(lane) && p->queue.lane_advanced && turns && elapsed > turns * GORO_LONG_TURN)
        p->share.owed_to_newest[lane] = goro_min(elapsed, GORO_TIME_SLICE) / GORO_WASTE_RATIO;
}

static struct goro_goroutine *take_newest(struct goro_machine *m, enum goro_lane lane) {
    struct goro_processor *p = m->processor;
    // Run-next goes first, or whoever the newest wakes would displace it.
    bool waits = load_relaxed(&p->queue.next) && goro_lane_length(&p->queue, lane);
    struct goro_goroutine *g = waits ? NULL : goro_run_queue_pop_light(m, lane);
    if (g || waits)
        p->budget = 1;
    else
        p->share.owed_to_newest[lane] = 0;
    return g;
}

void goro_round_end(struct goro_processor *p, int64_t now) {
    struct goro_share *share = &p->share;
    int64_t elapsed = now - p->now, turns = (int64_t)(load_relaxed(&p->switches) - share->switches);
    int64_t *debt = &share->debts[p->queue.serving];
    // A turn outlasts its slice by much only if nothing was waiting, or if the process was stopped.
    *debt = goro_max(*debt, goro_min(*debt + elapsed, 2 * GORO_TIME_SLICE));
    owe_newest(p, p->queue.serving, turns, elapsed);
    learn_budget(share, turns, elapsed);
    share->switches = load_relaxed(&p->switches);
    share->lane = GORO_NO_LANE;
    p->now = now;
}

// Trees of spawns run depth first, so whatever lies beside or below the branch in hand waits for it: the
// fresh lane, and the oldest of the nested. Starting one of those widens the trees, and may open a branch
// that holds memory for long. So the next may start once that branch has ended, or else after an interval
// that doubles. Every goroutine starts in the end, and the open branches grow only with the logarithm of the
// time.
static bool may_widen(struct goro_processor *p, struct goro_widening *widening) {
    if (goro_lane_length(&p->queue, GORO_LANE_NESTED) <= widening->nested_before)
        widening->has_ended = true;
    return widening->has_ended || p->now >= widening->deadline;
}

static void widen(struct goro_processor *p, struct goro_widening *widening) {
    if (!widening->has_ended)
        widening->interval = goro_max(2 * widening->interval, GORO_TIME_SLICE);
    widening->deadline = p->now + widening->interval;
    widening->nested_before = goro_lane_length(&p->queue, GORO_LANE_NESTED);
    widening->has_ended = false;
    add_relaxed(&p->share.widenings, 1);
}

// No tree is open, so the intervals start again. A goroutine that waits in the fresh lane keeps its deadline:
// in a loop of small trees the parent opens the next one first, and would put it off for ever.
static void restart_widening(struct goro_processor *p) {
    struct goro_share *share = &p->share;
    int64_t deadline = share->fresh.deadline;
    share->fresh = share->nested =
        (struct goro_widening){.deadline = p->now + GORO_TIME_SLICE, .interval = GORO_TIME_SLICE};
    if (goro_waiting_lanes(p) & goro_lane_bit(GORO_LANE_FRESH))
        share->fresh.deadline = goro_min(deadline, share->fresh.deadline);
}

enum goro_lane goro_choose_lane(struct goro_processor *p, uint32_t allowed) {
    struct goro_share *share = &p->share;
    uint32_t lanes = goro_waiting_lanes(p);
    if (!goro_lane_length(&p->queue, GORO_LANE_NESTED))
        restart_widening(p);
    else if (!may_widen(p, &share->fresh))
        lanes &= ~goro_lane_bit(GORO_LANE_FRESH);

    enum goro_lane chosen = GORO_NO_LANE;
    int64_t least = GORO_NEVER;
    for (enum goro_lane lane = 0; lane < GORO_LANES; lane++) {
        if (!(lanes & goro_lane_bit(lane)))
            continue;
        least = goro_min(least, share->debts[lane]);
        if (allowed & goro_lane_bit(lane) &&
            (chosen == GORO_NO_LANE || share->debts[lane] < share->debts[chosen]))
            chosen = lane;
    }
    for (enum goro_lane lane = 0; lane < GORO_LANES; lane++)
        share->debts[lane] = goro_max(share->debts[lane] - least, 0);
    return chosen;
}

// To save choosing again, a round whose lane runs dry passes to another, but not to one in debt. Nor does it
// pass over the nested lane to the fresh one, which would open more trees. A new goroutine's children are
// part of its job, so a fresh round always passes to them.
static uint8_t closed_lanes(struct goro_share *share, enum goro_lane chosen) {
    uint32_t lanes = 0;
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        if (share->debts[lane] > GORO_ROUND)
            lanes |= goro_lane_bit(lane);
    if (lanes & goro_lane_bit(GORO_LANE_NESTED))
        lanes |= goro_lane_bit(GORO_LANE_FRESH);
    uint32_t children = chosen == GORO_LANE_FRESH ? goro_lane_bit(GORO_LANE_NESTED) : 0;
    return (uint8_t)(lanes & ~(goro_lane_bit(chosen) | children));
}

struct goro_goroutine *goro_round_begin(struct goro_machine *m, enum goro_lane lane) {
    struct goro_processor *p = m->processor;
    struct goro_share *share = &p->share;
    share->lane = (uint8_t)lane;
    p->budget = (int)goro_max(share->budgets[lane], 1);
    p->queue.lane_advanced = false;
    goro_run_queue_favour(&p->queue, lane);
    p->queue.closed = closed_lanes(share, lane);
    add_relaxed(&share->rounds, 1);

    if (goro_serves_newest(p, lane))
        return take_newest(m, lane);
    bool widens = goro_lane_length(&p->queue, GORO_LANE_NESTED) &&
                  (lane == GORO_LANE_FRESH || (lane == GORO_LANE_NESTED && may_widen(p, &share->nested)));
    if (!widens)
        return NULL;
    struct goro_goroutine *oldest = goro_run_queue_pop_oldest(m, lane);
    widen(p, lane == GORO_LANE_FRESH ? &share->fresh : &share->nested);
    return oldest;
}
