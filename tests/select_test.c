// Select: which case runs, and that only one does.
#include "support/system.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>

static void make_channels(go_chan(int) *channels, int count, int capacity) {
    for (int i = 0; i < count; i++)
        channels[i] = go_chan_make(int, capacity);
}

static void release_channels(go_chan(int) *channels, int count) {
    for (int i = 0; i < count; i++)
        go_chan_release(channels[i]);
}

static void send_plainly(go_chan(int) ch, int value) {
    go_send(ch, value);
}

static void send_by_select(go_chan(int) ch, int value) {
    go_chan(int) idle = go_chan_make(int, 0);
    go_defer(go_chan_release, idle);
    assert_int_equal(go_select(go_on_recv(idle, NULL), go_on_send(ch, value)), 1);
}

static void expect_plainly(go_chan(int) ch, int expected) {
    int value = -1;
    assert_true(go_recv(ch, &value));
    assert_int_equal(value, expected);
}

static void expect_by_select(go_chan(int) ch, int expected) {
    go_chan(int) idle = go_chan_make(int, 0);
    int value = -1;
    bool ok = false;
    assert_int_equal(go_select(go_on_recv(ch, &value, &ok), go_on_send(idle, 0)), 0);
    assert_true(ok);
    assert_int_equal(value, expected);
    go_chan_release(idle);
}

static void repeat(void (*operation)(go_chan(int), int), go_chan(int) ch, int times) {
    for (int i = 0; i < times; i++)
        operation(ch, i);
}

TEST(plain_and_select_operations_pair_in_all_four_ways) {
    for (int capacity = 0; capacity < 20; capacity = capacity * 3 + 1) {
        for (int way = 0; way < 4; way++) {
            go_chan(int) ch = go_chan_make(int, capacity);
            go(repeat, way & 1 ? send_by_select : send_plainly, ch, 2000);
            repeat(way & 2 ? expect_by_select : expect_plainly, ch, 2000);
            go_chan_release(ch);
        }
    }
}

static void offer_until_done(go_chan(int) ch, go_chan(int) done, atomic_int *delivered) {
    if (go_select(go_on_send(ch, 1), go_on_recv(done, NULL)) == 0)
        ++*delivered;
}

TEST(exactly_one_case_takes_effect_when_peers_race) {
    for (int round = 0; round < 5000; round++) {
        go_chan(int) ch[4];
        make_channels(ch, 4, 0);
        atomic_int delivered = 0;
        go_waitgroup peers = {0};
        for (int i = 0; i < 3; i++)
            go_wg_go(&peers, offer_until_done, ch[i], ch[3], &delivered);

        int got[3] = {0};
        int chosen =
            go_select(go_on_recv(ch[0], &got[0]), go_on_recv(ch[1], &got[1]), go_on_recv(ch[2], &got[2]));
        go_close(ch[3]);
        go_wg_wait(&peers);
        assert_int_equal(delivered, 1);
        for (int i = 0; i < 3; i++)
            assert_int_equal(got[i], i == chosen);
        release_channels(ch, 4);
    }
}

TEST(default_runs_only_if_no_case_is_ready) {
    go_chan(int) ch = go_chan_make(int, 1);
    for (int i = 0; i < 100; i++) {
        int value = -1;
        assert_int_equal(go_select(go_on_recv(ch, &value), go_on_default()), 1);
        assert_int_equal(value, -1);
        assert_int_equal(go_select(go_on_default(), go_on_send(ch, i)), 1);
        assert_int_equal(go_select(go_on_default(), go_on_send(ch, -1)), 0);
        assert_int_equal(go_select(go_on_recv(ch, &value), go_on_default()), 0);
        assert_int_equal(value, i);
    }
    assert_int_equal(go_select(go_on_default()), 0);
    go_chan_release(ch);
}

TEST(without_a_default_select_blocks) {
    go_chan(int) ch = go_chan_make(int, 0);
    go_waitgroup selector = {0};
    go_wg_go(&selector, expect_by_select, ch, 3);
    assert_blocked(&selector);
    go_send(ch, 3);
    go_wg_wait(&selector);
    go_chan_release(ch);
}

static void select_nothing(void) {
    go_select();
}

