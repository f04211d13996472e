// Starting and stopping the runtime. Channels and locks work without it; goroutines, timers and the poller
// need its threads.
#pragma once

#include "base/list.h"

// The caller is inside the runtime.
void goro_start_unless_running(void);

// go_shutdown calls `stop` outside the runtime, after the last goroutine has ended and before the threads do.
// Register a static record, inside the runtime, each time that it starts; doing so twice is harmless.
// The child of a fork zeroes its `link`.
struct goro_shutdown_task {
    void (*stop)(void);
    struct goro_link link;
};
void goro_at_shutdown(struct goro_shutdown_task *task);
