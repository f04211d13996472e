// Finds out whether one P would be faster than all of them; sched/solo.c acts on it.
//
// A trial counts all Ps' switches for one window, and again for a second in which the others rest. That solo
// goes on, window by window, while it switches clearly faster. Spreading goroutines over Ps tends to make
// them block more often, so for uniform work the count errs against the solo.
#pragma once

#include "os/clock.h"

#define GORO_TRIAL_WINDOW (GORO_CHECKED ? 300 * GORO_MICROSECOND : GORO_MILLISECOND)

// In windows: the longest solo before the Ps are measured together again, and the longest pause between
// trials.
enum { GORO_LONGEST_SOLO = 128, GORO_LONGEST_PAUSE = 1024 };

// Ready when zeroed. The caller serialises the calls. Reading the atomics at any time only blurs the timing.
struct goro_trial {
    _Atomic(int64_t) rest_until; // Never much more than a window ahead.
    _Atomic(int64_t) next_step;  // The end of the window, or of the pause.
    _Atomic(bool) open;

    int64_t window_start;
    uint64_t switches_at_start;
    double rate_together;
    int64_t windows; // Begun in this trial.
    int64_t solo_length, pause;
};

// One whose step is a window late has been abandoned.
static inline bool goro_trial_is_under_way(struct goro_trial *trial, int64_t now) {
    return load_relaxed(&trial->open) && now - load_relaxed(&trial->next_step) < GORO_TRIAL_WINDOW;
}

// Once `next_step` has come: ends the window, or begins a trial if none is under way.
void goro_trial_step(struct goro_trial *trial, int64_t now, uint64_t switches);
