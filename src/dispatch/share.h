// Sharing a P's time among the lanes; see dispatch/share.c. Called by the P's holder, or under the
// scheduler's lock while it has none.
#pragma once

#include "core/scheduler.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"

// A bit for each lane that has work for `p`, in its own queue or elsewhere. Any thread may ask.
static inline uint32_t goro_lanes_with_work(struct goro_processor *p) {
    return load_relaxed(&p->queue.occupied) | goro_shared_work() |
           (load_relaxed(&goro_scheduler.preempted_count) ? goro_lane_bit(GORO_LANE_PREEMPTED) : 0);
}

// The same, with run-next counted in the woken lane.
static inline uint32_t goro_waiting_lanes(struct goro_processor *p) {
    uint32_t next = load_acquire(&p->queue.next) ? goro_lane_bit(GORO_LANE_WOKEN) : 0;
    return next | goro_lanes_with_work(p);
}

// Whether its holder keeps something from running. Any thread may ask.
static inline bool goro_processor_is_awaited(struct goro_processor *p) {
    return goro_waiting_lanes(p) || goro_processor_is_surplus(p);
}

// Charges the time since `p->now` to the lane that was served last, and sets `p->now`.
void goro_round_end(struct goro_processor *p, int64_t now);

#define GORO_ANY_LANE UINT32_MAX

// The waiting lane among `allowed` with the least debt, or GORO_NO_LANE if there is none.
enum goro_lane goro_choose_lane(struct goro_processor *p, uint32_t allowed);

// The two lanes of goroutines that mostly wait.
static inline bool goro_is_woken_lane(enum goro_lane lane) {
    return lane == GORO_LANE_EVENTS || lane == GORO_LANE_WOKEN;
}

// Whether the next round of `lane` would go to the goroutine that joined it last.
static inline bool goro_serves_newest(struct goro_processor *p, enum goro_lane lane) {
    return goro_is_woken_lane(lane) && p->share.owed_to_newest[lane] > 0;
}

// Gives `lane` a round. Returns a goroutine that should run ahead of the queue, if there is one.
struct goro_goroutine *goro_round_begin(struct goro_machine *m, enum goro_lane lane);

// Makes `lane` wait until `first` has been served for `time`, or has nothing more to run.
static inline void goro_put_behind(struct goro_processor *p, enum goro_lane lane, enum goro_lane first,
                                   int64_t time) {
    p->share.debts[lane] = goro_max(p->share.debts[lane], p->share.debts[first] + time);
}
