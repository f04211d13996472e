// M: the record of a thread that runs goroutines or calls goro.
#pragma once

#include "base/spin.h"
#include "core/goroutine.h"
#include "os/bell.h"
#include "os/thread.h"
#include "os/traits.h"

// One P's side of the locks that it owns; see lock/bias.h.
struct goro_bias {
    GORO_OWN_LINE _Atomic(uint64_t) token;
    _Atomic(bool) busy; // The holder is inside a lock that it took without atomics.
    uint16_t user;      // The P's index plus one; 0 for a thread with no P.
    // The holder's.
    bool was_private; // It has a token, or has yet to notice that it was revoked.
    uint32_t countdown, penalty;
    uint64_t epoch;
    int64_t private_since, last_collision, backoff;
    int64_t time_lost; // Waiting for locks that other Ps were using.
    // The revokers', and the holder's when it takes a token or retires one.
    struct goro_spin revoking;
    _Atomic(uint64_t) retired;       // Tokens up to this one are out of use.
    _Atomic(uint64_t) barrier_token; // The last one that took a barrier to revoke.
    _Atomic(uint64_t) revocations;
};

enum goro_machine_role : uint8_t {
    GORO_MACHINE_PLAIN,  // One of the program's threads.
    GORO_MACHINE_WORKER, // Runs goroutines.
    GORO_MACHINE_HELPER, // The monitor or the caretaker.
};

// A worker's state. Every change goes through goro_machine_change, under the scheduler's lock.
//
//   From               To         Who
//   SPARE, PINNED,
//   DETACHED, BLOCKED  HOLDING    whoever grants it a P, itself included
//   SPARE              DETACHED   go_main's caller, if every P is busy; or a goroutine's own thread
//   HOLDING            SPARE      itself, giving up its P between goroutines
//   HOLDING            DETACHED   itself, giving up its P under a goroutine; or the monitor, taking it
//   DETACHED           BLOCKED    the monitor, which saw it asleep in the kernel; or itself, by a hint
//   BLOCKED            DETACHED   itself, at its first call or signal afterwards
//   DETACHED           PREEMPTED  itself, when asked to stop; or the monitor, borrowing its P
//   PREEMPTED          DETACHED   whoever takes it out of the list of preempted threads
//   DETACHED           PINNED     itself, as its pinned goroutine waits without a P
//   DETACHED, BLOCKED  SPARE      itself, once its goroutine has left it
//   SPARE              ENDED      itself
enum goro_machine_state : uint8_t {
    GORO_MACHINE_SPARE,     // It has no P and no goroutine.
    GORO_MACHINE_HOLDING,   // It has been granted a P.
    GORO_MACHINE_DETACHED,  // It runs a goroutine without a P.
    GORO_MACHINE_BLOCKED,   // It lost its P in a blocking call, and has not been seen since.
    GORO_MACHINE_PREEMPTED, // It waits for a P in mid-goroutine, or soon will.
    GORO_MACHINE_PINNED,    // It sleeps until its parked goroutine is picked.
    GORO_MACHINE_ENDED,
};

// Messages that make an M leave the fast paths. They are not states: any thread may send one at any time.
enum goro_attention {
    GORO_ATTEND_GRANT = 1 << 0,    // `granted` may differ from `processor`.
    GORO_ATTEND_DETACHED = 1 << 1, // It has no P.
    GORO_ATTEND_YIELD = 1 << 2,    // Its goroutine should yield at its next call that can block.
    GORO_ATTEND_STOP = 1 << 3,     // It should give up its P as soon as it is outside the runtime.
    GORO_ATTEND_FENCE = 1 << 4,    // There is no process-wide barrier, so it must fence for itself.
    GORO_ATTEND_OBSERVED = 1 << 5, // Hooks are on.
    GORO_ATTEND_ROUND = 1 << 6,    // Its P's round is overdue, and should end at the next switch.
    GORO_ATTEND_FORKED = 1 << 7,   // It has forked, and this is its first call in the child.
    GORO_ATTEND_CXX = 1 << 8,      // It may not know of every C++ runtime; see sched/exceptions.h.
};

// The Itanium C++ ABI's per-thread state.
struct goro_exceptions {
    void *caught;
    unsigned in_flight;
};

enum { GORO_MOST_CXX_RUNTIMES = 8, GORO_MOST_LISTED_LOCKS = 16 };

struct goro_machine {
    // The thread's own. Others read `in_runtime` and set bits in `attention`.
    GORO_OWN_LINE _Atomic(bool) in_runtime;
    enum goro_machine_role role;
    _Atomic(uint32_t) attention;
    uint32_t pins;         // What keeps `current` on this thread; see core/pins.h.
    uint32_t thread_locks; // Nesting of go_lock_thread, plus one with `own_thread`.
    struct goro_processor *processor;
    struct goro_bias *bias; // The P's, or `no_bias`.
    struct goro_goroutine *current;
    int *errno_location;
    uintptr_t errno_mark; // That address, inverted; see frames/errno_address.c.
    uint64_t random;
    struct goro_exceptions *exceptions; // Not empty, if any of `cxx_records` may not be.
    uint32_t locks_held;                // Of libc's. Each is a pin.
    struct goro_usual_traits usual_traits;

