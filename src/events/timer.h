// Timers, kept per P. A P serves its own between rounds and sleeps no longer than the earliest; the monitor
// serves those of a P that is stuck or has no thread, and those that plain threads set.
#pragma once

#include "core/now.h"
#include "core/scheduler.h"

struct goro_timer_kind {
    // Called under the wheel's lock when the timer is due, so it takes no lock. It decides whether `fire` is
    // called, and must make sure that the timer's memory lasts until then.
    bool (*claim)(struct goro_timer *timer);
    // Called inside the runtime with no lock held, on any thread. `when` is the deadline that expired: by now
    // the timer may have been started again.
    void (*fire)(struct goro_machine *m, struct goro_timer *timer, int64_t when);
    // It only fills a channel, and so wakes nobody unless somebody waits on such a one.
    bool passive;
};

// The caller serialises start and stop on one timer; a lock that it holds for that is an outer one. The timer
// is not pending, `when` is below GORO_NEVER, and the runtime runs (goro_enter_started).
void goro_timer_start(struct goro_machine *m, struct goro_timer *timer, const struct goro_timer_kind *kind,
                      int64_t when);

// True if it was pending, and so will not be claimed. Either way no `claim` is under way on return.
bool goro_timer_stop(struct goro_machine *m, struct goro_timer *timer);

GORO_INLINE bool goro_timer_pending(struct goro_timer *timer) {
    return load_acquire(&timer->processor) != NULL;
}

// These bracket a wait on a timer's channel. While there is none, passive timers do not hide a deadlock.

GORO_INLINE _Atomic(long) *goro_timers_add_reader(struct goro_machine *m) {
    _Atomic(long) *readers = &goro_processor_or_outside(m)->timers.readers;
    atomic_fetch_add(readers, 1);
    return readers;
}

GORO_INLINE void goro_timers_remove_reader(_Atomic(long) *readers) {
    atomic_fetch_sub(readers, 1);
}

// Fires the timers of `p` that are due at `now`, but no more than GORO_BATCH.
void goro_timers_run(struct goro_machine *m, struct goro_processor *p, int64_t now);
