#include "scaling/scaling.h"

static go_timer *shared_timer;

static go_duration far_off(long seed) {
    return GO_HOUR + (go_duration)(work(seed + 1, 3) % GO_HOUR);
}

// They come due at the same rate at any size.
static go_duration soon(long seed) {
    return 1 + (go_duration)(work(seed + 1, 3) % (uint64_t)((seed + 1) * GO_US / 2));
}

static go_duration at_one_moment(long i) {
    static go_time moment;
    if (i == 0)
        moment = go_now() + 30 * GO_MS;
    return moment - go_now();
}

static go_duration period(ANY_MEMBER) {
    return 10 * GO_MS;
}

static go_timer **make_timers(long n, go_timer *(*make)(go_duration), go_duration (*duration)(long i)) {
    go_timer **timers = allocate(n, sizeof(go_timer *));
    for (long i = 0; i < n; i++)
        timers[i] = make(duration(i));
    return timers;
}

// Gives how many were pending.
static int64_t free_timers(go_timer **timers, long n) {
    int64_t pending = 0;
    for (long i = 0; i < n; i++) {
        pending += go_timer_stop(timers[i]);
        go_timer_free(timers[i]);
    }
    free(timers);
    return pending;
}

static int64_t read_and_free(go_timer **timers, long n) {
    int64_t received = 0;
    for (long i = 0; i < n; i++)
        received += go_recv(go_timer_chan(timers[i]), NULL);
    free_timers(timers, n);
    return received;
}

static int64_t pending_timers(long n) {
    go_timer **timers = make_timers(n, go_timer_new, far_off);
    for (long i = 0; i < n; i++)
        go_timer_reset(timers[i], far_off(n + i));
    return free_timers(timers, n);
}

static int64_t timers_scattered(long n) {
    return read_and_free(make_timers(n, go_timer_new, soon), n);
}

static int64_t timers_together(long n) {
    return read_and_free(make_timers(n, go_timer_new, at_one_moment), n);
}

// One timer fires again and again ahead of all the rest.
static int64_t timer_ahead(long n) {
    go_timer **timers = make_timers(n, go_timer_new, far_off);
    for (long i = 0; i < n; i++)
        go_sleep(1);
    return free_timers(timers, n);
}

static int64_t after_funcs(long n) {
    go_waitgroup calls = {0};
    go_wg_add(&calls, n);
    for (long i = 0; i < n; i++)
        go_timer_detach(go_after_func(soon(i), go_wg_done, &calls));
    go_wg_wait(&calls);
    return n;
}

static int64_t tickers_read(long n) {
    return read_and_free(make_timers(n, go_ticker_new, period), n);
}

// Ten times as many are also left ten times as long, which must add nothing to the cost of each.
static int64_t tickers_unread(long n) {
    go_timer **tickers = make_timers(n, go_ticker_new, period);
    go_sleep(n * 20 * GO_US);
    return free_timers(tickers, n);
}

static int sleep_briefly(long member, go_ctx *ctx) {
    return go_sleep_ctx(ctx, soon(member));
}

static int sleep_long(long member, go_ctx *ctx) {
    return go_sleep_ctx(ctx, far_off(member));
}

static void let_time_pass(ANY_SIZE) {}

static void make_shared_timer(ANY_SIZE) {
    shared_timer = go_timer_new(GO_HOUR);
}

static int receive_and_reset(ANY_MEMBER, go_ctx *ctx) {
    int error = go_recv_ctx(go_timer_chan(shared_timer), ctx, NULL);
    go_timer_reset(shared_timer, 1);
    return error;
}

static void fire_shared_timer(ANY_SIZE) {
    go_timer_reset(shared_timer, 1);
}

const struct job timer_jobs[] = {
    {"pending-timers", 1000000, .run = pending_timers},
    {"timers-scattered", 100000, .run = timers_scattered},
    {"timers-together", 100000, .run = timers_together},
    {"timer-ahead", 50000, .run = timer_ahead},
    {"after-funcs", 100000, .run = after_funcs},
    {"tickers-read", 20000, .run = tickers_read},
    {"tickers-unread", 10000, .run = tickers_unread},
    RELEASED("sleepers", CROWD, NULL, sleep_briefly, let_time_pass),
    CANCELLED("sleepers-leaving", CROWD, NULL, sleep_long),
    RELEASED("timer-waiters", CROWD, make_shared_timer, receive_and_reset, fire_shared_timer),
    {0},
};
