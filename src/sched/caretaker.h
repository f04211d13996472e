// The caretaker thread; see sched/caretaker.c.
#pragma once

#include "sched/types.h"

// Runs until goro_caretaker_stop, which is called once every M has left. Ms start with `mask` blocked.
void goro_caretaker_run(struct goro_machine *m, const sigset_t *mask);
void goro_caretaker_stop(void);

// Makes it go round its jobs again. The second is for the holder of the scheduler's lock.
void goro_caretaker_wake(void);
void goro_caretaker_wake_locked(void);

// Everything may now be asleep.
void goro_caretaker_suspect_deadlock(void);

// Has the caretaker call `errand` soon, in place of any that it has not begun. Safe in a signal handler.
void goro_caretaker_send(void (*errand)(void));

// How soon a job tries again for what the system has refused, and how long before it says so.
#define GORO_RETRY_INTERVAL (10 * GORO_MILLISECOND)
#define GORO_WARNING_DELAY (3 * GORO_SECOND)

// One round of the jobs. Each says when it next needs one.
struct goro_agenda {
    int64_t now, next_round;
};

static inline void goro_come_back_at(struct goro_agenda *agenda, int64_t time) {
    agenda->next_round = goro_min(agenda->next_round, time);
}

static inline bool goro_is_due(struct goro_agenda *agenda, int64_t time) {
    if (agenda->now < time)
        goro_come_back_at(agenda, time);
    return agenda->now >= time;
}