static void select_nil(go_chan(int) nil) {
    go_select(go_on_recv(nil, NULL), go_on_send(nil, 1));
}

TEST(an_empty_or_all_nil_select_blocks_for_ever) {
    static go_waitgroup empty, all_nil;
    go_wg_go(&empty, select_nothing);
    go_wg_go(&all_nil, select_nil, NULL);
    assert_blocked(&empty);
    assert_blocked(&all_nil);
}

TEST(nil_cases_are_never_chosen) {
    go_chan(int) nil = NULL, ch = go_chan_make(int, 0);
    go(repeat, send_plainly, ch, 1000);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(go_select(go_on_recv(nil, NULL), go_on_recv(ch, NULL), go_on_send(nil, 1)), 1);
    go_chan_release(ch);
}

static void expect_closed_by_select(go_chan(int) idle, go_chan(int) ch) {
    int value = -1;
    bool ok = true;
    assert_int_equal(go_select(go_on_recv(idle, NULL), go_on_recv(ch, &value, &ok)), 1);
    assert_false(ok);
    assert_int_equal(value, 0);
}

static void expect_select_to_panic(go_chan(int) ch) {
    assert_panics("send on closed channel", send_by_select, ch, 1);
}

TEST(close_ends_a_receiving_case_and_panics_a_sending_one) {
    go_chan(int) ch[3];
    make_channels(ch, 3, 0);
    go_waitgroup selectors = {0};
    go_wg_go(&selectors, expect_closed_by_select, ch[0], ch[1]);
    go_wg_go(&selectors, expect_select_to_panic, ch[2]);
    assert_blocked(&selectors);
    go_close(ch[1]);
    go_close(ch[2]);
    go_wg_wait(&selectors);

    expect_closed_by_select(ch[0], ch[1]);
    expect_select_to_panic(ch[2]);
    assert_false(go_try_send(ch[0], 1));
    release_channels(ch, 3);
}

// The second channel is filled before the first is emptied, so one of them is ready at every instant.
static void move_readiness(go_chan(int) *ch, atomic_int *arrived) {
    ++*arrived;
    go_send(ch[1], 0);
    go_try_recv(ch[0], NULL);
}

TEST(readiness_is_judged_at_one_instant) {
    for (int round = 0; round < 20000; round++) {
        go_chan(int) ch[2];
        make_channels(ch, 2, 1);
        go_send(ch[0], 0);
        atomic_int arrived = 0;
        go_waitgroup mover = {0};
        go_wg_go(&mover, move_readiness, &ch[0], &arrived);
        for (int spin = 0; spin < 10000 && !arrived;) // gives another P time to take the mover
            spin++;
        assert_int_not_equal(go_select(go_on_recv(ch[1], NULL), go_on_recv(ch[0], NULL), go_on_default()), 2);
        go_wg_wait(&mover);
        release_channels(ch, 2);
    }
}

TEST(ready_cases_are_picked_evenly_beside_idle_ones) {
    enum { TRIALS = 10000, CASES = 7 };
    static const unsigned ready_sets[] = {0x03, 0x41, 0x18, 0x0b, 0x7f};
    go_chan(int) ch[2];
    make_channels(ch, 2, 0);
    go_close(ch[1]);

    for (size_t set = 0; set < COUNT_OF(ready_sets); set++) {
        int picks[CASES] = {0};
        for (int trial = 0; trial < TRIALS; trial++) {
            go_case cases[CASES];
            for (int i = 0; i < CASES; i++)
                cases[i] = go_on_recv(ch[ready_sets[set] >> i & 1], NULL);
            picks[go_select_array(cases, CASES)]++;
        }
        for (int i = 0; i < CASES; i++) {
            double share = ready_sets[set] >> i & 1 ? 1.0 / __builtin_popcount(ready_sets[set]) : 0;
            assert_true(fabs(picks[i] - TRIALS * share) <= 10 * sqrt(TRIALS * share * (1 - share)));
        }
    }
    release_channels(ch, 2);
}

static void send_or_receive(go_chan(int) ch, int own, int times) {
    for (int i = 0; i < times; i++) {
        int value = own;
        if (go_select(go_on_send(ch, own), go_on_recv(ch, &value)) == 1)
            assert_int_not_equal(value, own);
    }
}

