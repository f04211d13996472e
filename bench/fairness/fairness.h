// Loads under which a scheduler may starve light goroutines, or let its queues grow. Each file has a twin of
// the same name in go/fairness. A load watches its own limits, since a goroutine set to stop it might starve.
#ifndef BENCH_FAIRNESS_H
#define BENCH_FAIRNESS_H

#include "harness/suite.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

static inline double in_ms(go_duration d) {
    return (double)d / GO_MS;
}

static inline void keep_worst(atomic_llong *worst, go_duration d) {
    long long seen = *worst;
    while (d > seen && !atomic_compare_exchange_weak(worst, &seen, d)) {
    }
}

// Sleeps in libc, which holds the thread.
static inline void block_for(go_duration d) {
    struct timespec left = {.tv_sec = d / GO_SECOND, .tv_nsec = d % GO_SECOND};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

// Computes without calling the runtime.
static inline void burn(int rounds) {
    volatile uint64_t state = 1;
    state = work(state, rounds);
}

// blocking.c
struct measurement blocking_load(long n);
struct measurement blocking_overload(long n);
struct measurement blocking_burst(long n);
struct measurement pinned_start(long n);

// computing.c
struct measurement backlog(long n);
struct measurement endless_loops(long n);
struct measurement worker_backlog(long n);
struct measurement wake_calling(long n);

// spawning.c
struct measurement fork_join(long n);
struct measurement spawner(long n);

#endif
