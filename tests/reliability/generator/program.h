// A generated program is a set of actors (goroutines, pinned goroutines and plain threads) that pass numbered
// values over channels, and between two values do something else drawn from the program's diversions.
#pragma once

#include "base/random.h"

#include <goro.h>
#include <pthread.h>

enum { MAX_CHANNELS = 8, MAX_ACTORS = 32, MAX_VALUES = 512, LOCKS = 2, ONCES = 64, PERMITS = 5 };

struct pipe {
    void *channel;
    size_t element_size;
    atomic_int senders; // The last one to finish closes the channel.
    bool closes_early;  // Someone closes it under its senders instead.
    uint8_t sent[MAX_ACTORS][MAX_VALUES], received[MAX_ACTORS][MAX_VALUES];
};

struct actor {
    struct program *program;
    uint32_t index;
    uint64_t random;
    uint32_t inputs, outputs; // Sets of pipes.
    uint32_t to_send;
    uint32_t next_sent[MAX_CHANNELS], next_received[MAX_CHANNELS][MAX_ACTORS];
    bool is_thread, is_pinned;
    pthread_t thread;
};

// Two numbers that are equal except under their lock. They are not atomic, so a race detector judges too.
struct guarded {
    volatile long first, second;
};

struct program {
    // Two or three actors and no timer, so that nothing comes by later to make up for a lost wake-up.
    bool is_quiet;
    uint32_t diversions; // The set in use. Leaving some out lets the others meet more often.
    uint32_t diversion_rarity;
    atomic_int slow_diversions_left;
    go_waitgroup running;
    go_ctx *context; // Cancelled only at the end, so that many wait on it and leave.

    struct {
        go_mutex mutex;
        go_rwmutex rwmutex;
        struct guarded under_mutex, under_rwmutex;
    } locks[LOCKS];
    pthread_mutex_t foreign_mutex;
    struct guarded under_foreign_mutex;
    go_sema semaphore;
    atomic_long permits_held;
    struct {
        go_mutex mutex;
        go_cond cond;
        int free;
    } seats;
    struct {
        go_once once;
        int runs;
    } onces[ONCES];

    uint32_t pipe_count, actor_count;
    struct pipe pipes[MAX_CHANNELS];
    struct actor actors[MAX_ACTORS];
};

#define require(condition) ((condition) ? (void)0 : fail_check(#condition, __FILE__, __LINE__))
[[noreturn]] void fail_check(const char *condition, const char *file, int line);

static inline uint32_t draw(struct actor *actor, uint32_t bound) {
    return goro_random_below(&actor->random, bound);
}

// Short enough that it races with whatever else could end the wait.
static inline go_duration draw_moment(struct actor *actor) {
    return draw(actor, 4) ? draw(actor, 30 * GO_US) : draw(actor, 300 * GO_US);
}

// A context that ends soon, in one of several ways. The caller releases it.
go_ctx *draw_context(struct actor *actor);

// Runs one diversion, or none.
void divert(struct actor *actor);

// Lets others run, now and then, while the caller holds something.
void dawdle(struct actor *actor);

// Fails if a goroutine has waited too long for the caller's P.
void check_waits(void);

void crowd_out_bystander(struct actor *actor);
void stream_bytes(struct actor *actor);
void interrupt_readers(struct actor *actor);
