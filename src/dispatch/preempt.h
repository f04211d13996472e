// Preemption and loans; see dispatch/preempt.c.
#pragma once

#include "core/scheduler.h"

// Installs the signal's handler, unless the program has one or GORO_PREEMPT is off.
void goro_preemption_start(void);

// Drops the requests that were meant for the M's last goroutine. True if there were any.
GORO_INLINE bool goro_forget_requests(struct goro_machine *m) {
    uint32_t requests = GORO_ATTEND_YIELD | GORO_ATTEND_STOP | GORO_ATTEND_ROUND;
    return load_relaxed(&m->attention) & requests && atomic_fetch_and(&m->attention, ~requests);
}

// Has the signal reach the thread within a tick of the kernel's clock, if it is computing; or once it has
// been computing for a while. False if the signal cannot be used.
bool goro_stop_soon(struct goro_machine *m);
bool goro_stop_when_computing(struct goro_machine *m);

// For a process that is ending: goro_stop_soon, even on a kernel where that may interrupt a system call.
bool goro_stop_soon_regardless(struct goro_machine *m);

// Sends the signal now, if it can be used, and so interrupts any system call.
void goro_interrupt(struct goro_machine *m);

// Asks the goroutine that got `p` at `switches` to end its turn: `how` is GORO_ATTEND_YIELD or
// GORO_ATTEND_STOP.
static inline void goro_end_turn(struct goro_processor *p, struct goro_machine *holder, uint64_t switches,
                                 enum goro_attention how) {
    store_relaxed(&p->overdue_switch, switches);
    atomic_fetch_or(&holder->attention, how); // Pairs with the fence in sched/enter.c.
}

// Such a request can arrive just after a switch, and must not send an innocent goroutine behind the busy
// ones.
static inline bool goro_turn_is_overdue(struct goro_processor *p) {
    return load_relaxed(&p->overdue_switch) == load_relaxed(&p->switches);
}

// Inside the runtime: gives up the P if asked to, and with none, sleeps until it is given one.
void goro_preempt_self(struct goro_machine *m);

// For the P's holder: a goroutine that had been preempted has let go of its thread.
void goro_preempted_finished(struct goro_processor *p, enum goro_lane origin);

// The rest are called under the scheduler's lock.

// Lists `m`, which has no P, as waiting for one. With a `slice_end` it has only lent its own, and goes first.
void goro_preempted_add(struct goro_machine *m, int64_t slice_end);
void goro_preempted_remove(struct goro_machine *m);

// Gives `p`, which nobody holds, to the first preempted thread.
void goro_resume_preempted(struct goro_processor *p);

// Lets every preempted thread run on without a P, until its alarm stops it again.
void goro_release_preempted(void);

// `p` has just been taken from `lender`, whose slice lasts until `slice_end`. Another thread now runs
// goroutines that mostly wait on it.
void goro_loan_begin(struct goro_processor *p, struct goro_machine *lender, int64_t slice_end);

// Ends the loan of `p`, which nobody holds, if there is one. True if a lender has the P again.
bool goro_loan_end(struct goro_processor *p);
