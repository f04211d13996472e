// Sending, receiving and closing, and who owns a channel.
#include "support/system.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define FOR_EACH_CAPACITY(capacity) for (int capacity = 0; capacity <= 100; capacity = capacity * 3 + 1)

static void send_value(go_chan(int) ch, int value) {
    go_send(ch, value);
}

static void expect_next(go_chan(int) ch, int expected) {
    int value = -1;
    assert_true(go_recv(ch, &value));
    assert_int_equal(value, expected);
}

static void expect_closed(go_chan(int) ch) {
    int value = -1;
    assert_false(go_recv(ch, &value));
    assert_int_equal(value, 0);
}

static void send_range(go_chan(int) ch, int first, int count) {
    for (int i = first; i < first + count; i++)
        go_send(ch, i);
}

static void close_channel(go_chan(int) ch) {
    go_close(ch);
}

TEST(receive_on_an_empty_channel_blocks_at_every_capacity) {
    FOR_EACH_CAPACITY(capacity) {
        go_chan(int) ch = go_chan_make(int, capacity);
        assert_int_equal(go_try_recv(ch, NULL), -EAGAIN);

        go_waitgroup receiver = {0};
        go_wg_go(&receiver, expect_next, ch, 7);
        assert_blocked(&receiver);
        go_send(ch, 7);
        go_wg_wait(&receiver);
        go_chan_release(ch);
    }
}

TEST(send_blocks_only_when_there_is_no_room_and_no_receiver) {
    FOR_EACH_CAPACITY(capacity) {
        go_chan(int) ch = go_chan_make(int, capacity);
        send_range(ch, 0, capacity);
        assert_false(go_try_send(ch, -1));

        go_waitgroup sender = {0};
        go_wg_go(&sender, send_value, ch, capacity);
        assert_blocked(&sender);
        expect_next(ch, 0);
        go_wg_wait(&sender);
        for (int i = 1; i <= capacity; i++)
            expect_next(ch, i);
        go_chan_release(ch);
    }
}

