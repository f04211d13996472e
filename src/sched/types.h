// G, M and P. A G (goroutine) is a stack and what it waits for; an M (machine) is a thread; a P (processor)
// is the right to run Gs, with the queues and caches that go with it. Fields are grouped by who may touch
// them. docs/design.md tells how the three work together.
#pragma once

#include "base/list.h"
#include "base/spin.h"
#include "base/wheel.h"
#include "os/bell.h"
#include "os/thread.h"
#include "sched/settings.h"

struct go_call;
struct goro_goroutine;
struct goro_machine;
struct goro_processor;
struct goro_stack;

// The lock of every object that goroutines share; see sched/lock.h. Ready when zeroed.
struct goro_lock {
    _Atomic(uint64_t) owner; // The token of the P that may lock it without atomics, or 0.
    struct goro_spin spin;   // Guards the rest, and writes to `owner`.
    uint8_t revocations;
    uint16_t last_user;
    uint16_t probation;     // Uses by `last_user` still needed before it becomes the owner.
    _Atomic(uint16_t) uses; // Of the spin lock. One who waits can tell from it that the others have stopped.
};

// One P's side of the locks that it owns; see sched/bias.h.
struct goro_bias {
    GORO_OWN_LINE _Atomic(uint64_t) token;
    _Atomic(bool) busy; // The holder is inside a lock that it took without atomics.
    uint16_t user;      // The P's index plus one; 0 for a thread with no P.
    // The holder's.
    bool was_private; // It has a token, or has yet to answer for one.
    uint32_t countdown, penalty;
    uint64_t epoch;
    int64_t private_since, last_collision, backoff;
    int64_t time_lost; // An estimate of all that sharing locks with other Ps has cost it.
    // The revokers', and the holder's when it takes a token or retires one.
    struct goro_spin revoking;
    _Atomic(uint64_t) retired;       // Tokens up to this one are out of use.
    _Atomic(uint64_t) barrier_token; // The last one that took a barrier to revoke.
};

// A goroutine's place in a queue of waiters; see sched/wait.h.
struct goro_waiter {
    struct goro_link link;
    struct goro_goroutine *goroutine;
    void *data;     // For the queue's owner: an element to copy, a weight, and so on.
    bool contested; // Something else can also end this wait, so a waker must win the claim.
    bool selecting; // It is one case of a select.
};

// See sched/timer.h. Ready when zeroed.
struct goro_timer {
    const struct goro_timer_class *kind;
    _Atomic(struct goro_processor *) processor; // Whose wheel it is in, or NULL.
    struct goro_wheel_entry entry;
};

enum goro_wait_reason {
    GORO_NOT_WAITING,
    GORO_WAIT_SEND,
    GORO_WAIT_RECEIVE,
    GORO_WAIT_SELECT,
    GORO_WAIT_FOREVER, // A nil channel or an empty select.
    GORO_WAIT_SLEEP,
    GORO_WAIT_MUTEX,
    GORO_WAIT_READ_LOCK,
    GORO_WAIT_WRITE_LOCK,
    GORO_WAIT_WAITGROUP,
    GORO_WAIT_CONDITION,
    GORO_WAIT_ONCE,
    GORO_WAIT_SEMAPHORE,
    GORO_WAIT_GROUP,
    GORO_WAIT_IO,
    GORO_WAIT_STACK,
};

// Runs on a goroutine after its function has returned (`result` is what an int function returned) or called
// go_exit (`result` is 0). It runs outside the runtime, and may block.
typedef void goro_epilogue(void *argument, int result);

// What only the goroutine itself uses. It lies at the top of its stack, or in a plain thread's M.
struct goro_frame {
    void *deferred, *recovery; // src/panic's.
    void *locals;              // Goroutine-local storage, and what destroys it when the goroutine ends.
    void (*destroy_locals)(struct goro_frame *frame);
    goro_epilogue *epilogue;
    void *epilogue_argument;
    int counted; // For an epilogue that counts: this goroutine, and those whose ends it has taken over.
    uint32_t return_window; // The last window in which it was counted as back from a blocking call.
};

enum { GORO_INLINE_CALL_SIZE = 64, GORO_NAME_SIZE = 64 };

