// Costs that must stay flat or logarithmic. A job does n things, or does things beside n others. Its value is
// the process's CPU time for each item; run.py takes that at full size and at a tenth, and prints the growth.
#ifndef BENCH_SCALING_H
#define BENCH_SCALING_H

#include "harness/suite.h"

#include <stdlib.h>

enum { CROWD = 10000, THREADS = 1000, DESCRIPTORS = 10000 };

// The parameter of a function that has no use for n.
#define ANY_SIZE long n [[maybe_unused]]

// n members that wait at once. An item is one member, and their stacks are made before the clock starts.
struct crowd {
    void (*prepare)(long n);               // may be NULL
    int (*wait)(long member, go_ctx *ctx); // gives 0 or an error
    void (*release)(long n);               // or NULL: their contexts are cancelled, in a scattered order
    bool with_contexts;                    // each has one even though they are released
    bool on_plain_threads;
};

struct job {
    const char *name;
    long size;
    int64_t (*run)(long n); // counts the items that came out right, which is also the checksum
    struct crowd crowd;     // in place of `run`
    bool without_go_main;
};

// Jobs that are crowds: one that is released, and one whose members are cancelled. Other fields may follow.
#define RELEASED(name, size, before, waiting, after, ...)                                               \
    {                                                                                                   \
        name, size, .crowd = {.prepare = (before), .wait = (waiting), .release = (after), __VA_ARGS__ } \
    }
#define CANCELLED(name, size, before, waiting, ...) RELEASED(name, size, before, waiting, NULL, __VA_ARGS__)

// Each ends with a job that has no name.
extern const struct job channel_jobs[], select_jobs[], timer_jobs[], context_jobs[], lock_jobs[], task_jobs[],
    goroutine_jobs[], thread_jobs[], descriptor_jobs[], stream_jobs[], signal_jobs[], debug_jobs[];

int64_t run_crowd(const struct crowd *crowd, long n);

// Yields until no other goroutine is left to run.
void let_others_block(void);

// A crowd that only waits for the gate to open.
int wait_at_gate(long member, go_ctx *ctx);
int wait_pinned_at_gate(long member, go_ctx *ctx);
void open_gate(long n);

// The clock runs for the whole job, unless these leave out its start or its end.
void start_clock(void);
void stop_clock(void);

// Each of 0 .. n - 1 once, far from the one before. The factor is a prime above any n.
static inline long scattered(long i, long n) {
    return (long)((uint64_t)i * 2654435761U % (uint64_t)n);
}

// Gives `result`, or ends the program if that is an error of goro's.
static inline long check(const char *what, long result) {
    if (result < 0)
        fail(what, (int)-result);
    return result;
}

#endif
