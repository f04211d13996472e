// Costs that must stay flat or logarithmic. Each value is per item; run.py measures it at full size and
// at a tenth, and prints the growth.
#include "harness/suite.h"

#include <errno.h>
#include <stdlib.h>

enum { SELECTS = 200 };

static void send_to_cases(go_chan(long) *channels, long n) {
    for (long i = 1; i <= SELECTS; i++) {
        go_yield(); // lets the select block first
        go_send(channels[work(i, 1) % n], i);
    }
}

// A select that blocks on n channels.
static struct measurement select_cases(long n) {
    go_chan(long) *channels = allocate(n, sizeof *channels);
    go_case *cases = allocate(n, sizeof *cases);
    long value = 0;
    for (long i = 0; i < n; i++) {
        channels[i] = go_chan_make(long, 0);
        cases[i] = go_on_recv(channels[i], &value);
    }
    go(send_to_cases, channels, n);
    int64_t sum = 0;
    go_time start = go_now();
    for (long i = 1; i <= SELECTS; i++)
        if (go_select_array(cases, n) == (int)(work(i, 1) % n))
            sum += value;
    double elapsed = (double)(go_now() - start);
    for (long i = 0; i < n; i++)
        go_chan_release(channels[i]);
    free(cases);
    free(channels);
    return (struct measurement){.checksum = sum, .value = elapsed / SELECTS / (double)n};
}

static go_duration far_off(long seed) {
    return GO_HOUR + (go_duration)(work(seed + 1, 3) % GO_HOUR);
}

// Timers pending at once, at scattered moments: each is made, reset, stopped and freed.
static int64_t pending_timers(long n) {
    go_timer **timers = allocate(n, sizeof(go_timer *));
    int64_t were_pending = 0;
    for (long i = 0; i < n; i++)
        timers[i] = go_timer_new(far_off(i));
    for (long i = 0; i < n; i++)
        were_pending += go_timer_reset(timers[i], far_off(n + i));
    for (long i = 0; i < n; i++) {
        were_pending += go_timer_stop(timers[i]);
        go_timer_free(timers[i]);
    }
    free(timers);
    return were_pending;
}

// Children of one context: every other one leaves, and then the parent cancels the rest.
static int64_t context_children(long n) {
    go_ctx *parent = go_ctx_with_cancel(go_background());
    go_ctx **children = allocate(n, sizeof(go_ctx *));
    for (long i = 0; i < n; i++)
        children[i] = go_ctx_with_cancel(parent);
    for (long i = 1; i < n; i += 2)
        go_ctx_release(children[i]);
    go_ctx_cancel(parent);
    int64_t cancelled = 0;
    for (long i = 0; i < n; i += 2) {
        cancelled += go_ctx_err(children[i]) == -ECANCELED;
        go_ctx_release(children[i]);
    }
    go_ctx_release(parent);
    free(children);
    return cancelled;
}

// A chain of contexts, with a value and with a cancel in turn: made, cancelled from the root and freed.
static int64_t context_chain(long n) {
    static const char key;
    go_ctx *root = go_ctx_with_cancel(go_background());
    go_ctx *leaf = go_ctx_retain(root);
    int64_t live = 0;
    for (long i = 0; i < n; i++) {
        go_ctx *child = i % 2 ? go_ctx_with_cancel(leaf) : go_ctx_with_value(leaf, &key, &live);
        go_ctx_release(leaf);
        leaf = child;
        live += go_ctx_err(leaf) == 0;
    }
    go_ctx_cancel(root);
    live += go_ctx_err(leaf) == -ECANCELED;
    go_ctx_release(root);
    go_ctx_release(leaf);
    return live;
}

static void wait_for_lock(go_waitgroup *started, go_mutex *mu, int64_t *count) {
    go_wg_done(started);
    go_mutex_lock(mu);
    ++*count;
    go_mutex_unlock(mu);
}

// Goroutines queue on one held lock, and then pass through it. Their stacks are part of the cost.
static int64_t lock_waiters(long n) {
    go_mutex mu = {0};
    go_waitgroup started = {0}, finished = {0};
    int64_t count = 0;
    go_mutex_lock(&mu);
    go_wg_add(&started, n);
    for (long i = 0; i < n; i++)
        go_wg_go(&finished, wait_for_lock, &started, &mu, &count);
    go_wg_wait(&started);
    go_mutex_unlock(&mu);
    go_wg_wait(&finished);
    return count;
}

static const struct workload workloads[] = {
    MEASURED("select-cases", 10000, select_cases, "ns/op"),
    TIMED("pending-timers", 1000000, pending_timers),
    TIMED("context-children", 1000000, context_children),
    TIMED("context-chain", 100000, context_chain),
    TIMED("lock-waiters", 100000, lock_waiters),
};

SUITE_MAIN(workloads)
