// Plain C in goroutines: calls that block their thread, and loops that never call the runtime.
#include "harness/suite.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static go_duration cpu_time(clockid_t clock) {
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * GO_SECOND + used.tv_nsec;
}

struct census {
    atomic_bool stop;
    long peak;
};

static void *count_threads(void *argument) {
    struct census *census = argument;
    for (bool last = false; !last; usleep(2000)) {
        last = census->stop;
        long others = process_status("Threads:") - 1;
        if (others > census->peak)
            census->peak = others;
    }
    return NULL;
}

// The time that a scene takes, and the most threads that the process has meanwhile.
static struct measurement time_and_threads(int64_t (*scene)(long n), long n) {
    struct census census = {0};
    pthread_t counter = start_plain_thread(count_threads, &census);
    go_time start = go_now();
    int64_t checksum = scene(n);
    double elapsed = (double)(go_now() - start);
    census.stop = true;
    pthread_join(counter, NULL);
    return (struct measurement){checksum, elapsed / GO_MS, "peak-threads", (double)census.peak};
}

static void sleep_plainly(ANY_MEMBER, atomic_llong *uninterrupted) {
    *uninterrupted += usleep(100000) == 0;
}

static int64_t sleep_together(long n) {
    atomic_llong uninterrupted = 0;
    TOGETHER(n, sleep_plainly, &uninterrupted);
    return uninterrupted;
}

// Goroutines in usleep(100000). The floor is 100 ms.
static struct measurement plain_sleeps(long n) {
    return time_and_threads(sleep_together, n);
}

struct readers {
    int pipe[2];
    long count;
    go_waitgroup running;
    atomic_llong bytes;
};

static void read_byte(struct readers *readers) {
    char byte;
    readers->bytes += read(readers->pipe[0], &byte, 1);
}

static void add_reader(struct readers *readers) {
    readers->count++;
    go_wg_go(&readers->running, read_byte, readers);
}

static void write_bytes(struct readers *readers) {
    for (long i = 0; i < readers->count; i++)
        if (write(readers->pipe[1], "x", 1) != 1)
            fail("write", errno);
}

// Starts the goroutine that frees the readers, and returns how many bytes they got.
static int64_t finish_readers(struct readers *readers) {
    go_wg_go(&readers->running, write_bytes, readers);
    go_wg_wait(&readers->running);
    close(readers->pipe[0]);
    close(readers->pipe[1]);
    return readers->bytes;
}

// How late a 1 ms ticker is while, at every fifth tick, one more goroutine gets stuck in read.
static struct measurement stuck_readers(long n) {
    struct readers readers = {0};
    open_pipe(readers.pipe);
    go_duration *samples = allocate(n, sizeof *samples);
    go_time due = go_now() + GO_MS;
    go_timer *ticker = go_ticker_new(GO_MS);
    for (long i = 0; i < n; i++) {
        if (i % 5 == 0)
            add_reader(&readers);
        go_recv(go_timer_chan(ticker), NULL);
        samples[i] = go_now() - due;
        if (samples[i] >= 0)
            due += (samples[i] / GO_MS + 1) * GO_MS; // a ticker drops the ticks that it missed
    }
    go_timer_free(ticker);
    double p90 = percentile(samples, n, 90), p99 = percentile(samples, n, 99);
    free(samples);
    return (struct measurement){finish_readers(&readers), p90, "ns-p99", p99};
}

static int64_t block_then_write(long n) {
    struct readers readers = {0};
    open_pipe(readers.pipe);
    for (long i = 0; i < n; i++)
        add_reader(&readers);
    go_yield(); // or the writer, as the newest goroutine, would run first
    return finish_readers(&readers);
}

// Goroutines block in read until a later one writes to them: each needs a thread.
static struct measurement late_writer(long n) {
    return time_and_threads(block_then_write, n);
}

// The thread's clock serves because preemption never moves a goroutine to another thread.
static void compute_for(go_duration d) {
    volatile uint64_t state = 1;
    for (go_duration end = cpu_time(CLOCK_THREAD_CPUTIME_ID) + d; cpu_time(CLOCK_THREAD_CPUTIME_ID) < end;)
        state = work(state, 20000);
}

static void compute(ANY_MEMBER, go_duration d, atomic_llong *finished) {
    compute_for(d);
    ++*finished;
}

static int64_t compute_together(long n) {
    atomic_llong finished = 0;
    TOGETHER(n, compute, 20 * GO_MS, &finished);
    return finished;
}

// Goroutines that each compute for 20 ms, which is two time slices.
static struct measurement computers(long n) {
    return time_and_threads(compute_together, n);
}

struct drain {
    int from;
    int64_t bytes;
};

static void *drain_slowly(void *argument) {
    struct drain *drain = argument;
    char buffer[4096];
    for (ssize_t n; (n = read(drain->from, buffer, sizeof buffer)) > 0; usleep(1000))
        drain->bytes += n;
    return NULL;
}

static void print_line(long i, FILE *stream) {
    fprintf(stream, "%63ld\n", i);
}

static int64_t print_together(long n) {
    int ends[2];
    open_pipe(ends);
    FILE *stream = fdopen(ends[1], "w");
    if (!stream)
        fail("fdopen", errno);
    setvbuf(stream, NULL, _IOLBF, 0);
    struct drain drain = {.from = ends[0]};
    pthread_t reader = start_plain_thread(drain_slowly, &drain);
    TOGETHER(n, print_line, stream);
    fclose(stream);
    pthread_join(reader, NULL);
    close(ends[0]);
    return drain.bytes;
}

// Goroutines each print 64 bytes into a pipe that takes 4 KiB a millisecond.
static struct measurement printers(long n) {
    return time_and_threads(print_together, n);
}

// The CPU that a scene uses, in hundredths of what go_maxprocs allows.
static struct measurement cpu_share(void (*body)(long, go_duration, atomic_llong *), long n) {
    atomic_llong finished = 0;
    go_time start = go_now();
    go_duration before = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    TOGETHER(n, body, 50 * GO_MS, &finished);
    double cores = (double)(cpu_time(CLOCK_PROCESS_CPUTIME_ID) - before) / (double)(go_now() - start);
    return (struct measurement){.checksum = finished, .value = 100 * cores / go_maxprocs(0)};
}

// Each goroutine computes for several time slices.
static struct measurement cpu_preempted(long n) {
    return cpu_share(compute, n);
}

static void block_and_compute(ANY_MEMBER, go_duration d, atomic_llong *finished) {
    for (int i = 0; i < 5; i++) {
        usleep(5000);
        compute_for(d / 5);
    }
    ++*finished;
}

// Each goroutine loses its P in a blocking call, and computes on when that returns.
static struct measurement cpu_returning(long n) {
    return cpu_share(block_and_compute, n);
}

static const struct workload workloads[] = {
    MEASURED("plain-sleeps", 200, plain_sleeps, "ms"),
    MEASURED("stuck-readers", 500, stuck_readers, "ns-p90"),
    MEASURED("late-writer", 2000, late_writer, "ms"),
    MEASURED("computers", 2000, computers, "ms"),
    MEASURED("printers", 50000, printers, "ms"),
    MEASURED("cpu-preempted", 32, cpu_preempted, "%-of-Ps"),
    MEASURED("cpu-returning", 32, cpu_returning, "%-of-Ps"),
};

SUITE_MAIN(workloads)
