// P: the right to run goroutines, with the queues and caches that go with it. Each part belongs to one
// folder, which its comment names, and the parts are grouped by which threads write them.
#pragma once

#include "core/machine.h"
#include "core/policy.h"
#include "core/settings.h"

// The lock of every object that goroutines share; see lock/lock.h. Ready when zeroed.
struct goro_lock {
    _Atomic(uint64_t) owner; // The token of the P that may lock it without atomics, or 0.
    struct goro_spin spin;   // Guards the rest, and writes to `owner`.
    uint16_t last_user;
    uint16_t probation;     // Uses by `last_user` still needed before it becomes the owner.
    _Atomic(uint16_t) uses; // Of the spin lock. One who waits can tell from it that the others have stopped.
};

// The kinds of runnable work. The lanes that have some share a P's time equally; see dispatch/share.c.
enum goro_lane {
    GORO_LANE_EVENTS, // Woken from outside the goroutines: by a timer, a descriptor or a plain thread.
    GORO_LANE_WOKEN,  // Woken by a goroutine, or back from a blocking call.
    GORO_LANE_NESTED, // Not started, and part of a tree of spawns.
    GORO_LANE_FRESH,  // Not started, and the root of any tree that it spawns.
    GORO_LANE_BUSY,   // Has yielded, or runs more than it waits.
    GORO_QUEUE_LANES,
    GORO_LANE_PREEMPTED = GORO_QUEUE_LANES, // Threads, not goroutines, in one list for all Ps.
    GORO_LANES,
    GORO_NO_LANE = GORO_LANES,
};

// src/queue: the goroutines of one lane; see queue/deque.h.
struct goro_deque {
    struct goro_goroutine **slots;
    uint32_t mask; // The capacity, which is a power of two, less one.
    uint32_t head;
    _Atomic(uint32_t) length;
};

// src/queue; see queue/run_queue.h.
struct goro_run_queue {
    struct goro_lock lock;
    _Atomic(struct goro_goroutine *) next;
    _Atomic(uint32_t) occupied; // A bit for each lane that is not empty.
    // The holder's.
    uint8_t favoured;   // A bit for the lane whose round it is, and for each after it.
    uint8_t closed;     // A bit for each lane that this round may not pass to.
    uint8_t serving;    // The lane that the running goroutine, or the one that woke it, was taken from.
    bool lane_advanced; // One has been taken from some lane in this round.
    struct goro_deque lanes[GORO_QUEUE_LANES];
    struct goro_goroutine *first_slots[GORO_QUEUE_LANES][GORO_BATCH];
};

// src/dispatch: when a start may widen the trees of spawns; see dispatch/share.c.
struct goro_widening {
    int64_t deadline, interval;
    uint32_t nested_before; // The length of the nested lane before the last such start.
    bool has_ended;         // It has been that short again, so the branch which that start opened is over.
};

// src/dispatch: how the P's time is shared; see dispatch/share.c. The holder's, or under the scheduler's lock
// while it has none.
struct goro_share {
    int64_t debts[GORO_LANES + 1];
    int budgets[GORO_LANES + 1];
    uint8_t lane;      // Whose round it is.
    uint64_t switches; // The P's, as the round began.
    int64_t owed_to_newest[GORO_LANE_WOKEN + 1];
    struct goro_widening fresh, nested;
    _Atomic(uint64_t) rounds, demotions, widenings;
};

// src/dispatch; see dispatch/preempt.c. Written as `share` is.
struct goro_loan {
    _Atomic(int64_t) since; // 0 unless the P is on loan.
    _Atomic(int64_t) next_at;
    uint8_t lender_lane;
};

// src/memory: free blocks of one size; see memory/pool.h.
struct goro_pool_cache {
    void *blocks, *full_batch;
    size_t count;
};

enum { GORO_POOL_SIZES = 16, GORO_POOL_CLASSES = 1 + 2 * GORO_POOL_SIZES };
enum { GORO_STACK_CACHE_SIZE = GORO_CHECKED ? 2 : 64 };

// src/memory.
struct goro_caches {
    uint32_t stack_count;
    struct goro_pool_cache pools[GORO_POOL_CLASSES];
    struct goro_stack *stacks[GORO_STACK_CACHE_SIZE];
};