// Copies elements of one size along each path: to a parked receiver, from a parked sender, and round a
// buffer. The byte after an element shows a copy that is too long.
#define TEST_ELEMENTS_OF(size)                                                                   \
    struct bytes_##size {                                                                        \
        unsigned char at[size];                                                                  \
    };                                                                                           \
    static void echo_##size(go_chan(struct bytes_##size) in, go_chan(struct bytes_##size) out) { \
        go_range (element, in)                                                                   \
            go_send(out, element);                                                               \
    }                                                                                            \
    TEST(try_forms_succeed_against_a_parked_peer_with_elements_of_##size##_bytes, RUN_ONCE) {    \
        for (int capacity = 0; capacity <= 3; capacity += 3) {                                   \
            go_chan(struct bytes_##size) in = go_chan_make(struct bytes_##size, capacity);       \
            go_chan(struct bytes_##size) out = go_chan_make(struct bytes_##size, capacity);      \
            go_waitgroup peer = {0};                                                             \
            go_wg_go(&peer, echo_##size, in, out);                                               \
            static struct bytes_##size sent, received[2];                                        \
            for (int round = 0; round < 8; round++) {                                            \
                for (int i = 0; i < (size); i++)                                                 \
                    sent.at[i] = (unsigned char)(i * 7 + round + 1);                             \
                received[1].at[0] = 0xa5;                                                        \
                assert_eventually(go_try_send(in, sent));                                        \
                assert_eventually(go_try_recv(out, &received[0]) == 0);                          \
                assert_memory_equal(&received[0], &sent, size);                                  \
                assert_int_equal(received[1].at[0], 0xa5);                                       \
            }                                                                                    \
            go_close(in);                                                                        \
            go_wg_wait(&peer);                                                                   \
            go_chan_release(in);                                                                 \
            go_chan_release(out);                                                                \
        }                                                                                        \
    }

TEST_ELEMENTS_OF(1)
TEST_ELEMENTS_OF(2)
TEST_ELEMENTS_OF(3)
TEST_ELEMENTS_OF(4)
TEST_ELEMENTS_OF(7)
TEST_ELEMENTS_OF(8)
TEST_ELEMENTS_OF(9)
TEST_ELEMENTS_OF(16)
TEST_ELEMENTS_OF(17)
TEST_ELEMENTS_OF(1000)
TEST_ELEMENTS_OF(65536)

TEST(values_from_one_sender_arrive_in_order) {
    FOR_EACH_CAPACITY(capacity) {
        go_chan(int) ch = go_chan_make(int, capacity);
        go(send_range, ch, 0, 20000);
        for (int i = 0; i < 20000; i++)
            expect_next(ch, i);
        go_chan_release(ch);
    }
}

enum { PEERS = 8, VALUES_EACH = 5000 };

static void count_arrivals(go_chan(int) ch, atomic_int *arrivals) {
    int latest[PEERS] = {0};
    go_range (value, ch) {
        assert_true(value >= latest[value / VALUES_EACH]);
        latest[value / VALUES_EACH] = value;
        arrivals[value]++;
    }
}

TEST(with_many_senders_and_receivers_every_value_arrives_once) {
    FOR_EACH_CAPACITY(capacity) {
        atomic_int *arrivals = calloc((size_t)PEERS * VALUES_EACH, sizeof *arrivals);
        go_chan(int) ch = go_chan_make(int, capacity);
        go_waitgroup senders = {0}, receivers = {0};
        for (int i = 0; i < PEERS; i++) {
            go_wg_go(&senders, send_range, ch, i * VALUES_EACH, VALUES_EACH);
            go_wg_go(&receivers, count_arrivals, ch, arrivals);
        }
        go_wg_wait(&senders);
        go_close(ch);
        go_wg_wait(&receivers);

        for (int i = 0; i < PEERS * VALUES_EACH; i++)
            assert_int_equal(arrivals[i], 1);
        go_chan_release(ch);
        free(arrivals);
    }
}

TEST(a_closed_channel_drains_and_then_gives_zero_for_ever) {
    FOR_EACH_CAPACITY(capacity) {
        go_chan(int) ch = go_chan_make(int, capacity);
        send_range(ch, 1, capacity);
        go_close(ch);
        for (int i = 1; i <= capacity; i++)
            expect_next(ch, i);
        for (int i = 0; i < 3; i++) {
            expect_closed(ch);
            assert_false(go_recv(ch, NULL));
            assert_int_equal(go_try_recv(ch, NULL), -EPIPE);
        }
        go_chan_release(ch);
    }
}

TEST(close_wakes_every_parked_receiver) {
    go_chan(int) ch = go_chan_make(int, 0);
    go_waitgroup receivers = {0};
    for (int i = 0; i < 1000; i++)
        go_wg_go(&receivers, expect_closed, ch);
    assert_blocked(&receivers);
    go_close(ch);
    go_wg_wait(&receivers);
    go_chan_release(ch);
}

static void expect_send_to_panic(go_chan(int) ch) {
    assert_panics("send on closed channel", send_value, ch, 1);
}

static void try_send_value(go_chan(int) ch) {
    go_try_send(ch, 1);
}

TEST(send_on_a_closed_channel_panics) {
    FOR_EACH_CAPACITY(capacity) {
        go_chan(int) ch = go_chan_make(int, capacity);
        go_close(ch);
        expect_send_to_panic(ch);
        assert_panics("send on closed channel", try_send_value, ch);
        expect_closed(ch);
        go_chan_release(ch);
    }
}

TEST(close_makes_a_parked_sender_panic_and_keeps_the_buffer) {
    go_chan(int) ch = go_chan_make(int, 1);
    go_send(ch, 5);
    go_waitgroup sender = {0};
    go_wg_go(&sender, expect_send_to_panic, ch);
    assert_blocked(&sender);
    go_close(ch);
    go_wg_wait(&sender);
    expect_next(ch, 5);
    expect_closed(ch);
    go_chan_release(ch);
}

TEST(closing_a_nil_or_closed_channel_panics) {
    assert_panics("close of nil channel", close_channel, NULL);
    go_chan(int) ch = go_chan_make(int, 0);
    go_close(ch);
    assert_panics("close of closed channel", close_channel, ch);
    go_chan_release(ch);
}

TEST(a_nil_channel_is_never_ready) {
    go_chan(int) nil = NULL;
    static go_waitgroup sender, receiver;
    go_wg_go(&sender, send_value, nil, 1);
    go_wg_go(&receiver, expect_closed, nil);
    assert_blocked(&sender);
    assert_blocked(&receiver);
    assert_false(go_try_send(nil, 1));
    assert_int_equal(go_try_recv(nil, NULL), -EAGAIN);
    assert_int_equal(go_len(nil), 0);
    assert_int_equal(go_cap(nil), 0);
    go_chan_release(nil);
}

TEST(length_and_capacity_are_exact) {
    FOR_EACH_CAPACITY(capacity) {
        go_chan(int) ch = go_chan_make(int, capacity);
        for (int filled = 0; filled <= capacity; filled++) { // the buffer wraps at many places
            send_range(ch, 0, filled);
            assert_int_equal(go_cap(ch), capacity);
            for (int left = filled; left > 0; left--) {
                assert_int_equal(go_len(ch), left);
                go_recv(ch, NULL);
            }
            assert_int_equal(go_len(ch), 0);
        }
        go_chan_release(ch);
    }
}

static void make_channel(long capacity) {
    go_chan_release(go_chan_make(int64_t, capacity));
}

TEST(a_negative_or_overflowing_capacity_panics) {
    assert_panics("size out of range", make_channel, -1);
    assert_panics("size out of range", make_channel, INT64_MAX);
    assert_panics("size out of range", make_channel, INT64_MAX / 4 + 2);
}

static void expect_ready(go_chan(int) ch) {
    assert_int_not_equal(go_try_recv(ch, NULL), -EAGAIN);
}

static void poll_until_closed(go_chan(go_chan(int)) channels, go_chan(int) started) {
    go_range (ch, channels) {
        go_send(started, 0);
        expect_ready(ch);
        go_chan_release(ch);
    }
}

TEST(try_receive_racing_with_close_never_says_not_ready) {
    go_chan(go_chan(int)) channels = go_chan_make(go_chan(int), 1);
    go_chan(int) started = go_chan_make(int, 1);
    go_waitgroup poller = {0};
    go_wg_go(&poller, poll_until_closed, channels, started);
    for (int i = 0; i < 20000; i++) {
        go_chan(int) ch = go_chan_make(int, 1);
        go_send(ch, 1);
        go_send(channels, go_chan_retain(ch));
        while (go_try_recv(started, NULL) != 0)
            go_yield();
        go_close(ch);
        go_recv(ch, NULL);
        go_chan_release(ch);
    }
    go_close(channels);
    go_wg_wait(&poller);
    go_chan_release(channels);
    go_chan_release(started);
}

static int dropped_total;

static void add_to_total(void *element) {
    dropped_total += *(int *)element;
}

TEST(the_last_release_drops_what_is_left_in_the_buffer) {
    go_chan(int) ch = go_chan_make_with(int, 3, add_to_total);
    send_range(ch, 1, 3);
    expect_next(ch, 1);
    go_send(ch, 100);

    assert_ptr_equal(go_chan_retain(ch), ch);
    go_chan_release(ch);
    assert_int_equal(dropped_total, 0);
    go_chan_release(ch);
    assert_int_equal(dropped_total, 2 + 3 + 100);
}

TEST(a_channel_can_be_released_as_soon_as_the_last_operation_takes_effect) {
    for (int i = 0; i < 30000; i++) {
        go_chan(int) ch = go_chan_make(int, i % 2);
        if (i % 3 == 0) {
            go(close_channel, ch);
            expect_closed(ch);
        } else {
            go(send_value, ch, i);
            expect_next(ch, i);
        }
        go_chan_release(ch);
    }
}

static void receive_until_cancelled(go_chan(int) ch, go_ctx *ctx, int *result) {
    *result = go_recv_ctx(ch, ctx, NULL);
}

TEST(a_blocked_call_keeps_its_channel_alive, RUN_ONCE) {
    go_maxprocs(1); // so that freed memory is the next to be taken
    go_chan(int) ch = go_chan_make(int, 0);
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_waitgroup receiver = {0};
    int result = 0;
    go_wg_go(&receiver, receive_until_cancelled, ch, ctx, &result);
    assert_eventually(GORO_LOAD(((struct goro_channel_view *)goro_handle_object(ch))->first_receiver));
    go_chan_release(ch);

    go_chan(int) successor = go_chan_make(int, 0); // would take the freed memory
    assert_false(go_try_send(successor, 1));
    go_ctx_cancel(ctx);
    go_wg_wait(&receiver);
    assert_int_equal(result, -ECANCELED);
    assert_int_equal(go_try_recv(successor, NULL), -EAGAIN);
    go_chan_release(successor);
    go_ctx_release(ctx);
}

TEST(a_sent_value_converts_as_in_an_assignment) {
    go_chan(double) reals = go_chan_make(double, 1);
    go_send(reals, 3);
    double real = 0;
    go_recv(reals, &real);
    assert_true(real == 3.0);
    go_chan_release(reals);
}
