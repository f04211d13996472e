// Sleeping and waking of Ms: src/dispatch/idle.c, goro_schedule and find_work in schedule.c, goro_search, and
// goro_machine_trade_processor and claim_threadless in processor.c.
//
// Three Ps. A goroutine on the first readies others, and a plain thread may add to the global queue. The
// second is looking for work. The third is idle with no thread, or wants one. Then either a new thread may
// come, or the first goroutine ends. Any other may compute for good: nothing here may depend on preemption.
// Checked: in the end no goroutine is runnable while a P is idle, unless a P waits for a thread.
//
// A section under the scheduler's lock is one step here, together with the test that leads to it. Adding to a
// queue is a buffered store; taking from one is an atomic instruction.

#define THREADS 2 // The two that add: the first M, and the plain thread.
#define LOCAL 0   // How many have been added to the first P's queue,
#define GLOBAL 1  // and to the global queue.
#define CELLS 2
#include "store_buffers.pml"

#define PROCESSORS 3
#define GOROUTINES 2

mtype = {running, idle, wanting};

typedef Processor {
    mtype state = running;
    bool has_thread = true, spinning, napping, rung;
    bool own_work // What its last thread left.
}
Processor processors[PROCESSORS];

byte idle_count, spinners, nappers;
byte added[CELLS], taken[CELLS];
bool started, thread_comes;

#define P processors[p]
#define queued(queue) (memory[queue] > taken[queue])
#define wants_spinner() (idle_count && !spinners)
#define is_unwatched() (idle_count && !spinners && !nappers)
#define is(q, what) (processors[q].state == what)
#define any_is(what) (is(0, what) || is(1, what) || is(2, what))
#define first_that_is(what) (is(0, what) -> 0 : (is(1, what) -> 1 : 2))
#define sleeps(q) (is(q, idle) && processors[q].has_thread)

// Those down to trade_processor are parts of one step.

inline idle_add(q, nap) {
    processors[q].state = idle;
    idle_count++;
    nappers = nappers + nap;
    spinners = spinners - processors[q].spinning;
    processors[q].napping = nap;
    processors[q].spinning = false
}

inline idle_remove(q, to_spin) {
    processors[q].state = running;
    processors[q].spinning = to_spin || processors[q].napping;
    idle_count--;
    spinners = spinners + processors[q].spinning;
    nappers = nappers - processors[q].napping;
    processors[q].napping = false
}

inline spin_on(q) {
    spinners = spinners + !processors[q].spinning;
    processors[q].spinning = true
}

inline wake_processor() {
    if
    :: wants_spinner() ->
        if // Those with a thread come first.
        :: sleeps(0) -> other = 0
        :: sleeps(1) -> other = 1
        :: sleeps(2) -> other = 2
        :: else -> other = first_that_is(idle)
        fi;
        idle_remove(other, true);
        if
        :: processors[other].has_thread -> processors[other].rung = true
        :: else -> processors[other].state = wanting
        fi;
        other = 0
    :: else
    fi
}

inline notify_local_work() {
    if :: is_unwatched() -> wake_processor() :: else fi
}

inline spinning_end() {
    P.spinning = false;
    spinners--;
    if
#ifndef MISTAKE_last_watcher_wakes_no_successor
    :: is_unwatched() && idle_count + 1 < PROCESSORS -> wake_processor()
#endif
    :: queued(GLOBAL) -> wake_processor()
    :: else
    fi
}

inline trade_processor() {
    other = p;
    p = first_that_is(wanting);
    P.state = running;
    P.has_thread = true;
#ifndef MISTAKE_trade_drops_the_watcher
    spin_on(p);
#endif
    processors[other].has_thread = false;
    processors[other].rung = false;
    idle_add(other, false);
    other = 0
}

inline schedule() {
    skip;
find_work:
    atomic {
        if
        :: P.own_work -> P.own_work = false; goto found
        :: p == 0 && queued(LOCAL) -> taken[LOCAL]++; goto found
        :: queued(GLOBAL) -> taken[GLOBAL]++; goto found
        :: else
        fi
    }
    atomic { // goro_spinning_begin may refuse if another P spins.
        if :: skip -> spin_on(p) :: !P.spinning && spinners -> goto sleep fi
    }
    atomic { // goro_search may leave work that has not waited long enough.
        if :: queued(LOCAL) -> taken[LOCAL]++; goto found :: queued(GLOBAL) -> goto find_work :: skip fi
    }

sleep: // goro_processor_sleep.
    atomic {
        check_run_queues = idle_count + 1 < PROCESSORS;
        if
        :: any_is(wanting) -> trade_processor(); check_run_queues = false; goto find_work
        :: !any_is(wanting) && check_run_queues && P.spinning && !nappers -> idle_add(p, true)
        :: !any_is(wanting) -> idle_add(p, false)
        fi;
        check_run_queues = check_run_queues && is_unwatched()
    }
    d_step { appeared = queued(GLOBAL); check_run_queues = check_run_queues && !appeared }
    d_step {
#ifndef MISTAKE_sleeper_only_fences
        !check_run_queues || len(buffers[0].stores) == 0; // The process-wide barrier.
#endif
        appeared = appeared || check_run_queues && queued(LOCAL);
        check_run_queues = false
    }
end_asleep:
    d_step {
        appeared || P.rung || P.napping;
        P.rung = false;
#ifdef MISTAKE_last_look_does_not_spin
        appeared = false;
#endif
        if :: P.state == idle -> idle_remove(p, appeared) :: else fi;
        appeared = false
    }
    goto find_work;

found:
    atomic { if :: P.spinning -> spinning_end() :: else fi }
    atomic {
        if :: p == 0 && queued(LOCAL) -> notify_local_work() :: else fi;
        if
        :: goto find_work // The goroutine ends,
        :: skip           // or computes for good.
        fi
    }
}

#define MACHINE_LOCALS byte p, other; bool appeared, check_run_queues

active proctype first_machine() {
    MACHINE_LOCALS;
    atomic {
        processors[2].has_thread = false;
        if
        :: idle_add(2, false)
        :: processors[2].state = wanting; processors[2].own_work = true
        fi;
        if :: thread_comes = true :: skip fi;
        started = true
    }
    do
    :: atomic { added[LOCAL] + added[GLOBAL] < GOROUTINES; added[LOCAL]++; store(LOCAL, added[LOCAL]) }
        atomic { notify_local_work() }
    :: break
    od;
    if
    :: !thread_comes -> full_fence(); schedule()
    :: thread_comes
    fi
}

active proctype plain_thread() {
    byte other;
    started;
end:
    do
    :: atomic { added[LOCAL] + added[GLOBAL] < GOROUTINES; added[GLOBAL]++; store(GLOBAL, added[GLOBAL]) }
#ifndef MISTAKE_global_adder_does_not_fence
        full_fence(); // goro_notify_shared_work.
#endif
        atomic { wake_processor() }
    od
}

active proctype second_machine() {
    MACHINE_LOCALS;
    atomic { started; p = 1 }
    schedule()
}

active proctype third_machine() {
    MACHINE_LOCALS;
end:
    d_step {
        thread_comes && any_is(wanting);
        p = first_that_is(wanting);
        P.state = running;
        P.has_thread = true
    }
    schedule()
}

active proctype judge() {
    timeout;
    assert(!idle_count || !(queued(LOCAL) || queued(GLOBAL)) || any_is(wanting))
}
