#include "harness/harness.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void fail(const char *what, int error) {
    fprintf(stderr, "%s: %s\n", what, strerror(error));
    exit(1);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        fail("calloc", ENOMEM);
    return memory;
}

pthread_t start_plain_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, argument);
    if (error)
        fail("pthread_create", error);
    return thread;
}

void open_pipe(int ends[2]) {
    if (pipe(ends) != 0)
        fail("pipe", errno);
}

int64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int compare_samples(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

double percentile(int64_t *samples, long n, int percent) {
    qsort(samples, n, sizeof *samples, compare_samples);
    long rank = n * percent / 100;
    return (double)samples[rank];
}

long process_status(const char *field) {
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        fail("/proc/self/status", errno);
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, field, strlen(field)) == 0) {
            fclose(status);
            return strtol(line + strlen(field), NULL, 10);
        }
    }
    fail(field, ENOENT);
}

long footprint(void) {
    return 1024 * (process_status("VmRSS:") + process_status("VmPTE:"));
}

static struct measurement measure(const struct workload *workload, long n) {
    if (workload->measured)
        return workload->measured(n);
    int64_t start = monotonic_ns();
    int64_t checksum = workload->timed(n);
    return (struct measurement){.checksum = checksum, .value = (double)(monotonic_ns() - start) / (double)n};
}

static int report(const struct workload *workload, const char *scale) {
    char *end;
    double count = (double)workload->count * strtod(scale, &end);
    if (*end || !(count >= 1 && count <= INT_MAX)) {
        fprintf(stderr, "the scale must be a number that gives %s from 1 to %d operations, not \"%s\"\n",
                workload->name, INT_MAX, scale);
        return 2;
    }
    struct measurement result = measure(workload, (long)count);
    printf("%s %" PRId64 " %.1f %s", workload->name, result.checksum, result.value, workload->unit);
    if (result.note)
        printf(" %s=%g", result.note, result.note_value);
    putchar('\n');
    return fflush(stdout) != 0;
}

int run_workload(const struct workload *table, size_t length, int argc, char **argv) {
    if (argc < 2) {
        for (size_t i = 0; i < length; i++)
            puts(table[i].name);
        return fflush(stdout) != 0;
    }
    for (size_t i = 0; i < length; i++)
        if (strcmp(table[i].name, argv[1]) == 0)
            return report(&table[i], argc > 2 ? argv[2] : "1");
    fprintf(stderr, "no workload named %s\n", argv[1]);
    return 2;
}
