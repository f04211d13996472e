// Where one select has n cases, an item is one case of one select.
#include "scaling/scaling.h"

enum { SELECTS = 50 };

static go_chan(long) *channels;

static void make_channels(long n) {
    channels = allocate(n, sizeof *channels);
    for (long i = 0; i < n; i++)
        channels[i] = go_chan_make(long, 0);
}

static int64_t select_often(long n, go_case (*make_case)(long i)) {
    go_case *cases = allocate(n, sizeof *cases);
    for (long i = 0; i < n; i++)
        cases[i] = make_case(i);
    int64_t items = 0;
    for (long i = 0; i < SELECTS; i++)
        items += go_select_array(cases, n) < n ? n : 0;
    free(cases);
    return items;
}

static go_case receive_own(long i) {
    return go_on_recv(channels[i], NULL);
}

static go_case send_own(long i) {
    return go_on_send(channels[i], i);
}

static go_case receive_first(ANY_MEMBER) {
    return receive_own(0);
}

static go_case send_first(ANY_MEMBER) {
    return send_own(0);
}

static go_case default_or_receive(long i) {
    return i ? receive_own(i) : go_on_default();
}

static go_case time_out(long i) {
    return i % 2 ? go_on_deadline(go_now() + GO_HOUR) : go_on_timeout(10 * GO_US + i * GO_MS);
}

static void send_to_some(long n) {
    for (long i = 0; i < SELECTS; i++) {
        go_yield(); // lets the select block first
        go_send(channels[scattered(i, n)], i);
    }
}

static int64_t select_cases(long n) {
    make_channels(n);
    start_clock();
    go(send_to_some, n);
    return select_often(n, receive_own);
}

static int64_t face(long n, go_case (*sending)(long i), go_case (*receiving)(long i)) {
    go_waitgroup sender = {0};
    make_channels(n);
    start_clock();
    go_wg_go(&sender, select_often, n, sending);
    int64_t items = select_often(n, receiving);
    go_wg_wait(&sender);
    return items;
}

static int64_t select_facing(long n) {
    return face(n, send_own, receive_own);
}

static int64_t select_facing_on_one(long n) {
    return face(n, send_first, receive_first);
}

static int64_t select_all_ready(long n) {
    make_channels(n);
    for (long i = 0; i < n; i++)
        go_close(channels[i]);
    start_clock();
    return select_often(n, receive_own);
}

static int64_t select_default(long n) {
    make_channels(n);
    start_clock();
    return select_often(n, default_or_receive);
}

static int64_t select_timeouts(long n) {
    return select_often(n, time_out);
}

static int select_own_or_first(long member, go_ctx *ctx) {
    go_select(receive_own(member), receive_own(0), go_on_done(ctx), go_on_timeout(GO_HOUR));
    return go_ctx_err(ctx);
}

static void send_on_first(long n) {
    for (long i = 0; i < n; i++)
        go_send(channels[0], i);
}

static void send_on_each(long n) {
    for (long i = n - 1; i >= 0; i--) // the first is last, since any member would take that
        go_send(channels[scattered(i, n)], i);
}

const struct job select_jobs[] = {
    {"select-cases", 10000, .run = select_cases},
    {"select-facing", 5000, .run = select_facing},
    {"select-facing-on-one", 5000, .run = select_facing_on_one},
    {"select-all-ready", 10000, .run = select_all_ready},
    {"select-default", 10000, .run = select_default},
    {"select-timeouts", 100000, .run = select_timeouts},
    RELEASED("selects-on-one", CROWD, make_channels, select_own_or_first, send_on_first),
    RELEASED("selects-withdrawing", CROWD, make_channels, select_own_or_first, send_on_each),
    CANCELLED("selects-leaving", CROWD, make_channels, select_own_or_first),
    {0},
};
