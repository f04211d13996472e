// The caretaker thread; see helpers/caretaker.c.
#pragma once

#include "core/processor.h"

// Runs until goro_caretaker_stop, which is called once every M has left. Ms start with `mask` blocked.
void goro_caretaker_run(struct goro_machine *m, const sigset_t *mask);
void goro_caretaker_stop(void);

// Has the caretaker call `request` soon, in place of any that it has not begun. Safe in a signal handler.
void goro_caretaker_send(void (*request)(void));

// One pass over the jobs. Each says when it next needs one.
struct goro_agenda {
    int64_t now, next_pass;
};

static inline void goro_come_back_at(struct goro_agenda *agenda, int64_t time) {
    agenda->next_pass = goro_min(agenda->next_pass, time);
}

static inline bool goro_is_due(struct goro_agenda *agenda, int64_t time) {
    if (agenda->now < time)
        goro_come_back_at(agenda, time);
    return agenda->now >= time;
}
