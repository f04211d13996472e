// G: the record of a goroutine.
#pragma once

#include "base/list.h"
#include "base/wheel.h"

struct go_call;
struct goro_goroutine;
struct goro_machine;
struct goro_processor;
struct goro_stack;

// Every change goes through goro_goroutine_change.
//
//   From      To        Who
//   FREE      RUNNABLE  its spawner
//   RUNNABLE  RUNNING   the thread that is about to run it
//   RUNNING   RUNNABLE  itself, to yield
//   RUNNING   WAITING   itself, before any waker can find it
//   WAITING   RUNNABLE  the one waker that has claimed it, perhaps before it has parked
//   WAITING   RUNNING   itself, if it claims its own wait
//   RUNNING   FREE      itself, as it ends
//
// A goroutine that is preempted, or blocked in the kernel, is RUNNING: its M's state tells the rest.
enum goro_goroutine_state : uint8_t {
    GORO_GOROUTINE_FREE,
    GORO_GOROUTINE_RUNNABLE,
    GORO_GOROUTINE_RUNNING,
    // WAITING is any of the rest, which say for what.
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
    GORO_GOROUTINE_WAITING = GORO_WAIT_SEND,
};

// A goroutine's place in a queue of waiters; see dispatch/wake.h.
struct goro_waiter {
    struct goro_link link;
    struct goro_goroutine *goroutine;
    void *data;     // For the queue's owner: an element to copy, a weight, and so on.
    bool contested; // Something else can also end this wait, so a waker must win the claim.
    bool selecting; // It is one case of a select.
};

// See events/timer.h. Ready when zeroed.
struct goro_timer {
    const struct goro_timer_kind *kind;
    _Atomic(struct goro_processor *) processor; // Whose wheel it is in, or NULL.
    struct goro_wheel_entry entry;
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
    uint64_t parent;
    int counted;     // The ends that a counting epilogue will report: this one's, and earlier ones' here.
    unsigned spawns; // Goroutines that it has added to a long backlog; see sched/backlog.c.
};

enum { GORO_INLINE_CALL_SIZE = 64, GORO_NAME_SIZE = 64 };

struct goro_goroutine {
    // The saved context. NULL before the first run, and from resumption until the next switch is complete.
    _Atomic(void *) context;
    struct goro_goroutine *next; // In the shared queue.
    _Atomic(uint64_t) id;        // 0 in a free record, and for a plain thread.
    struct goro_stack *stack;    // NULL until it first runs.
    union {
        uint64_t parent;       // Until it starts: its spawner's id.
        int64_t waiting_since; // Once started. Roughly.
    };
    int result; // What its park returns.
    int saved_errno;
    _Atomic(enum goro_goroutine_state) state;
    _Atomic(bool) check_guard; // Its stack may have lost its guard; see memory/guard.c.
    bool plain;                // It stands for a plain thread.
    _Atomic(uint8_t) overrun;  // How much longer it has run than waited, lately; see dispatch/ready.c.
    bool spawns_nested;        // Its children go to GORO_LANE_NESTED.
    bool call_is_separate : 1, epilogue_counts : 1, own_thread : 1;
    // The thread that waits until this goroutine is woken or picked: a plain one, or a pinned one, for which
    // it changes under the scheduler's lock.
    _Atomic(struct goro_machine *) machine;

    union {
        struct { // Until it starts.
            union {
                uint64_t inline_call[GORO_INLINE_CALL_SIZE / sizeof(uint64_t)];
                struct go_call *separate_call;
            };
            goro_epilogue *epilogue;
            void *epilogue_argument;
            size_t stack_size; // 0 for the default.
            union {
                int64_t refused_at;           // When it first found no stack, or 0.
                struct goro_machine *sponsor; // See sched/own_thread.c. Under the scheduler's lock.
            };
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

static_assert(offsetof(struct goro_goroutine, timer.entry) % GORO_CACHE_LINE == 0,
              "the wheel fetches one cache line for each entry");

GORO_INLINE bool goro_is_waiting(enum goro_goroutine_state state) {
    return state >= GORO_GOROUTINE_WAITING;
}

// A goroutine that was woken twice, or picked twice, would run on two threads. This ends the program first.
GORO_INLINE void goro_goroutine_change(struct goro_goroutine *g, enum goro_goroutine_state from,
                                       enum goro_goroutine_state to) {
    enum goro_goroutine_state state = load_relaxed(&g->state);
    goro_assert(goro_is_waiting(from) ? goro_is_waiting(state) : state == from);
    store_relaxed(&g->state, to);
}
