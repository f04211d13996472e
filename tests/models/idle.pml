// Putting Ps to sleep and waking them: src/dispatch/idle.c; goro_machine_trade_processor and make_idle in
// src/dispatch/grant.c; goro_schedule in src/sched/schedule.c; goro_steal_or_sleep in src/sched/steal.c; and
// look_at and set_dormant in src/helpers/monitor.c.
//
// Three Ps. Goroutines on the first ready others, and a plain thread may add to the shared queue. The second
// is looking for work. The third is idle with no thread, or wants one. Then either a new thread may come, or
// the first goroutine may end. Any other may compute for good: nothing here may depend on preemption.
// Checked: in the end no goroutine is runnable while a P is idle, unless a P waits for a thread. And the
// monitor is needed for that only if a P's last look came while an addition to a run queue was still in a
// store buffer.
// A pinned thread that sleeps with its P does not trade it. That is left out: a P then waits for a thread.
//
// A section under the scheduler's lock is one step here, together with the test that leads to it. Adding to a
// queue is a buffered store; taking from one is an atomic instruction.

#define THREADS 2 // The two that add: the first M, and the plain thread.
#define LOCAL 0   // How many have been added to the first P's queue,
#define SHARED 1  // and to the shared queue.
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
bool started, thread_comes, monitor_dormant;
bool look_came_early; // Not in the code.

#define P processors[p]
#define queued(queue) (memory[queue] > taken[queue])
#define wants_spinner() (idle_count && !spinners)
#define needs_lookout() (idle_count && !spinners && !nappers)
#define is(q, what) (processors[q].state == what)
#define any_is(what) (is(0, what) || is(1, what) || is(2, what))
#define first_that_is(what) (is(0, what) -> 0 : (is(1, what) -> 1 : 2))
#define may_add() (added[LOCAL] + added[SHARED] < GOROUTINES)
#define sleeps(q) (is(q, idle) && processors[q].has_thread)

// Those down to make_idle are parts of one step.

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
#ifndef MISTAKE_monitor_stays_dormant
    monitor_dormant = false;
#endif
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
    if :: needs_lookout() -> wake_processor() :: else fi
}

inline spinning_end() {
    P.spinning = false;
    spinners--;
    if
#ifndef MISTAKE_last_lookout_wakes_no_successor
    :: needs_lookout() && idle_count + 1 < PROCESSORS -> wake_processor()
#endif
    :: queued(SHARED) -> wake_processor()
    :: else
    fi
}

inline trade_processor() {
    other = p;
    p = first_that_is(wanting);
    P.state = running;
    P.has_thread = true;
#ifndef MISTAKE_trade_drops_the_lookout
    spin_on(p);
#endif
    processors[other].has_thread = false;
    processors[other].rung = false;
    idle_add(other, false);
    other = 0
}

inline make_idle() {
    P.has_thread = false;
    P.rung = false;
    idle_add(p, false);
    if
#ifndef MISTAKE_threadless_processor_takes_no_last_look
    :: queued(SHARED) || idle_count < PROCESSORS && needs_lookout() -> wake_processor()
#endif
    :: else
    fi
}

inline ready_others() {
    do
    :: break
    :: atomic { may_add(); added[LOCAL]++; store(LOCAL, added[LOCAL]) }
        atomic { notify_local_work() }
    od
}

inline schedule() {
    skip;
find_work:
    atomic {
        if
        :: P.own_work -> P.own_work = false; goto found
        :: p == 0 && queued(LOCAL) -> taken[LOCAL]++; goto found
        :: queued(SHARED) -> taken[SHARED]++; goto found
        :: else
        fi
    }
    atomic { // goro_spinning_begin may refuse if another P spins.
        if :: skip -> spin_on(p) :: !P.spinning && spinners -> goto sleep fi
    }
    atomic { // A thief may leave work that has not waited long enough.
        if :: queued(LOCAL) -> taken[LOCAL]++; goto found :: queued(SHARED) -> goto find_work :: skip fi
    }

sleep: // goro_processor_sleep.
    atomic {
        check_run_queues = idle_count + 1 < PROCESSORS;
        if
        :: any_is(wanting) -> trade_processor(); check_run_queues = false; goto find_work
        :: !any_is(wanting) && check_run_queues && P.spinning && !nappers -> idle_add(p, true)
        :: !any_is(wanting) -> idle_add(p, false)
        fi;
        check_run_queues = check_run_queues && needs_lookout()
    }
    d_step { // work_appeared.
        appeared = queued(SHARED);
        check_run_queues = check_run_queues && !appeared
    }
    d_step {
        appeared = appeared || check_run_queues && queued(LOCAL);
        look_came_early = look_came_early || check_run_queues && !appeared && len(buffers[0].stores);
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
        :: p == 1 && thread_comes && !queued(SHARED) -> make_idle() // The goroutine blocks in the kernel,
        :: goto find_work                                           // or ends,
        :: skip                                                     // or computes for good.
        fi
    }
}

#define MACHINE_LOCALS byte p, other; bool appeared, check_run_queues

active proctype first_machine() {
    MACHINE_LOCALS;
    atomic {
        processors[2].has_thread = false;
        if
        :: processors[2].state = wanting; processors[2].own_work = true
        :: idle_add(2, false)
        fi;
        if :: thread_comes = true :: skip fi;
        started = true
    }
    ready_others();
    if
    :: !thread_comes -> full_fence(); schedule(); if :: p == 0 -> ready_others() :: else fi
    :: thread_comes
    fi
}

active proctype plain_thread() {
    byte other;
    started;
end:
    do
    :: atomic { may_add(); added[SHARED]++; store(SHARED, added[SHARED]) }
#ifndef MISTAKE_shared_adder_does_not_fence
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

// It looks only once nothing else can happen, so that it hides no other mistake.
active proctype monitor() {
    byte other;
    do
    :: d_step { !monitor_dormant && idle_count == PROCESSORS; monitor_dormant = true }
    :: atomic {
            timeout;
            if
#ifndef MISTAKE_monitor_is_no_backstop
            :: !monitor_dormant && is(0, running) && queued(LOCAL) && needs_lookout() ->
                assert(look_came_early);
                wake_processor()
#endif
            :: else -> break
            fi
        }
    od;
    assert(!idle_count || !(queued(LOCAL) || queued(SHARED)) || any_is(wanting))
}
