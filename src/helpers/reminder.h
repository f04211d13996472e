// A wait on descriptors is longer by any time for which the process is stopped. So the monitor looks out for
// idle Ps that oversleep, and the caretaker, whose own wait has a true deadline, for the monitor. A timerfd
// would do as well, but is one descriptor more than the runtime may keep at one P.
#pragma once

#include "helpers/caretaker.h"

// How late a sleeper must be before another steps in.
#define GORO_OVERSLEEP (GORO_TIME_SLICE / 2)

// The monitor's: has the caretaker ring it, should it sleep past `deadline`. GORO_NEVER takes that back.
void goro_remind_monitor_at(int64_t deadline);

// The caretaker's side.
void goro_give_reminder(struct goro_agenda *agenda);

// When the caretaker next means to look, or GORO_NEVER.
extern GORO_HIDDEN _Atomic(int64_t) goro_reminder_planned;