TEST(a_select_never_pairs_with_itself) {
    go_chan(int) ch = go_chan_make(int, 0);
    go_waitgroup peer = {0};
    go_wg_go(&peer, send_or_receive, ch, 1, 10000);
    assert_blocked(&peer);
    send_or_receive(ch, 2, 10000);
    go_wg_wait(&peer);
    go_chan_release(ch);
}

static void wait_twice_on(go_chan(int) ch, go_chan(int) other) {
    assert_int_equal(go_select(go_on_recv(ch, NULL), go_on_recv(other, NULL), go_on_recv(ch, NULL)), 1);
}

TEST(losing_cases_leave_other_waiters_queued) {
    go_chan(int) ch[2];
    make_channels(ch, 2, 0);
    go_waitgroup receivers = {0}, selector = {0};
    go_wg_go(&receivers, expect_plainly, ch[0], 9);
    assert_blocked(&receivers);
    go_wg_go(&selector, wait_twice_on, ch[0], ch[1]);
    assert_blocked(&selector);
    go_wg_go(&receivers, expect_plainly, ch[0], 9);
    assert_blocked(&receivers);

    go_send(ch[1], 0);
    go_wg_wait(&selector);
    go_send(ch[0], 9);
    go_send(ch[0], 9);
    go_wg_wait(&receivers);
    assert_false(go_try_send(ch[0], 9));
    release_channels(ch, 2);
}

TEST(a_channel_listed_twice_gives_one_value) {
    go_chan(int) ch = go_chan_make(int, 0);
    go(repeat, send_plainly, ch, 5000);
    for (int i = 0; i < 5000; i++) {
        int got[2] = {-1, -1};
        int chosen = go_select(go_on_recv(ch, &got[0]), go_on_recv(ch, &got[1]));
        assert_int_equal(got[chosen], i);
        assert_int_equal(got[1 - chosen], -1);
    }
    go_chan_release(ch);
}

enum { SHARED_CHANNELS = 5, TRANSFERS = 5000 };

// Visits the channels from `first` in steps of `stride`, so that each caller lists them in its own order.
static void transfer(go_chan(int) *ch, int first, int stride, bool sending, atomic_long *balance) {
    for (int i = 0; i < TRANSFERS; i++) {
        int value = i;
        go_case cases[SHARED_CHANNELS];
        for (int k = 0; k < SHARED_CHANNELS; k++) {
            go_chan(int) next = ch[(first + k * stride) % SHARED_CHANNELS];
            cases[k] = sending ? go_on_send(next, value) : go_on_recv(next, &value);
        }
        go_select_array(cases, SHARED_CHANNELS);
        *balance += sending ? value : -value;
    }
}

TEST(overlapping_selects_in_different_orders_never_deadlock) {
    for (int capacity = 0; capacity <= 1; capacity++) {
        go_chan(int) ch[SHARED_CHANNELS];
        make_channels(ch, SHARED_CHANNELS, capacity);
        atomic_long balance = 0;
        go_waitgroup peers = {0};
        for (int i = 0; i < 8; i++)
            go_wg_go(&peers, transfer, &ch[0], i, 1 + i / 2, i % 2, &balance);
        go_wg_wait(&peers);
        assert_int_equal(balance, 0);
        release_channels(ch, SHARED_CHANNELS);
    }
}

TEST(a_select_can_have_10000_cases) {
    enum { CASES = 10000 };
    static go_chan(int) ch[CASES];
    static go_case cases[CASES];
    make_channels(ch, CASES, 0);
    for (int sender = 0; sender < CASES; sender += 1111) {
        int value = -1;
        for (int i = 0; i < CASES; i++)
            cases[i] = go_on_recv(ch[i], &value);
        go(send_plainly, ch[sender], sender);
        assert_int_equal(go_select_array(cases, CASES), sender);
        assert_int_equal(value, sender);
    }
    release_channels(ch, CASES);
}

static void select_with_long_timeouts(go_chan(int) ch, go_chan(int) idle, int times) {
    go(repeat, send_plainly, ch, times);
    for (int i = 0; i < times; i++)
        assert_int_equal(go_select(go_on_recv(ch, NULL), go_on_recv(idle, NULL), go_on_timeout(GO_HOUR)), 0);
}

