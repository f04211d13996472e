#include "sched/trial.h"

#define SLACK (GORO_TRIAL_WINDOW / 4) // For the step to be late, and for resting Ps to come back.
#define REQUIRED_GAIN 1.1

// In windows. A solo that lasts is doubled the next time, and the pause after one that fails is quadrupled.
enum { SHORTEST_SOLO = 4, SHORTEST_PAUSE = 4 };

static void begin_window(struct goro_trial *trial, int64_t now, uint64_t switches) {
    trial->window_start = now;
    trial->switches_at_start = switches;
    store_relaxed(&trial->open, true);
    store_relaxed(&trial->next_step, now + GORO_TRIAL_WINDOW);
    store_relaxed(&trial->rest_until, trial->windows++ ? now + GORO_TRIAL_WINDOW + SLACK : 0);
}

static void end_trial(struct goro_trial *trial, int64_t now, int64_t solo_length, int64_t pause) {
    trial->solo_length = goro_min(solo_length, GORO_LONGEST_SOLO);
    trial->pause = goro_min(pause, GORO_LONGEST_PAUSE);
    store_relaxed(&trial->open, false);
    store_relaxed(&trial->next_step, now + SLACK + trial->pause * GORO_TRIAL_WINDOW);
    store_relaxed(&trial->rest_until, 0);
}

static void fail(struct goro_trial *trial, int64_t now) {
    end_trial(trial, now, 0, goro_max(4 * trial->pause, SHORTEST_PAUSE));
}

static void end_window(struct goro_trial *trial, int64_t now, uint64_t switches) {
    double rate = (double)(switches - trial->switches_at_start) / (double)(now - trial->window_start);
    int64_t alone = trial->windows - 1;
    if (alone == 0)
        trial->rate_together = rate;
    bool gained = alone == 0 || rate >= REQUIRED_GAIN * trial->rate_together;
    if (!gained && alone < SHORTEST_SOLO)
        fail(trial, now);
    else if (gained && alone < goro_max(trial->solo_length, SHORTEST_SOLO))
        begin_window(trial, now, switches);
    else
        end_trial(trial, now, gained ? 2 * alone : 0, 0);
}

void goro_trial_step(struct goro_trial *trial, int64_t now, uint64_t switches) {
    if (goro_trial_is_under_way(trial, now)) {
        end_window(trial, now, switches);
    } else if (load_relaxed(&trial->rest_until)) { // Abandoned, so the others rested for nothing.
        fail(trial, now);
    } else {
        trial->windows = 0;
        begin_window(trial, now, switches);
    }
}
