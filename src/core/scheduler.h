// What all Ps and Ms share. Nothing here is written on a goroutine's fast paths.
// base/spin.h gives the order of the locks.
#pragma once

#include "core/bells.h"
#include "core/processor.h"
#include "os/barrier.h"

struct goro_scheduler {
    // The idle Ps, spinning Ps and napping P, counted in one word; see dispatch/idle.c.
    GORO_OWN_LINE _Atomic(uint32_t) idleness;

    // Seldom written, and only under the lock.
    GORO_OWN_LINE _Atomic(uint32_t) processor_limit; // go_maxprocs.
    _Atomic(uint32_t) processors_used;               // The highest limit so far.
    _Atomic(uint32_t) preempted_count;
    _Atomic(bool) stopping;      // go_shutdown is ending the threads.
    _Atomic(bool) exiting;       // The process is ending, so nothing is preempted any more.
    _Atomic(bool) lacks_helpers; // The monitor or the caretaker could not be started yet.
    _Atomic(bool) has_barrier;   // goro_process_barrier works; see core/fence.h, which needs no lock.
    bool under_main;
    uint64_t main_id;              // The goroutine of go_main.
    _Atomic(bool) forked;          // This is the child of a fork, and has yet to call goro.
    struct goro_goroutine *forker; // The goroutine that made that fork, if one did.

    GORO_OWN_LINE struct goro_spin lock;
    struct goro_bell *to_ring; // Rung by goro_scheduler_unlock, so that the woken thread finds the lock free.
    struct goro_list idle_processors; // Those with a thread come first.
    struct goro_list wanting_processors;
    struct goro_list machines, spare_machines, preempted_machines, ended_machines;
    int machine_count, machine_limit;
    int machines_in[GORO_MACHINE_ENDED]; // Those in `machines`, by state.
    int machines_starting;               // Counted, but not yet in `machines`.
    bool creation_fails;                 // The last attempt to start a thread was refused.
    bool monitor_dormant;
    _Atomic(int64_t) thread_ended_at; // When an M last did.
    uint64_t trades; // Idle Ps left for ones that wanted a thread. Each counts as a switch, but ran nothing.
    _Atomic(uint64_t) preemptions, handoffs, loans, wakeups, spawner_pauses; // For go_stats.

    GORO_OWN_LINE _Atomic(int) parked_plain_threads;
    _Atomic(int) passive_threads;
    _Atomic(uint64_t) caught_signals; // See events/signals.h.
};

extern GORO_HIDDEN struct goro_scheduler goro_scheduler;
extern GORO_HIDDEN struct goro_processor goro_processors[GORO_MAX_PROCESSORS];

// The runtime's threads have been started. Channels and locks work without them.
extern GORO_HIDDEN _Atomic(bool) goro_running;

// Reads the settings and turns the hooks on, once. Call it outside the runtime.
void goro_initialize(void);

// In the child of a fork: the runtime has stopped, and only its settings remain.
void goro_scheduler_after_fork(struct goro_goroutine *forker);

// Not a real P: it holds the timers and counters of threads that have none. The monitor serves it.
extern GORO_HIDDEN struct goro_processor goro_outside;

GORO_INLINE struct goro_processor *goro_processor_or_outside(struct goro_machine *m) {
    return likely(m->processor) ? m->processor : &goro_outside;
}

// Its holder must give it up: go_maxprocs has shrunk, or the runtime is stopping. Needs no lock.
GORO_INLINE bool goro_processor_is_surplus(struct goro_processor *p) {
    return p->index >= load_relaxed(&goro_scheduler.processor_limit) ||
           load_relaxed(&goro_scheduler.stopping);
}

// Visits every P that has been used, then goro_outside.
#define GORO_EACH_PROCESSOR(p) \
    for (struct goro_processor * (p) = goro_next_processor(NULL); (p); (p) = goro_next_processor(p))

static inline struct goro_processor *goro_next_processor(struct goro_processor *p) {
    if (p == &goro_outside)
        return NULL;
    uint32_t index = p ? p->index + 1 : 0;
    return index < load_acquire(&goro_scheduler.processors_used) ? &goro_processors[index] : &goro_outside;
}

GORO_INLINE void goro_scheduler_lock(void) {
    goro_spin_lock(&goro_scheduler.lock, GORO_RANK_SCHEDULER);
}

GORO_INLINE void goro_scheduler_unlock(void) {
    struct goro_bell *bell = goro_scheduler.to_ring;
    goro_scheduler.to_ring = NULL;
    goro_spin_unlock(&goro_scheduler.lock);
    if (bell)
        goro_bell_ring(bell);
}

// Under the lock. The bell is one of the runtime's threads', which stay valid after the thread ends.
static inline void goro_scheduler_ring(struct goro_bell *bell) {
    if (goro_scheduler.to_ring)
        goro_bell_ring(goro_scheduler.to_ring);
    goro_scheduler.to_ring = bell;
}

// Under the lock: a thread that was asked for now would be made.
static inline bool goro_can_make_thread(void) {
    return goro_scheduler.machine_count < goro_scheduler.machine_limit && !goro_scheduler.creation_fails &&
           !load_relaxed(&goro_scheduler.lacks_helpers);
}

// Under the lock: the same, or there is a spare one.
static inline bool goro_can_get_thread(void) {
    return !goro_list_empty(&goro_scheduler.spare_machines) || goro_can_make_thread();
}

// Under the lock: sets that bit of attention in every worker that is listed.
void goro_tell_workers(enum goro_attention message);

// Changes whenever a goroutine is given a P.
uint64_t goro_total_switches(void);

// Changes only when a goroutine runs, and not when a thread passes from one P to another. Takes the lock.
uint64_t goro_total_progress(void);

// No timer, descriptor or signal can wake anybody. A quick test, which takes no lock.
bool goro_nothing_is_pending(void);

// Counts threads of the library's own that can never wake a goroutine, which must not hide a deadlock.
void goro_count_passive_threads(int change);