TEST(selects_do_not_grow_memory, NATIVE_ONLY) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // Or the kernel may grow any page to 2 MiB meanwhile.
    go_chan(int) ch[2];
    make_channels(ch, 2, 0);
    select_with_long_timeouts(ch[0], ch[1], 10000);
    long before = resident_bytes();
    select_with_long_timeouts(ch[0], ch[1], 200000);
    assert_true(resident_bytes() - before < 1 << 20);
    release_channels(ch, 2);
}

TEST(a_timeout_is_never_early_and_loses_to_a_ready_case) {
    go_chan(int) ch = go_chan_make(int, 1);
    go_time start = go_now();
    assert_int_equal(go_select(go_on_timeout(GO_HOUR), go_on_recv(ch, NULL), go_on_timeout(5 * GO_MS)), 2);
    assert_true(go_now() - start >= 5 * GO_MS);
    assert_int_equal(go_select(go_on_recv(ch, NULL), go_on_deadline(start + 10 * GO_MS)), 1);
    assert_true(go_now() - start >= 10 * GO_MS);

    for (int i = 0; i < 100; i++) {
        assert_int_equal(go_select(go_on_timeout(0), go_on_deadline(start), go_on_send(ch, i)), 2);
        assert_int_equal(go_select(go_on_timeout(-1), go_on_recv(ch, NULL)), 1);
    }
    go_chan_release(ch);
}

static void send_with_timeouts(go_chan(int) ch, int count) {
    for (int i = 0, attempt = 0; i < count; attempt++) {
        if (go_select(go_on_send(ch, i), go_on_timeout(attempt % 20 * GO_US)) == 0)
            i++;
        if (attempt % 3 == 0)
            go_sleep(attempt % 16 * GO_US);
    }
}

TEST(a_timeout_and_a_wake_never_both_resume_a_waiter) {
    go_chan(int) ch = go_chan_make(int, 0);
    go_waitgroup sender = {0};
    go_wg_go(&sender, send_with_timeouts, ch, 3000);
    for (int expected = 0, attempt = 0; expected < 3000; attempt++) {
        int value = -1;
        if (go_select(go_on_recv(ch, &value), go_on_timeout(attempt % 13 * GO_US)) == 0)
            assert_int_equal(value, expected++);
        else
            assert_int_equal(value, -1);
    }
    go_wg_wait(&sender);
    go_chan_release(ch);
}

struct page {
    char text[4096];
};

TEST(a_case_copies_a_small_value_and_borrows_a_large_one) {
    go_chan(int) numbers = go_chan_make(int, 1);
    int number = 1;
    go_case copy = go_on_send(numbers, number);
    number = 2;
    go_select(copy);
    expect_plainly(numbers, number - 1);
    go_chan_release(numbers);

    go_chan(struct page) pages = go_chan_make(struct page, 1);
    struct page page = {"before"};
    go_case loan = go_on_send_ptr(pages, &page);
    page = (struct page){"after"};
    go_select(loan);
    struct page received;
    go_recv(pages, &received);
    assert_string_equal(received.text, "after");
    go_chan_release(pages);
}

enum { FACING_CASES = 200000, FACING_ROUNDS = 6 };

static void select_repeatedly(go_case *cases) {
    for (int i = 0; i < FACING_ROUNDS; i++)
        assert_in_range(go_select_array(cases, FACING_CASES), 0, FACING_CASES - 1);
}

// The side that has been woken is still in every queue. A pass over the cases for each of those would take
// this past its time limit many times over.
TEST(two_large_selects_that_face_each_other_take_linear_time, NATIVE_ONLY) {
    static go_case sends[FACING_CASES], receives[FACING_CASES];
    for (int i = 0; i < FACING_CASES; i++) {
        go_chan(int) channel = go_chan_make(int, 0);
        sends[i] = go_on_send(channel, 1);
        receives[i] = go_on_recv(channel, NULL);
    }
    go_waitgroup receiver = {0};
    go_wg_go(&receiver, select_repeatedly, receives);
    select_repeatedly(sends);
    go_wg_wait(&receiver);
    for (int i = 0; i < FACING_CASES; i++)
        go_chan_release(sends[i].object);
}
