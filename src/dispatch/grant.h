// Who holds which P. All of it happens under the scheduler's lock.
//
// A P is granted to one M at a time. The M works from its own copy, `processor`, which only it writes, and
// which it refreshes on entering the runtime when GORO_ATTEND_GRANT says so. So inside the runtime an M's P
// does not change unless the M changes it.
#pragma once

#include "core/scheduler.h"

void goro_processors_resize(struct goro_machine *m, uint32_t count);

// Gives `p`, which nobody holds, to `target`, and wakes it.
void goro_processor_grant(struct goro_processor *p, struct goro_machine *target);

// Gives `p` to a spare M, or lists it as wanting one.
void goro_processor_find_thread(struct goro_processor *p);

// No new thread has come for `p`, which is wanting or idle. Its work goes to the threads that there are.
void goro_processor_do_without_thread(struct goro_machine *m, struct goro_processor *p);

// Finds a use for `p`, which nobody holds: a preempted thread or a spare one, as the lanes' debts decide, or
// the idle list.
void goro_processor_hand_on(struct goro_machine *m, struct goro_processor *p);

// Takes the P of another thread. It fails if that thread is inside the runtime.
bool goro_processor_take(struct goro_machine *holder);

// Rings the plain threads whose wake-ups `p` has put off. Needs no lock.
void goro_ring_threads(struct goro_processor *p);

// The calling M's side.

// Brings `processor` up to date.
void goro_machine_refresh(struct goro_machine *m);

// Lets go of its P, and returns it.
struct goro_processor *goro_machine_disown(struct goro_machine *m);

// It has picked `g`, whose pinned thread waits for that, and wakes the thread. Its P goes there, in
// mid-round, unless that thread has one.
void goro_machine_pass_to_pinned(struct goro_machine *m, struct goro_goroutine *g);

// It has picked `g`, but is tied to another goroutine. Its P goes to a spare thread, which runs `g`.
void goro_machine_pass_to_spare(struct goro_machine *m, struct goro_goroutine *g);

// Makes sure that it has a P, if one has no thread. Either way it is no longer preempted.
bool goro_machine_acquire(struct goro_machine *m);

// Leaves its idle P for one that wants a thread.
void goro_machine_trade_processor(struct goro_machine *m);
