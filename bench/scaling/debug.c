// Counters, dumps and leak checks. The clock runs only for those.
#include "scaling/scaling.h"

#include <fcntl.h>
#include <unistd.h>

static int open_sink(void) {
    int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (sink < 0)
        fail("/dev/null", errno);
    return sink;
}

static void read_stats_often(long n) {
    start_clock();
    for (long i = 0; i < n; i++)
        go_stats_read(&(go_stats){0});
    stop_clock();
    open_gate(n);
}

static void dump(long n) {
    int sink = open_sink();
    start_clock();
    go_dump(sink);
    stop_clock();
    close(sink);
    open_gate(n);
}

static void check_leaks(long n) {
    int sink = open_sink(), kept = dup(STDERR_FILENO);
    dup2(sink, STDERR_FILENO);
    start_clock();
    long leaked = go_leak_check(0);
    stop_clock();
    dup2(kept, STDERR_FILENO);
    close(kept);
    close(sink);
    if (leaked != n)
        fail("go_leak_check", ERANGE);
    open_gate(n);
}

// The bits of `path` choose the calls, so no two members have the same stack.
// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noinline)) int descend(long path, go_ctx *ctx) {
    volatile int odd, even; // a variable each, or the compiler would merge the calls
    if (path == 1)
        return wait_at_gate(0, ctx);
    if (path % 2) {
        odd = descend(path / 2, ctx);
        return odd;
    }
    even = descend(path / 2, ctx);
    return -even;
}

static int wait_on_own_path(long member, go_ctx *ctx) {
    return descend(member | 1L << 20, ctx);
}

const struct job debug_jobs[] = {
    RELEASED("stats-goroutines", CROWD, NULL, wait_at_gate, read_stats_often),
    RELEASED("stats-threads", THREADS, NULL, wait_pinned_at_gate, read_stats_often),
    RELEASED("dump-alike", CROWD, NULL, wait_at_gate, dump),
    RELEASED("dump-all-different", CROWD, NULL, wait_on_own_path, dump),
    RELEASED("dump-threads", THREADS, NULL, wait_pinned_at_gate, dump),
    RELEASED("leak-check", CROWD, NULL, wait_on_own_path, check_leaks),
    {0},
};
