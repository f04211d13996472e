// Goroutines that keep their threads. go/pinned is the twin.
#include "harness/suite.h"

#include <stdatomic.h>
#include <sys/socket.h>

enum { RING_SIZE = 200, YIELDERS = 2, SLEEPERS = 100 };

static void return_ball(bool pinned, go_chan(int64_t) in, go_chan(int64_t) out) {
    if (pinned)
        go_lock_thread();
    go_range (v, in)
        go_send(out, v + 1);
    go_close(out);
    go_unlock_thread();
}

// A pinned goroutine sends a ball round `others` goroutines.
static int64_t play(long laps, int others, bool pinned) {
    go_waitgroup players = {0};
    go_chan(int64_t) links[RING_SIZE];
    for (int i = 0; i <= others; i++)
        links[i] = go_chan_make(int64_t, 0);
    for (int i = 0; i < others; i++)
        go_wg_go(&players, return_ball, pinned, links[i], links[i + 1]);
    go_lock_thread();
    int64_t v = 0;
    for (long i = 0; i < laps; i++) {
        go_send(links[0], v);
        go_recv(links[others], &v);
    }
    go_unlock_thread();
    go_close(links[0]);
    go_wg_wait(&players);
    for (int i = 0; i <= others; i++)
        go_chan_release(links[i]);
    return v;
}

static int64_t one_side(long n) {
    return play(n, 1, false);
}

static int64_t both_sides(long n) {
    return play(n, 1, true);
}

static int64_t ring(long n) {
    return play(n / RING_SIZE, RING_SIZE - 1, true);
}

static void compute(atomic_bool *stop) {
    for (volatile uint64_t state = 1; !*stop;)
        state = work(state, 1000);
}

// As many endless loops as Ps compete with the round trips.
static int64_t beside_loops(long n) {
    go_waitgroup loops = {0};
    atomic_bool stop = false;
    for (int i = 0; i < go_maxprocs(0); i++)
        go_wg_go(&loops, compute, &stop);
    int64_t sum = both_sides(n);
    stop = true;
    go_wg_wait(&loops);
    return sum;
}

static void repeat_pinned(ANY_MEMBER, void (*step)(void), long times, atomic_llong *total) {
    go_lock_thread();
    for (long i = 0; i < times; i++)
        step();
    go_unlock_thread();
    *total += times;
}

static int64_t crowd(long n, long size, void (*step)(void)) {
    atomic_llong total = 0;
    TOGETHER(size, repeat_pinned, step, n / size, &total);
    return total;
}

static int64_t yields(long n) {
    return crowd(n, YIELDERS, go_yield);
}

static void doze(void) {
    go_sleep(GO_MS);
}

static int64_t one_sleeper(long n) {
    return crowd(n, 1, doze);
}

static int64_t sleepers(long n) {
    return crowd(n, SLEEPERS, doze);
}

static void exchange(long side, const int *ends, long n, atomic_llong *total) {
    go_fd *end;
    int error = go_fd_adopt(&end, ends[side]);
    if (error)
        fail("go_fd_adopt", -error);
    go_lock_thread();
    char byte = 0;
    for (long step = side; step < 2 * n + side; step++)
        *total += step % 2 ? go_read(end, &byte, 1) : go_write(end, &byte, 1);
    go_unlock_thread();
    go_fd_release(end);
}

// Round trips of one byte over a pair of sockets.
static int64_t sockets(long n) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        fail("socketpair", errno);
    atomic_llong total = 0;
    TOGETHER(2, exchange, ends, n, &total);
    return total;
}

static const struct workload workloads[] = {
    TIMED("pinned-one", 20000, one_side),      TIMED("pinned-both", 20000, both_sides),
    TIMED("pinned-ring", 20000, ring),         TIMED("pinned-busy", 10000, beside_loops),
    TIMED("pinned-yield", 20000, yields),      TIMED("pinned-sleep", 200, one_sleeper),
    TIMED("pinned-sleepers", 10000, sleepers), TIMED("pinned-socket", 5000, sockets),
};

SUITE_MAIN(workloads)
