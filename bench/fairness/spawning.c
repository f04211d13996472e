// Goroutines that are started faster than they end.
#include "fairness/fairness.h"

#include <sys/resource.h>

// Whether the time is up, or memory has passed 1 GiB. It avoids /proc, whose cost would change the load.
static bool must_stop(go_time end) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return go_now() >= end || usage.ru_maxrss > 1024 * 1024;
}

// Not ru_maxrss, which starts at the size of the process that ran this one.
static double peak_mib(void) {
    return (double)process_status("VmHWM:") / 1024;
}

struct tree {
    go_time end;
    atomic_bool stop;
    atomic_llong worst_sleep;
};

// A pseudo-random label picks the one node in 1,024 that checks the limits: a counter would be contended.
static void branch(struct tree *tree, int depth, uint64_t label) {
    if (label >> 54 == 0 && must_stop(tree->end))
        tree->stop = true;
    if (depth < 2 || tree->stop)
        return;
    go_waitgroup children = {0};
    for (int i = 1; i <= 2; i++)
        go_wg_go(&children, branch, tree, depth - i, (label + i) * UINT64_C(0x9e3779b97f4a7c15));
    go_wg_wait(&children);
}

static void sleep_repeatedly(struct tree *tree) {
    while (!tree->stop) {
        go_time start = go_now();
        go_sleep(GO_MS);
        keep_worst(&tree->worst_sleep, go_now() - start);
    }
}

// The longest 1 ms sleep of 10 goroutines, beside n ms of a fork and join that is too deep to finish.
struct measurement fork_join(long n) {
    struct tree tree = {0};
    go_waitgroup sleepers = {0};
    for (int i = 0; i < 10; i++)
        go_wg_go(&sleepers, sleep_repeatedly, &tree);
    go_sleep(5 * GO_MS); // so that the tree finds them asleep
    tree.end = go_now() + n * GO_MS;
    branch(&tree, 60, 0);
    go_wg_wait(&sleepers);
    return (struct measurement){n, in_ms(tree.worst_sleep), "peak-MiB", peak_mib()};
}

// Peak memory when a loop starts jobs of about a microsecond for n ms, and waits for none until then.
struct measurement spawner(long n) {
    go_waitgroup running = {0};
    long started = 0;
    go_time start = go_now();
    do
        go_wg_go(&running, burn, 1000);
    while (++started % 1024 != 0 || !must_stop(start + n * GO_MS));
    go_wg_wait(&running);
    double each = (double)(go_now() - start) / (double)started;
    return (struct measurement){n, peak_mib(), "ns-each", each};
}
