// Running many goroutines and plain threads at one object, and seeing them wait.
#pragma once

#include "core/processor.h"
#include "support/harness.h"

enum { CROWD_GOROUTINES = 8, CROWD_THREADS = 2, CROWD = CROWD_GOROUTINES + CROWD_THREADS };

// Runs member(0) .. member(CROWD - 1) at once, the last few on plain threads, and waits for them.
void run_crowd(void (*member)(int index));

// How many goroutines wait for `reason`. Each has its place in the queue by the time it is counted.
int count_waiting(enum goro_goroutine_state reason);

#define await_waiting(reason, count) assert_eventually(count_waiting(reason) == (count))

// A context that ends within some microseconds, or has just ended, depending on `round`.
go_ctx *brief_context(int round);
