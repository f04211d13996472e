// What every C and C++ benchmark shares. It does not depend on goro, so other runtimes use it too.
//
//     PROGRAM NAME [SCALE]    prints: NAME CHECKSUM VALUE UNIT [NOTE=NUMBER]
//     PROGRAM                 lists the names
//
// SCALE multiplies the operation count. Lower values are better.
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct measurement {
    int64_t checksum;
    double value;
    const char *note; // names a second figure, or is NULL
    double note_value;
};

struct workload {
    const char *name;
    long count;
    int64_t (*timed)(long n);               // does n operations and returns a checksum
    struct measurement (*measured)(long n); // or takes its own measurement
    const char *unit;
};

#define TIMED(name, count, run) {name, count, run, NULL, "ns/op"}
#define MEASURED(name, count, run, unit) {name, count, NULL, run, unit}

// Runs the workload that the command line names, and returns the exit status.
int run_workload(const struct workload *table, size_t length, int argc, char **argv);

// Stands for a job: about a nanosecond a round, which no compiler can skip.
static inline uint64_t work(uint64_t x, int rounds) {
    for (int i = 0; i < rounds; i++) {
        x ^= x << 13;
        x ^= x >> 7;
        x ^= x << 17;
    }
    return x;
}

// Ends the program, naming what failed and the cause, an errno value.
[[noreturn]] void fail(const char *what, int error);

// Zeroed memory, or the end of the program.
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);

// These two also end the program if they fail.
pthread_t start_plain_thread(void *(*body)(void *), void *argument);
void open_pipe(int ends[2]);

int64_t monotonic_ns(void);

// Sorts the samples.
double percentile(int64_t *samples, long n, int percent);

// A numeric field of /proc/self/status, such as "Threads:".
long process_status(const char *field);

// Resident memory plus page tables, in bytes.
long footprint(void);

#ifdef __cplusplus
}
#endif

#endif
