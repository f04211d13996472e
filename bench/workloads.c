// The reference workloads: the twin of workloads.go, function for function. `echo` is in echo.c.
#include "harness/suite.h"
#include "harness/wake.h"

#include <stdatomic.h>
#include <stdlib.h>

static void fill(long i, int32_t *out) {
    out[i] = (int32_t)(i & 7);
}

static int64_t spawn(long n) {
    int32_t *out = allocate(n, sizeof *out);
    TOGETHER(n, fill, out);
    int64_t sum = 0;
    for (long i = 0; i < n; i++)
        sum += out[i];
    free(out);
    return sum;
}

static void node(go_chan(int64_t) up, int64_t first, int64_t size) {
    if (size < 10) {
        go_send(up, first);
        return;
    }
    go_chan(int64_t) down = go_chan_make(int64_t, 10);
    for (int64_t i = 0; i < 10; i++)
        go(node, down, first + i * (size / 10), size / 10);
    int64_t sum = 0, v;
    for (int i = 0; i < 10; i++) {
        go_recv(down, &v);
        sum += v;
    }
    go_chan_release(down);
    go_send(up, sum);
}

static int64_t tree(long n) {
    go_chan(int64_t) up = go_chan_make(int64_t, 1);
    go(node, up, 0, n);
    int64_t sum;
    go_recv(up, &sum);
    go_chan_release(up);
    return sum;
}

static void wait_at_gate(go_waitgroup *started, go_chan(char) gate, go_waitgroup *done) {
    go_wg_done(started);
    go_recv(gate, NULL);
    go_wg_done(done);
}

// Has n goroutines alive and waiting at once, calls `then` if there is one, and lets them go.
static long park_all(long n, long (*then)(void)) {
    go_chan(char) gate = go_chan_make(char, 0);
    go_waitgroup started = {0}, done = {0};
    go_wg_add(&started, n);
    go_wg_add(&done, n);
    for (long i = 0; i < n; i++)
        go(wait_at_gate, &started, gate, &done);
    go_wg_wait(&started);
    long result = then ? then() : 0;
    go_close(gate);
    go_wg_wait(&done);
    go_chan_release(gate);
    return result;
}

static int64_t park(long n) {
    park_all(n, NULL);
    return n;
}

static void yielder(ANY_MEMBER, long turns) {
    for (long i = 0; i < turns; i++)
        go_yield();
}

static int64_t yield(long n) {
    TOGETHER(100, yielder, n / 100);
    return n;
}

static void return_ball(go_chan(int64_t) ping, go_chan(int64_t) pong) {
    go_range (v, ping)
        go_send(pong, v + 1);
    go_chan_release(ping);
}

static int64_t pingpong(long n) {
    go_chan(int64_t) ping = go_chan_make(int64_t, 0);
    go_chan(int64_t) pong = go_chan_make(int64_t, 0);
    go(return_ball, go_chan_retain(ping), pong);
    int64_t v = 0;
    for (long i = 0; i < n; i++) {
        go_send(ping, v);
        go_recv(pong, &v);
    }
    go_close(ping);
    go_chan_release(ping);
    go_chan_release(pong);
    return v;
}

static void pass_token(long i, go_chan(long) in, go_chan(long) out, go_chan(int64_t) last) {
    go_range (v, in) {
        if (v == 0) {
            go_send(last, i);
            return;
        }
        go_send(out, v - 1);
    }
}

// As in Go, the ring is still waiting when the program ends.
static int64_t ring(long n) {
    enum { SIZE = 503 };
    static go_chan(long) links[SIZE];
    go_chan(int64_t) last = go_chan_make(int64_t, 0);
    for (long i = 0; i < SIZE; i++)
        links[i] = go_chan_make(long, 0);
    for (long i = 0; i < SIZE; i++)
        go(pass_token, i, links[i], links[(i + 1) % SIZE], last);
    go_send(links[0], n);
    int64_t holder;
    go_recv(last, &holder);
    go_chan_release(last);
    return holder;
}

static void produce(ANY_MEMBER, go_chan(int64_t) ch, long n) {
    for (long i = 0; i < n; i++)
        go_send(ch, i);
}

