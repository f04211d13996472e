#include "support/system.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STATUS_SIZE = 8192 };

// False if the file has gone, as a thread's may.
static bool read_text(const char *path, char text[STATUS_SIZE]) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(file, text, STATUS_SIZE - 1);
    close(file);
    return length > 0;
}

// The number after `label` in a status file, or 0 if it has gone.
static long read_status(const char *path, const char *label) {
    char text[STATUS_SIZE] = "";
    if (!read_text(path, text))
        return 0;
    assert_contains(text, label);
    return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

static long own_status(const char *label) {
    return read_status("/proc/self/status", label);
}

long thread_count(void) {
    return own_status("\nThreads:");
}

long mapped_bytes(void) {
    return own_status("\nVmSize:") * 1024;
}

long resident_bytes(void) {
    return (own_status("\nVmRSS:") + own_status("\nVmPTE:")) * 1024;
}

void limit_address_space(rlim_t bytes) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
}

long open_descriptor_count(void) {
    glob_t found;
    assert_int_equal(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found), 0);
    long count = (long)found.gl_pathc;
    globfree(&found);
    return count;
}

long mapping_count(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    long lines = 0;
    for (int c; (c = getc_unlocked(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

static long sum_over_other_threads(long (*measure)(const char *status_path)) {
    char own[64];
    snprintf(own, sizeof own, "/proc/self/task/%d/status", gettid());
    glob_t found;
    assert_int_equal(glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &found), 0);
    long sum = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        sum += strcmp(found.gl_pathv[i], own) ? measure(found.gl_pathv[i]) : 0;
    globfree(&found);
    return sum;
}

static long sleeps_of(const char *status_path) {
    return read_status(status_path, "\nvoluntary_ctxt_switches:");
}

long sleep_count_of_others(void) {
    return sum_over_other_threads(sleeps_of);
}

long sleep_count(void) {
    return sleep_count_of_others() + sleeps_of("/proc/thread-self/status");
}

static long is_awake(const char *status_path) {
    char text[STATUS_SIZE] = "";
    return !read_text(status_path, text) || !strstr(text, "\nState:\tS");
}

bool others_are_asleep(void) {
    return sum_over_other_threads(is_awake) == 0;
}

static go_duration read_clock(clockid_t clock) {
    struct timespec time;
    assert_int_equal(clock_gettime(clock, &time), 0);
    return time.tv_sec * GO_SECOND + time.tv_nsec;
}

go_duration process_cpu_time(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void compute_for(go_duration cpu_time) {
    go_duration end = read_clock(CLOCK_THREAD_CPUTIME_ID) + cpu_time;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 2000; i++)
            __asm__ volatile("");
}

static void occupy_thread(go_chan(char) arrived, int until_closed) {
    go_close(arrived);
    char byte;
    assert_int_equal(read(until_closed, &byte, 1), 0);
    close(until_closed);
}

void try_to_change_thread(void) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    go_chan(char) arrived = go_chan_make(char, 0);
    go(occupy_thread, arrived, ends[0]);
    go_recv(arrived, NULL);
    go_chan_release(arrived);
    close(ends[1]);
}

void change_thread(void) {
    for (pid_t before = gettid(); gettid() == before;)
        try_to_change_thread();
}

void run_in_goroutine(void (*body)(void)) {
    go_waitgroup done = {0};
    go_wg_go(&done, body);
    go_wg_wait(&done);
}
