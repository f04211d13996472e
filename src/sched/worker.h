// The life of a thread that runs goroutines: its start, its waits as a spare, and its end.
#pragma once

#include "core/machine.h"

// Unlocks the scheduler, for an M that is about to sleep with no P. It may be the last thing that was
// running.
void goro_unlock_to_sleep(void);

// Gives up the M's P, if it has one.
void goro_worker_release(struct goro_machine *m);

// On the M's own stack: waits as a spare until it has a P. False if the thread should end instead.
// If it has `picked` a pinned goroutine, it first passes its P to that one's thread.
bool goro_worker_await_processor(struct goro_machine *m);

// Runs `g` with the calling thread as an M, for go_main. The runtime is running.
[[noreturn]] void goro_worker_run_first(struct goro_machine *m, struct goro_goroutine *g);

// Makes the thread of a goroutine that has forked the child's first M. The runtime is running.
void goro_worker_rejoin(struct goro_machine *m);

// For the caretaker. The first starts a thread, which takes a P that wants one.
bool goro_worker_start(const sigset_t *mask);
void goro_workers_join_ended(void);

// Under the scheduler's lock: makes the spare Ms consider ending.
void goro_rouse_spare_workers(void);
