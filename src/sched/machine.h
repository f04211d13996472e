// Ms: the threads that run goroutines, and the records that stand for the program's own threads.
#pragma once

#include "sched/types.h"

void goro_machine_init(struct goro_machine *m, enum goro_machine_role role);

// Makes `m` the calling thread's.
void goro_machine_bind(struct goro_machine *m);

// Makes a record for a thread's first call.
struct goro_machine *goro_adopt_plain_thread(void);

// Waits on the M's bell, as goro_bell_poll does. While the runtime lacks its helper threads it wakes now and
// then to stand in for them, and tries again to start them.
bool goro_machine_wait(struct goro_machine *m, int64_t deadline, struct pollfd *watched, size_t count);

// Unlocks the scheduler, for an M that is about to sleep with no P. It may be the last thing that was
// running.
void goro_unlock_to_sleep(void);

// Gives up the caller's P, if it has one.
void goro_machine_release(struct goro_machine *m);

// On the M's own stack: waits as a spare until it has a P. False if the thread should end instead.
bool goro_machine_await_processor(struct goro_machine *m);

// Runs `g` with the calling thread as an M, for go_main. The runtime is running.
_Noreturn void goro_machine_run_first(struct goro_machine *m, struct goro_goroutine *g);

// For the caretaker. The first starts a thread, which takes a P that wants one.
bool goro_machine_start(const sigset_t *mask);
void goro_machines_join_exited(void);

// Under the scheduler's lock.
extern GORO_HIDDEN int goro_machines_starting;
extern GORO_HIDDEN struct goro_list goro_exited_machines;

// Under the scheduler's lock: makes the spare Ms consider ending.
void goro_rouse_spare_machines(void);