static void produce_and_close(go_chan(int64_t) ch, long n, long sides) {
    TOGETHER(sides, produce, ch, n / sides);
    go_close(ch);
}

static void consume(ANY_MEMBER, go_chan(int64_t) ch, atomic_llong *total) {
    int64_t sum = 0;
    go_range (v, ch)
        sum += v;
    *total += sum;
}

static int64_t queue(long n, long sides) {
    go_chan(int64_t) ch = go_chan_make(int64_t, 128);
    go(produce_and_close, ch, n, sides);
    atomic_llong total = 0;
    TOGETHER(sides, consume, ch, &total);
    go_chan_release(ch);
    return total;
}

static int64_t buffered(long n) {
    return queue(n, 1);
}

static int64_t mpmc(long n) {
    return queue(n, 8);
}

static int64_t fan_in(long n) {
    go_chan(int64_t) c[4];
    for (long k = 0; k < 4; k++) {
        c[k] = go_chan_make(int64_t, 16 * (k & 1));
        go(produce, k, c[k], n / 4);
    }
    int64_t sum = 0, v = 0;
    for (long i = 0; i < n / 4 * 4; i++) {
        go_select(go_on_recv(c[0], &v), go_on_recv(c[1], &v), go_on_recv(c[2], &v), go_on_recv(c[3], &v));
        sum += v;
    }
    for (long k = 0; k < 4; k++)
        go_chan_release(c[k]);
    return sum;
}

static void count_up(go_chan(int64_t) out) {
    for (int64_t i = 2;; i++)
        go_send(out, i);
}

static void filter(go_chan(int64_t) in, go_chan(int64_t) out, int64_t prime) {
    go_range (v, in)
        if (v % prime != 0)
            go_send(out, v);
}

// As in Go, the filters are still running when the program ends.
static int64_t sieve(long n) {
    go_chan(int64_t) head = go_chan_make(int64_t, 0);
    go(count_up, head);
    int64_t prime = 0;
    for (long i = 0; i < n; i++) {
        go_recv(head, &prime);
        go_chan(int64_t) next = go_chan_make(int64_t, 0);
        go(filter, head, next, prime);
        head = next;
    }
    return prime;
}

static void increment(ANY_MEMBER, go_mutex *mu, int64_t *count, long n) {
    for (long i = 0; i < n; i++) {
        go_mutex_lock(mu);
        ++*count;
        go_mutex_unlock(mu);
    }
}

static int64_t mutex(long n) {
    go_mutex mu = {0};
    int64_t count = 0;
    TOGETHER(8, increment, &mu, &count, n / 8);
    return count;
}

static void send_ones(go_chan(int64_t) ch, long n) {
    for (long i = 0; i < n; i++)
        go_send(ch, 1);
}

// Each language limits a receive in its cheapest way: Go resets one timer, goro has a case for it.
static void receive_in_time(ANY_MEMBER, long n, atomic_llong *total) {
    go_chan(int64_t) ch = go_chan_make(int64_t, 0);
    go(send_ones, ch, n);
    go_time start = go_now();
    int64_t sum = 0, v = 0;
    for (long received = 0; received < n;) {
        if (go_select(go_on_recv(ch, &v), go_on_timeout(GO_SECOND)) == 0) {
            sum += v;
            received++;
        } else if (go_now() - start < GO_SECOND) {
            go_panic("a timeout fired early");
        }
    }
    go_chan_release(ch);
    *total += sum;
}

// Every receive blocks under a one-second limit, which fires only if the machine stalls.
static int64_t timeout(long n) {
    atomic_llong total = 0;
    TOGETHER(100, receive_in_time, n / 100, &total);
    return total;
}

static void sleeper(long k, long naps) {
    for (long i = 0; i < naps; i++)
        go_sleep((100 + (k * 7 + i * 13) % 400) * GO_US);
}

static int64_t sleepers(long n) {
    TOGETHER(20000, sleeper, n / 20000);
    return n;
}

