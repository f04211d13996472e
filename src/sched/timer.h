// Timers, kept per P. A P serves its own among its chores and sleeps no longer than the earliest; the monitor
// serves those of a P that is stuck or has no thread, and those that plain threads set.
#pragma once

#include "os/clock.h"
#include "sched/hooks.h"
#include "sched/types.h"

struct goro_timer_class {
    // Called under the wheel's lock when the timer is due, so it takes no lock. It decides whether `fire` is
    // called, and must make sure that the timer's memory lasts until then.
    bool (*claim)(struct goro_timer *timer);
    // Called inside the runtime with no lock held, on any thread. `when` is the deadline that expired: by now
    // the timer may have been started again.
    void (*fire)(struct goro_machine *m, struct goro_timer *timer, int64_t when);
};

// The time of timers and of go_now.
GORO_INLINE int64_t goro_now(void) {
    return unlikely(goro_observing(GORO_OBSERVE_REPLAY)) ? goro_hook_now() : goro_clock();
}

// When goro_clock will have reached that time.
GORO_INLINE int64_t goro_real_time(int64_t when) {
    return unlikely(goro_observing(GORO_OBSERVE_REPLAY)) ? goro_hook_real_time(when) : when;
}

// `now + duration`, at most GORO_NEVER - 1: far off, but still a pending timer.
GORO_INLINE int64_t goro_time_after(int64_t now, int64_t duration) {
    return duration >= GORO_NEVER - now ? GORO_NEVER - 1 : now + duration;
}

// The caller serialises start and stop on one timer; a lock that it holds for that is an outer one. The timer
// is not pending, `when` is below GORO_NEVER, and the runtime runs (goro_enter_started).
void goro_timer_start(struct goro_machine *m, struct goro_timer *timer, const struct goro_timer_class *kind,
                      int64_t when);

// True if it was pending, and so will not be claimed. Either way no `claim` is under way on return.
bool goro_timer_stop(struct goro_machine *m, struct goro_timer *timer);

GORO_INLINE bool goro_timer_pending(struct goro_timer *timer) {
    return load_acquire(&timer->processor) != NULL;
}

// Few enough to fit a run queue beside what is there.
enum { GORO_TIMER_BATCH = 64 };

// Fires the timers of `p` that are due at `now`, but no more than `most`, which is at most GORO_TIMER_BATCH.
void goro_timers_run(struct goro_machine *m, struct goro_processor *p, int64_t now, size_t most);