struct goro_goroutine {
    // The saved context. NULL before the first run, and from resumption until the next switch is complete.
    _Atomic(void *) context;
    struct goro_goroutine *next; // In the global queue.
    _Atomic(uint64_t) id;        // 0 in a free record, and for a plain thread.
    struct goro_stack *stack;    // NULL until it first runs.
    union {
        int64_t waiting_since;        // Roughly.
        struct goro_goroutine *ahead; // In the global queue: one that is further on, to prefetch.
    };
    int result; // What its park returns.
    int saved_errno;
    _Atomic(uint8_t) wait_reason; // Set by the goroutine before it can be woken; cleared by its waker.
    _Atomic(bool) check_guard;    // Its stack may have lost its guard; see sched/guard.c.
    bool plain;                   // It stands for a plain thread.
    bool call_is_separate, epilogue_counts;
    uint16_t depth; // One more than its parent's. Wrapping only changes the order in which goroutines run.
    // The thread that sleeps until this goroutine is woken or picked: a plain or a pinned one.
    _Atomic(struct goro_machine *) machine;

    union {
        struct { // Until it starts.
            union {
                uint64_t inline_call[GORO_INLINE_CALL_SIZE / sizeof(uint64_t)];
                struct go_call *separate_call;
            };
            goro_epilogue *epilogue;
            void *epilogue_argument;
            size_t stack_size;  // 0 for the default.
            int64_t refused_at; // When it first found no stack, or 0.
        };
        struct { // Once started.
            struct goro_waiter waiter;
            _Atomic(void *) winner; // In a contested wait: the waiter or timer that ended it.
            union {
                uint64_t word; // A small element that it is blocked sending, with no deadline.
                struct goro_timer timer;
            };
        };
    };

    // For diagnostics.
    char *name;
    void (*function)(void);
    const void *start_site;
    void *observer; // src/debug's.
};

_Static_assert(offsetof(struct goro_goroutine, timer.entry) % GORO_CACHE_LINE == 0,
               "the wheel fetches one cache line for each entry");

// Reasons for an M to leave the fast paths.
enum goro_attention {
    GORO_ATTEND_GRANT = 1 << 0,    // `granted` may differ from `processor`.
    GORO_ATTEND_DETACHED = 1 << 1, // It has no P.
    GORO_ATTEND_YIELD = 1 << 2,    // Its goroutine should yield at its next call that can block.
    GORO_ATTEND_STOP = 1 << 3,     // It should give up its P as soon as it is outside the runtime.
    GORO_ATTEND_FENCE = 1 << 4,    // There is no process-wide barrier, so it must fence for itself.
    GORO_ATTEND_OBSERVED = 1 << 5, // Hooks are on.
    GORO_ATTEND_CHORES = 1 << 6,   // Its next switch should go through the scheduler.
    GORO_ATTEND_FORKED = 1 << 7,   // It is the child of a fork.
};

enum goro_machine_role {
    GORO_MACHINE_PLAIN,  // One of the program's threads.
    GORO_MACHINE_WORKER, // Runs goroutines.
    GORO_MACHINE_HELPER, // The monitor or the caretaker.
};

// The Itanium C++ ABI's per-thread state.
struct goro_exceptions {
    void *caught;
    unsigned in_flight;
};

struct goro_machine {
    // The thread's own. Others read `in_runtime` and set bits in `attention`.
    GORO_OWN_LINE _Atomic(bool) in_runtime;
    uint8_t role;
    _Atomic(uint32_t) attention;
    uint32_t pins; // Pthread locks held, plus one under go_lock_thread. While it is not 0, `current` stays.
    uint32_t thread_locks; // Nesting of go_lock_thread.
    struct goro_processor *processor;
    struct goro_bias *bias; // The P's, or `no_bias`.
    struct goro_goroutine *current;
    int *errno_location;
    uint64_t random;
    struct goro_exceptions *exceptions; // The C++ runtime's record for this thread, or an empty one.

    // What a goroutine leaves for the scheduler's stack.
    _Atomic(void *) scheduler_context;
    struct goro_goroutine *picked;
    struct goro_stack *dead_stack;
    bool retiring; // Its goroutine ended under go_lock_thread.
    bool was_preempted;
    _Atomic(bool) unused_flag; // For a switch to clear when it stays inside the runtime.
    void *observer;            // src/debug's.

    // Under the scheduler's lock.
    GORO_OWN_LINE struct goro_processor *granted; // The truth, of which `processor` is the thread's copy.
    struct goro_link link;                        // In the spare, preempted, pinned or exited list.
    struct goro_link all;
    bool preempted;    // It is in the preempted list, asleep or about to be stopped.
    bool detached;     // It runs a goroutine without a P, or is preempted.
    bool blocked;      // It lost its P while in a blocking call, and has not come back.
    bool first;        // It is go_main's caller.
    int64_t slice_end; // Of a preempted one: kept while its P is lent out, else 0.

