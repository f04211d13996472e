// Ways to judge the scheduler by its state and its counters, which a loaded machine does not distort.
#pragma once

#include "sched/enter.h"
#include "support/harness.h"

#include <unistd.h>

go_stats stats(void);

// assert_eventually for a plain thread, without the timer that would wake the monitor.
#define await_quietly(condition)                                                \
    for (go_time limit_ = go_now() + 20 * GO_SECOND; !(condition); usleep(500)) \
    _assert_true(go_now() < limit_, "timed out waiting for " #condition, __FILE__, __LINE__)

// Enters the runtime with a P. Until goro_leave nothing can take that P away, so whatever else runs meanwhile
// runs on another. The caller makes no public call in between, except go_now.
struct goro_machine *hold_processor(void);

// Waits for the runtime to have nothing left to do, and returns how often its threads then wake in a second.
// For a plain thread.
long wakeups_once_idle(void);
