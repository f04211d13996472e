// Taking a P from its thread: src/sched/enter.h and enter.c; goro_processor_take in src/dispatch/grant.c;
// goro_preempt_self, on_alarm and the loans in src/dispatch/preempt.c; and take, end_slice and borrow in
// src/helpers/monitor.c.
//
// Two Ms share one P. Each runs a goroutine that goes in and out of the runtime, and may be signalled between
// calls. The monitor takes the P, borrows it, or asks its holder to stop. It does so twice, so it may find
// GRANT still set by a grant or by a take that failed, and skip the barrier.
// Checked: whoever uses the P holds it and sees the last holder's stores, and no preempted thread is left
// asleep beside an idle P. With WITHOUT_BARRIER, the Ms fence for themselves. With
// BARRIER_REFUSED they begin to at any take (src/core/fence.c), and a barrier stands for the sleep there.

#define THREADS 3
#define IN_RUNTIME(m) (m)
#define SCHEDULER_LOCK 2
#define PROCESSOR_DATA 3
#define CELLS 4
#include "store_buffers.pml"

#define GRANT 1
#define DETACHED 2
#define STOP 4
#define FENCE 8

#define BORROWER 2 // The monitor also plays the thread that a loan is for.
#define NOBODY 3

#ifdef WITHOUT_BARRIER
byte attention[2] = FENCE;
#else
byte attention[2];
#endif
byte granted_to = 0;
bool preempted[2], lends[2];
byte uses;

// The next five are called under the scheduler's lock.

inline attach(target) {
    d_step {
        granted_to = target;
        preempted[target] = false;
        lends[target] = false;
        attention[target] = attention[target] | GRANT
    }
}

inline hand_on() {
    if
    :: preempted[0] && !lends[1] -> attach(0)
    :: preempted[1] && !lends[0] -> attach(1)
    :: else -> granted_to = NOBODY
    fi
}

inline refresh() {
    d_step {
        full_fence();
        has_processor = granted_to == me;
        attention[me] = attention[me] & ~(GRANT | DETACHED) | (has_processor -> 0 : DETACHED)
    }
}

inline acquire() {
    if :: granted_to == NOBODY -> attach(me) :: else fi;
    refresh()
}

inline processor_take(holder) {
    if
    :: load(IN_RUNTIME(holder))
    :: else ->
        d_step {
            full_fence();
#if defined(MISTAKE_barrier_is_always_skipped)
            skips = true;
#elif defined(MISTAKE_any_message_skips_the_barrier)
            skips = attention[holder] != 0;
#else
            skips = (attention[holder] & GRANT) != 0;
#endif
            attention[holder] = attention[holder] | GRANT
        }
        if
        :: !skips && !(attention[holder] & FENCE) -> process_barrier()
#ifdef BARRIER_REFUSED
        :: !skips && !(attention[holder] & FENCE) ->
            attention[0] = attention[0] | FENCE;
            attention[1] = attention[1] | FENCE;
#ifndef MISTAKE_no_wait_for_the_change
            process_barrier()
#endif
#endif
        :: else
        fi;
#ifdef MISTAKE_no_second_look
        taken = true
#else
        taken = !load(IN_RUNTIME(holder))
#endif
    fi
}

inline preempt_self() {
    atomic {
        spin_lock(SCHEDULER_LOCK);
        refresh();
        seen = attention[me] & STOP;
        attention[me] = attention[me] & ~STOP
    }
    atomic {
        if
        :: seen && has_processor -> // give_up_processor.
            granted_to = NOBODY;
            refresh();
            preempted[me] = true;
            hand_on()
        :: !has_processor && !preempted[me] ->
            acquire();
            preempted[me] = !has_processor
        :: else
        fi
    }
    if
    :: preempted[me] -> spin_unlock(SCHEDULER_LOCK); !preempted[me]; spin_lock(SCHEDULER_LOCK)
    :: else
    fi;
    atomic { refresh(); attention[me] = attention[me] & ~STOP; seen = 0 } // goro_forget_requests.
    spin_unlock(SCHEDULER_LOCK)
}

inline use_processor() {
    assert(granted_to == me && load(PROCESSOR_DATA) == uses);
    atomic { store(PROCESSOR_DATA, uses + 1); uses++; assert(granted_to == me) }
}

// goro_enter: goro_try_enter, then goro_enter_slowly.
inline enter() {
    store(IN_RUNTIME(me), true);
    if
    :: attention[me] == 0
    :: else ->
#ifndef MISTAKE_machine_does_not_fence
        if :: attention[me] & FENCE -> full_fence() :: else fi;
#endif
        seen = attention[me];
        if
        :: seen & GRANT ->
            spin_lock(SCHEDULER_LOCK);
            if
            :: lends[me] -> seen = STOP; refresh() // A lender waits here for its P to come back.
            :: else -> if :: preempted[me] -> refresh() :: else -> acquire() fi
            fi;
            spin_unlock(SCHEDULER_LOCK)
        :: else
        fi;
        if :: seen & STOP -> preempt_self() :: else fi;
        seen = 0
    fi
}

inline leave() {
    store(IN_RUNTIME(me), false)
}

active [2] proctype machine() {
    bool has_processor = me == 0;
    byte seen, calls;
    if :: me == 1 -> attention[me] = attention[me] | GRANT :: else fi; // It has just lost its P.
    do
    :: calls < 2 - me ->
        calls++;
        enter();
        if :: has_processor -> use_processor() :: else fi;
        leave()
    :: attention[me] & (STOP | GRANT | DETACHED) -> // on_alarm.
        store(IN_RUNTIME(me), true);
        full_fence();
        preempt_self();
        leave()
    :: calls == 2 - me -> break
    od;

    // Its goroutine ends, and the M finds nothing more to run.
    store(IN_RUNTIME(me), true);
    atomic {
        spin_lock(SCHEDULER_LOCK);
        preempted[me] = false;
        lends[me] = false;
        if :: granted_to == me -> hand_on() :: else fi
    }
    spin_unlock(SCHEDULER_LOCK)
}

active proctype monitor() {
    byte held_by, round;
    bool taken, skips;
    do
    :: round < 2 ->
        round++;
        atomic { spin_lock(SCHEDULER_LOCK); held_by = granted_to }
        if
        :: held_by == NOBODY
        :: held_by != NOBODY -> attention[held_by] = attention[held_by] | STOP // end_slice.
        :: held_by != NOBODY ->
            processor_take(held_by);
            if
            :: taken -> hand_on() // take.
            :: taken ->           // borrow.
                d_step { preempted[held_by] = true; lends[held_by] = true; granted_to = BORROWER }
                spin_unlock(SCHEDULER_LOCK);
                use_processor();
                spin_lock(SCHEDULER_LOCK);
                hand_on()
            :: else
            fi
        fi;
        d_step { taken = false; skips = false; held_by = 0 }
        spin_unlock(SCHEDULER_LOCK)
    :: else -> break
    od
}
