// Stealing a stack's guard: src/memory/guard.c; and in src/sched, goro_take_context in switch.c, switch_to
// in park.c, create in spawn.c and goro_free_record in record.h.
//
// An M resumes and parks a goroutine. When that ends, its record is freed and used again, on the same stack,
// and is either resumed or inherits the stack with no switch. Another thread takes the oldest guard, twice.
// Checked: no goroutine runs without its guard. With WITHOUT_BARRIER, the resumer fences for itself.

#define THREADS 2
#define CONTEXT 0
#define CHECK_GUARD 1
#define ID 2
#define ON_STACK 3 // Whether `g->stack` is this stack.
#define STACK_LOCK 4
#define CELLS 5
#define BUFFERED_STORES 4
#include "store_buffers.pml"

bool started;
bool guarded = true;
bool running;

inline take_context() {
    store(CONTEXT, false);
#if defined(WITHOUT_BARRIER)
    full_fence();
#endif
    if
    :: load(CHECK_GUARD) -> // goro_guard_restore.
        spin_lock(STACK_LOCK);
        store(CHECK_GUARD, false);
        guarded = true;
        spin_unlock(STACK_LOCK)
    :: else
    fi
}

inline resume() {
    if
    :: take_context()
#ifndef WITHOUT_BARRIER
    :: store(CONTEXT, false); // switch_to, which puts the context back to take the slow way.
        if :: load(CHECK_GUARD) -> store(CONTEXT, true); take_context() :: else fi
#endif
    fi
}

active proctype machine() {
    byte id = 1, round;
    d_step { memory[CONTEXT] = true; memory[ID] = id; memory[ON_STACK] = true; started = true }
    resume();
    do
    :: round < 3 ->
        d_step { assert(guarded); running = true; round++ }
        running = false;
        if
        :: store(CONTEXT, true); resume() // It parks.
        :: store(ID, 0);                  // It ends.
            store(CONTEXT, true);         // The pool's link lies on the context word.
            store(CONTEXT, false);
            store(ON_STACK, false);
#ifdef MISTAKE_new_record_clears_the_flag
            store(CHECK_GUARD, false);
#endif
            id++;
            store(ID, id);
            store(ON_STACK, true);
            if
            :: store(CONTEXT, true); resume() // goro_goroutine_prepare.
            :: skip                           // It inherits the stack.
            fi
        fi
    :: else -> break
    od
}

active proctype taker() {
    byte id, round;
    started;
    do
    :: round < 2 ->
        round++;
        spin_lock(STACK_LOCK);
        store(CHECK_GUARD, true);
#if defined(WITHOUT_BARRIER) || defined(MISTAKE_taker_only_fences)
        full_fence();
#else
        process_barrier();
#endif
        id = load(ID); // is_suspended_on, one load at a time.
        if :: load(ON_STACK) :: else -> id = 0 fi;
        if :: load(CONTEXT) :: else -> id = 0 fi;
#ifndef MISTAKE_id_is_read_once
        if :: load(ID) == id :: else -> id = 0 fi;
#endif
        if :: id -> d_step { assert(!running); guarded = false; id = 0 } :: else fi;
        spin_unlock(STACK_LOCK)
    :: else -> break
    od
}