// src/events; see events/timer.h.
struct goro_timers {
    struct goro_lock lock;
    _Atomic(int64_t) earliest; // No timer is due before this. Written under the lock.
    _Atomic(long) acting;      // The timers in the wheel that are not passive. Written under the lock.
    _Atomic(long) readers;     // Waits, begun on this P, for the channel of any timer.
    struct goro_wheel wheel;
};

// src/events: a P's poller; see events/poller.h. Ready when zeroed.
struct goro_poller {
    _Atomic(int) descriptor_plus_one;
    _Atomic(bool) slept_on; // By the P's thread; see events/poller.c.
    _Atomic(long) waiters;
};

// src/sched: the goroutines that have begun and ended here.
struct goro_counts {
    uint64_t last_id, id_limit;
    _Atomic(uint64_t) created, ended;
    uint64_t stack_retry_after; // A count of ended goroutines.
};

// src/sched: the P as a thief; see sched/steal.c.
struct goro_search {
    bool saw_activity, may_spin;
    int64_t idle_since, polled_at;
    int64_t stole_at, lost_before; // When it last stole, and its locks' `time_lost` then.
    struct goro_processor *victim; // Of a steal that has yet to be judged.
    struct goro_spin_record spins;
    _Atomic(uint64_t) steals;
};

// src/sched: what thieves have seen of the P. Races only blur their timing.
struct goro_victim {
    _Atomic(uint64_t) switches;
    _Atomic(int64_t) work_since, respite, respite_end;
    _Atomic(int64_t) shielded_until; // Until then, not even work behind a slow turn is taken.
};

// src/helpers: what the monitor has seen of the running goroutine.
struct goro_sighting {
    uint64_t switches;
    int64_t since, first_cpu_time, cpu_time, sampled_at, ran_at, asked_at;
    bool watched; // The monitor will wake for its poller.
};

// Changes under the scheduler's lock; see dispatch/grant.c and dispatch/idle.c.
enum goro_processor_state {
    GORO_PROCESSOR_UNUSED,  // Beyond go_maxprocs.
    GORO_PROCESSOR_IDLE,    // Nothing to run. Its M, if it has one, sleeps.
    GORO_PROCESSOR_WANTING, // Waits for a thread.
    GORO_PROCESSOR_RUNNING,
};

struct goro_processor {
    // The holder's. Others read the atomic ones.
    GORO_OWN_LINE int budget; // Switches left in this round.
    uint32_t index;
    _Atomic(uint64_t) switches; // Goroutines given the P.
    int64_t now;                // When the round began.
    struct goro_run_queue queue;
    struct goro_counts counts;
    struct goro_caches caches;
    struct goro_share share;
    struct goro_loan loan;
    struct goro_search search;
    bool spinning;                     // It is counted among the spinning Ps; see dispatch/idle.c.
    _Atomic(int64_t) events_served_at; // When it last saw to its timers and descriptors.
    _Atomic(struct goro_goroutine *) threads_to_ring;

    GORO_OWN_LINE struct goro_timers timers;
    GORO_OWN_LINE struct goro_poller poller;
    GORO_OWN_LINE struct goro_victim seen;

    // Under the scheduler's lock.
    GORO_OWN_LINE _Atomic(int) state;
    _Atomic(struct goro_machine *) machine;
    struct goro_link link; // In the idle or wanting list.
    bool napping;
    int64_t wanting_since;
    int64_t waited_in_vain_at;        // When the monitor last gave up waiting for a thread for it.
    _Atomic(uint64_t) resumed_switch; // The value of `switches` when a preempted thread was last given it.

    _Atomic(uint64_t) overdue_switch; // The value of `switches` in the last turn that was asked to end.

    struct goro_sighting sighting;
};

GORO_INLINE struct goro_processor *goro_processor_of(struct goro_link *link) {
    return link ? container_of(link, struct goro_processor, link) : NULL;
}

// A descriptor that is readable while `poller` has events, or -1 if it has never been used.
GORO_INLINE int goro_poller_descriptor(struct goro_poller *poller) {
    return load_acquire(&poller->descriptor_plus_one) - 1;
}

// Whether anyone waits for one of its descriptors. While someone does, no deadlock is reported, and the
// runtime cannot shut down.
GORO_INLINE bool goro_poller_has_waiters(struct goro_poller *poller) {
    return load_relaxed(&poller->waiters) > 0;
}
