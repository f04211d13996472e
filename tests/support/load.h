// Goroutines that keep the scheduler busy until they are told to stop.
#pragma once

#include "support/harness.h"

#include <stdatomic.h>

// Ready when zeroed. A worker loops until `stop` is set, and counts its rounds.
struct load {
    atomic_bool stop;
    atomic_int started;
    atomic_long rounds;
    go_waitgroup workers;
};

typedef void load_worker(struct load *load);

// Returns once `count` more workers have started, which shows that they do not starve the caller.
void start_load(struct load *load, load_worker *worker, int count);
void stop_load(struct load *load);

load_worker spin;          // calls nothing
load_worker keep_yielding; // calls go_yield
load_worker keep_talking;  // hands a value back and forth with a partner of its own

// The caller's sleeps end, and its new goroutines run.
void assert_others_make_progress(void);
