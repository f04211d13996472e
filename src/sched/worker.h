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

// Runs `g` with the calling thread as an M, for go_main. The runtime is running. If `g` has no stack, it gets
// the thread's own.
[[noreturn]] void goro_worker_run_first(struct goro_machine *m, struct goro_goroutine *g);

// Makes the thread of a goroutine that has forked the child's first M. The runtime is running.
void goro_worker_rejoin(struct goro_machine *m);

// For the caretaker: starts the own thread of `g`; or with NULL, one that takes a P that wants one.
bool goro_worker_start(const sigset_t *mask, struct goro_goroutine *g);

// For the caretaker. False if some thread is left, as when it runs the destructors of its thread-locals.
bool goro_workers_join_ended(bool wait);

// As the process ends: waits until the threads that have ended are joined, and makes the rest stay.
void goro_workers_end_no_more(void);

// Under the scheduler's lock: the M should end once it has nothing to run. It is above the cap, or takes the
// place of a goroutine's own thread.
bool goro_worker_is_one_too_many(struct goro_machine *m);

// Under the scheduler's lock: make the spare Ms consider ending; and those with idle Ps too.
void goro_rouse_spare_workers(void);
void goro_rouse_idle_workers(void);
