// Taking a P from its thread: src/sched/enter.h, enter.c, goro_processor_take in processor.c,
// goro_preempt_self and on_alarm in preempt.c, and take, press and borrow in monitor.c.
//
// Two Ms share one P. Each runs a goroutine that goes in and out of the runtime, and may be signalled between
// calls. The monitor takes the P, borrows it, or asks its holder to stop.
// Checked: an M that uses the P holds it and sees the last holder's stores, and no preempted thread is left
// asleep beside an idle P. With WITHOUT_BARRIER, the Ms fence for themselves.

#define THREADS 3
#define IN_RUNTIME(m) (m)
#define SCHEDULER_LOCK 2
#define PROCESSOR_DATA 3
#define CELLS 4
#include "store_buffers.pml"

#define GRANT 1
#define DETACHED 2
#define STOP 4
#ifdef WITHOUT_BARRIER
#define FENCE 8
#else
#define FENCE 0
#endif

#define NOBODY 2

byte attention[2] = FENCE | GRANT;
byte granted_to = 0;
bool preempted[2];
byte uses;

// The next five are called under the scheduler's lock.

inline attach(target) {
    d_step { granted_to = target; preempted[target] = false; attention[target] = attention[target] | GRANT }
}

inline hand_on() {
    if
    :: preempted[0] -> attach(0)
    :: preempted[1] -> attach(1)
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
    preempted[me] = false;
    if :: granted_to == NOBODY -> attach(me) :: else fi;
    refresh()
}

inline processor_take(holder) {
    if
    :: load(IN_RUNTIME(holder))
    :: else ->
        attention[holder] = attention[holder] | GRANT;
#if defined(WITHOUT_BARRIER) || defined(MISTAKE_monitor_only_fences)
        full_fence();
#else
        process_barrier();
#endif
#ifdef MISTAKE_no_second_look
        taken = true
#else
        taken = !load(IN_RUNTIME(holder))
#endif
    fi
}

inline preempt_self() {
    spin_lock(SCHEDULER_LOCK);
    refresh();
    d_step { seen = attention[me] & STOP; attention[me] = attention[me] & ~STOP }
    if
    :: seen && has_processor ->
        granted_to = NOBODY;
        refresh();
        preempted[me] = true;
        hand_on()
    :: !has_processor && (seen || !preempted[me]) ->
        acquire();
        preempted[me] = !has_processor
    :: else
    fi;
    if
    :: preempted[me] -> spin_unlock(SCHEDULER_LOCK); !preempted[me]; spin_lock(SCHEDULER_LOCK)
    :: else
    fi;
    refresh();
    spin_unlock(SCHEDULER_LOCK)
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
            if :: granted_to == me || preempted[me] -> refresh() :: else -> acquire() fi;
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
    bool has_processor;
    byte seen, calls;
    do
    :: calls < 2 - me ->
        calls++;
        enter();
        if
        :: has_processor ->
            assert(granted_to == me && load(PROCESSOR_DATA) == uses);
            atomic { store(PROCESSOR_DATA, uses + 1); uses++; assert(granted_to == me) }
        :: else
        fi;
        leave()
    :: attention[me] & (STOP | GRANT | DETACHED) -> // on_alarm.
        store(IN_RUNTIME(me), true);
        full_fence();
        preempt_self();
        seen = 0;
        leave()
    :: calls == 2 - me -> break
    od;

    // Its goroutine ends, and the M finds nothing more to run.
    store(IN_RUNTIME(me), true);
    spin_lock(SCHEDULER_LOCK);
    preempted[me] = false;
    if :: granted_to == me -> hand_on() :: else fi;
    spin_unlock(SCHEDULER_LOCK)
}

active proctype monitor() {
    byte held_by, round;
    bool taken;
    do
    :: round < 2 ->
        round++;
        spin_lock(SCHEDULER_LOCK);
        held_by = granted_to;
        if
        :: held_by == NOBODY
        :: held_by != NOBODY -> attention[held_by] = attention[held_by] | STOP // press.
        :: held_by != NOBODY ->
            processor_take(held_by);
            if
            :: taken -> hand_on()                                   // take.
            :: taken -> preempted[held_by] = true; hand_on()        // borrow, and the loan's end.
            :: else
            fi
        fi;
        d_step { taken = false; held_by = 0 }
        spin_unlock(SCHEDULER_LOCK)
    :: else -> break
    od
}