    _Atomic(struct goro_inquiry *) inquiry; // See debug/threads.c.
    struct goro_bell bell;
    struct goro_spin_record spins;
    bool unhurried; // In this wait, a plain thread need not be rung until its waker switches; see
                    // sched/ready.c.
    struct goro_thread thread;
    struct goro_bias no_bias;
    struct goro_goroutine plain_goroutine;
    struct goro_frame plain_frame;
};

enum { GORO_RUN_QUEUE_SIZE = GORO_CHECKED ? 4 : 256 };

// See sched/run_queue.h.
struct goro_run_queue {
    struct goro_lock lock;
    _Atomic(struct goro_goroutine *) next;
    _Atomic(uint32_t) head, tail;
    struct goro_goroutine *ring[GORO_RUN_QUEUE_SIZE];
};

// Free blocks of one size; see sched/pool.h.
struct goro_pool_cache {
    void *blocks, *full_batch;
    size_t count;
};

enum { GORO_POOL_CLASSES = 17, GORO_STACK_CACHE_SIZE = GORO_CHECKED ? 2 : 64 };

// A P's share of the poller; see sched/poller.h. Ready when zeroed.
struct goro_poller {
    _Atomic(int) descriptor_plus_one;
    _Atomic(long) waiters;
};

enum goro_processor_state {
    GORO_PROCESSOR_RETIRED, // Beyond go_maxprocs.
    GORO_PROCESSOR_IDLE,    // Nothing to run. Its M, if it has one, sleeps.
    GORO_PROCESSOR_WANTING, // Waits for a thread.
    GORO_PROCESSOR_RUNNING,
};

struct goro_processor {
    // The holder's. Others read the atomic ones.
    GORO_OWN_LINE int budget;   // Switches left before the next round of chores.
    int open_stacks;            // Goroutines started less those ended, since the queue was last empty.
    _Atomic(uint64_t) switches; // Goroutines given the P.
    uint64_t turns;             // Those of them that came from the ring.
    int64_t now;                // The time of the last chores.
    struct goro_run_queue queue;

    uint32_t index;
    uint32_t stack_count;
    _Atomic(struct goro_goroutine *) threads_to_ring;
    uint64_t last_id, id_limit;
    _Atomic(uint64_t) created, ended, steals;
    struct goro_pool_cache pools[GORO_POOL_CLASSES];
    struct goro_stack *stacks[GORO_STACK_CACHE_SIZE];

    struct { // See sched/schedule.c.
        uint64_t switches, turns, switches_at_poll;
        int64_t polled, breadth_at, phase_end;
        unsigned standstills; // Rounds in a row that found the ring occupied and unmoved.
        bool preempted_phase, express;
        uint64_t stack_retry_after; // A count of ended goroutines.
        _Atomic(int64_t) done_at, lent_until;
    } chores;

    struct { // See sched/run_queue.c.
        uint64_t switches;
        size_t limit;
    } burst;

    struct { // See sched/search.c.
        bool spinning, saw_activity, victim_was_computing;
        int64_t patience, spin, idle_since, stole_at;
        struct goro_spin_record spins;
        int64_t lost_at_steal, lost_at_review, reviewed_at;
        uint64_t switches_at_review;
        double hindrance;
    } search;
    _Atomic(bool) resting; // See sched/solo.c.

    GORO_OWN_LINE struct goro_lock timer_lock;
    _Atomic(int64_t) next_timer; // No timer is due before this. Written under `timer_lock`.
    struct goro_wheel wheel;

    GORO_OWN_LINE struct goro_poller poller;

    // What thieves have seen of it. Races only blur their timing.
    GORO_OWN_LINE struct {
        _Atomic(uint64_t) switches;
        _Atomic(int64_t) switched_at, called_at, work_since, robbed_at;
    } seen;

    // Under the scheduler's lock.
    GORO_OWN_LINE _Atomic(int) state;
    _Atomic(struct goro_machine *) machine;
    struct goro_link link; // In the idle or wanting list.
    bool napping;
    int64_t wanting_since;
    _Atomic(uint64_t) resumed_switch; // The value of `switches` when a preempted thread was last given it.

    struct { // The monitor's.
        uint64_t switches;
        int64_t since, first_cpu_time, cpu_time, sampled_at, ran_at, asked_at;
    } watch;
    int64_t no_loans_until; // The monitor's.
};