    // What a goroutine leaves for the scheduler's stack.
    _Atomic(void *) scheduler_context;
    struct goro_goroutine *picked;
    struct goro_stack *dead_stack;
    uint32_t wrong_guesses;    // See frames/sites.h.
    bool ending;               // Its goroutine ended while pinned, so the thread ends too.
    bool own_thread;           // It runs one goroutine, on the thread's real stack.
    bool was_preempted;        // Its goroutine kept the thread through a preemption.
    _Atomic(bool) unused_flag; // For a switch to clear when it stays inside the runtime.
    void *observer;            // src/debug's.

    // Under the scheduler's lock.
    GORO_OWN_LINE struct goro_processor *granted; // The truth, of which `processor` is the thread's copy.
    struct goro_link link;                        // In the spare, preempted or ended list.
    struct goro_link all;
    enum goro_machine_state state;
    uint8_t lane_of_origin; // The lane that it was serving when it last lost a P.
    bool first;             // It is go_main's caller.
    bool lingers;           // It has ended, but its thread stays for its child processes.
    int64_t slice_end;      // Of a preempted one: kept while its P is on loan, else 0.

    _Atomic(struct goro_inquiry *) inquiry; // See debug/threads.c.
    const void *signal_context;             // While the thread is in the alarm's handler.
    struct goro_bell bell;
    struct goro_spin_record spins;
    bool ring_at_next_switch; // For a plain thread, in this wait; see dispatch/ready.c.
    struct goro_thread thread;
    size_t cxx_record_count;
    struct goro_exceptions *cxx_records[GORO_MOST_CXX_RUNTIMES]; // This thread's, in each C++ runtime.
    const void *locks[GORO_MOST_LISTED_LOCKS]; // The first of `locks_held`; see wrappers/held_locks.h.
    struct goro_bias no_bias;
    struct goro_goroutine plain_goroutine;
    struct goro_frame plain_frame;
    _Atomic(struct goro_machine *) next_plain, *plain_place; // In the list of sched/machine.c.
};

void goro_machine_change(struct goro_machine *m, enum goro_machine_state to);

GORO_INLINE struct goro_machine *goro_machine_of(struct goro_link *link) {
    return link ? container_of(link, struct goro_machine, link) : NULL;
}

extern GORO_HIDDEN thread_local struct goro_machine *goro_this_machine;

// The calling thread's M, or NULL before its first call. A compiler would keep the thread pointer across a
// park, so the load is spelled out. cmake/Library.cmake says when it goes through a descriptor.
GORO_INLINE struct goro_machine *goro_machine(void) {
    struct goro_machine *m;
#if defined(GORO_TLS_DESCRIPTORS) && defined(__x86_64__)
    __asm__ volatile("lea goro_this_machine@tlsdesc(%%rip), %0\n\t"
                     "call *goro_this_machine@tlscall(%0)\n\tmov %%fs:(%0), %0"
                     : "=a"(m)::"memory", "cc");
#elif defined(GORO_TLS_DESCRIPTORS)
    __asm__ volatile("adrp x0, :tlsdesc:goro_this_machine\n\t"
                     "ldr x1, [x0, :tlsdesc_lo12:goro_this_machine]\n\t"
                     "add x0, x0, :tlsdesc_lo12:goro_this_machine\n\t"
                     ".tlsdesccall goro_this_machine\n\tblr x1\n\t"
                     "mrs x1, tpidr_el0\n\tldr %0, [x1, x0]"
                     : "=r"(m)::"x0", "x1", "x30", "memory", "cc");
#elif defined(__x86_64__)
    __asm__ volatile("mov goro_this_machine@gottpoff(%%rip), %0\n\tmov %%fs:(%0), %0" : "=r"(m)::"memory");
#else
    void *offset;
    __asm__ volatile("adrp %1, :gottprel:goro_this_machine\n\t"
                     "ldr %1, [%1, :gottprel_lo12:goro_this_machine]\n\t"
                     "mrs %0, tpidr_el0\n\tldr %0, [%0, %1]"
                     : "=r"(m), "=r"(offset)::"memory");
#endif
    return m;
}

// Leaves the runtime; see sched/enter.h.
GORO_INLINE void goro_leave(struct goro_machine *m) {
    goro_checked_assert(load_relaxed(&m->in_runtime) && !load_relaxed(&m->bias->busy));
    goro_checked_assert(!goro_holds_lock_from(GORO_RANK_OBJECT));
    store_release(&m->in_runtime, false); // Pairs with the load in goro_processor_take.
}

// Waits on the M's bell, as goro_bell_wait_on_queue does. While the runtime lacks its helper threads it wakes
// now and then to stand in for them, and tries again to start them.
bool goro_machine_wait(struct goro_machine *m, int64_t deadline, int queue);

// The same with no queue, for a thread that has no P and expects another to ring. It spins first, if that has
// been paying.
bool goro_machine_await_ring(struct goro_machine *m, int64_t deadline);
