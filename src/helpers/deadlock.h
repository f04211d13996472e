// Deadlock is reported only when it is certain.
#pragma once

#include "base/compiler.h"

// For the caretaker. Ends the process if nothing can ever run again. True if only threads that may be about
// to end, or to fall asleep, stand in the way of that verdict.
bool goro_check_deadlock(void);

// Likewise, when goroutines wait for stacks.
void goro_check_stack_deadlock(void);

// Whether some goroutine is in a blocking call, or computes without a P. Called under the scheduler's lock.
bool goro_any_runs_without_processor(void);

// The threads that are not the program's. Called under the scheduler's lock.
int goro_own_thread_count(void);