static void make_and_cancel(ANY_MEMBER, go_ctx *root, long n, atomic_llong *total) {
    int64_t sum = 0;
    for (long i = 0; i < n; i++) {
        go_ctx *ctx = go_ctx_with_timeout(root, GO_MINUTE);
        go_chan(char) done = go_ctx_done(ctx);
        go_ctx_cancel(ctx);
        go_recv(done, NULL);
        go_ctx_release(ctx);
        sum++;
    }
    *total += sum;
}

static int64_t contexts(long n) {
    go_ctx *root = go_ctx_with_cancel(go_background());
    atomic_llong total = 0;
    TOGETHER(8, make_and_cancel, root, n / 8, &total);
    go_ctx_release(root);
    return total;
}

static void submit_jobs(go_chan(uint64_t) jobs, long n) {
    for (long i = 1; i <= n; i++)
        go_send(jobs, i);
    go_close(jobs);
}

static void worker(ANY_MEMBER, go_chan(uint64_t) jobs, go_chan(uint64_t) results) {
    go_range (job, jobs)
        go_send(results, work(job, 600));
}

static void run_workers(go_chan(uint64_t) jobs, go_chan(uint64_t) results) {
    TOGETHER(8, worker, jobs, results);
    go_close(results);
}

// Jobs of about a microsecond. It needs every core as well as cheap channels.
static int64_t pool(long n) {
    go_chan(uint64_t) jobs = go_chan_make(uint64_t, 64);
    go_chan(uint64_t) results = go_chan_make(uint64_t, 64);
    go(submit_jobs, jobs, n);
    go(run_workers, jobs, results);
    int64_t sum = 0;
    go_range (result, results)
        sum += (int64_t)(result & 0xff);
    go_chan_release(jobs);
    go_chan_release(results);
    return sum;
}

static void watch_clock(go_time sent) {
    while (go_now() - sent < 200 * GO_US) {
    }
}

// How soon a receiver starts while its sender goes on computing for 200 us.
static struct measurement wake(long n) {
    return wake_delay(n, watch_clock);
}

static struct measurement lateness(long n, go_duration d, int percent) {
    go_duration *samples = allocate(n, sizeof *samples);
    for (long i = 0; i < n; i++) {
        go_time start = go_now();
        go_sleep(d);
        samples[i] = go_now() - start - d;
    }
    double late = percentile(samples, n, percent);
    free(samples);
    return (struct measurement){.checksum = n, .value = late};
}

// How late a 100 us sleep ends in an idle program.
static struct measurement oversleep(long n) {
    return lateness(n, 100 * GO_US, 50);
}

static void hog(atomic_bool *stop) {
    while (!*stop) {
    }
}

// How late a 1 ms sleep ends beside 8 loops that never call the runtime.
static struct measurement hogs(long n) {
    static atomic_bool stop;
    for (int i = 0; i < 8; i++)
        go(hog, &stop);
    struct measurement result = lateness(n, GO_MS, 90);
    stop = true;
    return result;
}

static long settled_footprint(void) {
    go_sleep(GO_SECOND);
    return footprint();
}

static struct measurement parked_size(long n) {
    long before = footprint();
    long after = park_all(n, settled_footprint);
    return (struct measurement){.checksum = n, .value = (double)(after - before) / (double)n};
}

static const struct workload workloads[] = {
    TIMED("spawn", 1000000, spawn),
    TIMED("tree", 1000000, tree),
    TIMED("park", 200000, park),
    TIMED("yield", 4000000, yield),
    TIMED("pingpong", 2000000, pingpong),
    TIMED("ring", 4000000, ring),
    TIMED("buffered", 8000000, buffered),
    TIMED("mpmc", 8000000, mpmc),
    TIMED("select", 2000000, fan_in),
    TIMED("sieve", 2000, sieve),
    TIMED("mutex", 16000000, mutex),
    TIMED("timeout", 1000000, timeout),
    TIMED("sleep", 1000000, sleepers),
    TIMED("context", 1000000, contexts),
    TIMED("pool", 400000, pool),
    MEASURED("wake", 2000, wake, "ns-p50"),
    MEASURED("oversleep", 2000, oversleep, "ns-p50"),
    MEASURED("hogs", 100, hogs, "ns-p90"),
    MEASURED("parked-size", 200000, parked_size, "bytes"),
};

SUITE_MAIN(workloads)
