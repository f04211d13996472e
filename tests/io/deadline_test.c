#include "support.h"

#include <stdatomic.h>

TEST(a_past_deadline_fails_calls_that_could_proceed_until_it_is_cleared) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    struct pair pair = connect_to(&server, "tcp");
    go_fd *pending;
    assert_ok(go_dial(&pending, NULL, "tcp", server.address));
    write_text(pair.far, "ready");
    settle(pair.near, POLLIN);

    go_time past[] = {go_now() - 1, 1, -1, INT64_MIN};
    for (int i = 0; i < 4; i++) {
        assert_ok(go_set_deadline(server.listener, past[i]));
        assert_ok(go_set_deadline(pair.near, past[i]));
        for (int again = 0; again < 2; again++) {
            accept_gives(server.listener, -ETIMEDOUT);
            read_gives(pair.near, -ETIMEDOUT);
            assert_int_equal(go_write(pair.near, "lost", 4), -ETIMEDOUT);
        }
    }
    go_set_deadline(server.listener, 0);
    go_set_deadline(pair.near, 0);
    accept_gives(server.listener, 0);
    expect_text(pair.near, "ready");
    write_text(pair.near, "sent");
    expect_text(pair.far, "sent");
    go_fd_release(pending);
    go_fd_release(server.listener);
    release_pair(pair);
}

TEST(the_two_deadlines_are_independent) {
    struct pair pair = tcp_pair();
    go_set_read_deadline(pair.near, 1);
    go_set_write_deadline(pair.far, 1);
    write_text(pair.near, "one way");
    expect_text(pair.far, "one way");
    read_gives(pair.near, -ETIMEDOUT);
    flood_gives(pair.far, -ETIMEDOUT);
    release_pair(pair);
}

static void times_out_after(go_duration duration) {
    struct pair pair = tcp_pair();
    go_time deadline = go_now() + duration;
    go_set_read_deadline(pair.near, deadline);
    read_gives(pair.near, -ETIMEDOUT);
    assert_in_range(go_now(), deadline, deadline + 10 * GO_SECOND);
    release_pair(pair);
}

TEST(timeouts_from_a_nanosecond_to_a_second_are_never_early) {
    go_waitgroup all = {0};
    for (go_duration duration = 1; duration <= GO_SECOND; duration *= 10)
        go_wg_go(&all, times_out_after, duration);
    go_wg_wait(&all);
}

TEST(a_new_deadline_reaches_calls_that_already_wait) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    struct pair pair = connect_to(&server, "tcp");
    go_set_deadline(pair.near, INT64_MAX);
    go_waitgroup calls = {0};
    for (int i = 0; i < 3; i++) {
        go_wg_go(&calls, accept_gives, server.listener, -ETIMEDOUT);
        go_wg_go(&calls, read_gives, pair.near, -ETIMEDOUT);
        go_wg_go(&calls, flood_gives, pair.near, -ETIMEDOUT);
    }
    assert_blocked(&calls);
    go_set_deadline(server.listener, go_now() + GO_MS);
    go_set_deadline(pair.near, 1);
    go_wg_wait(&calls);
    go_fd_release(server.listener);
    release_pair(pair);
}

static void read_into(go_fd *fd, ssize_t *result) {
    *result = go_read(fd, &(char){0}, 1);
}

TEST(a_deadline_that_is_cleared_in_time_never_fires) {
    bool in_time = false;
    for (go_duration patience = 10 * GO_MS; !in_time; patience *= 2) {
        struct pair pair = tcp_pair();
        go_waitgroup reader = {0};
        ssize_t result;
        go_time deadline = go_now() + patience;
        go_set_deadline(pair.near, deadline);
        go_wg_go(&reader, read_into, pair.near, &result);
        assert_eventually(count_waiting(GORO_WAIT_IO) == 1 || go_now() >= deadline);
        go_set_deadline(pair.near, 0);
        in_time = go_now() < deadline;
        go_sleep(deadline + 10 * GO_MS - go_now());
        write_text(pair.far, "x");
        go_wg_wait(&reader);
        assert_true(result == 1 || !in_time);
        release_pair(pair);
    }
}

TEST(a_write_to_a_stalled_peer_times_out_and_can_be_resumed) {
    struct pair pair = unix_pair(SOCK_STREAM);
    enum { SIZE = 2 << 20 };
    char *sent = make_pattern(SIZE), *received = malloc(SIZE);
    ssize_t done;
    do
        go_set_write_deadline(pair.near, go_now() + 10 * GO_MS);
    while ((done = go_write(pair.near, sent, SIZE)) == -ETIMEDOUT);
    assert_in_range(done, 1, SIZE - 1);
    assert_int_equal(go_write(pair.near, sent, 1), -ETIMEDOUT);

    go_set_write_deadline(pair.near, 0);
    go_waitgroup reader = {0};
    go_wg_go(&reader, go_read_full, pair.far, received, SIZE);
    assert_int_equal(go_write(pair.near, sent + done, (size_t)(SIZE - done)), SIZE - done);
    go_wg_wait(&reader);
    assert_memory_equal(sent, received, SIZE);
    free(sent);
    free(received);
    release_pair(pair);
}

static void fiddle(go_fd *fd, atomic_bool *stop) {
    for (int i = 0; !*stop; i++, go_sleep(20 * GO_US)) {
        go_time choices[] = {0, 1, go_now() + 10 * GO_US, go_now() + GO_HOUR, 0};
        (i % 2 ? go_set_read_deadline : go_set_deadline)(fd, choices[i % 5]);
    }
}

enum { COUNTED_BYTES = 2000 };

static void count_out(go_fd *fd) {
    for (int i = 0; i < COUNTED_BYTES; go_yield()) {
        ssize_t result = go_write(fd, &(char){(char)i}, 1);
        assert_true(result == 1 || result == -ETIMEDOUT);
        i += result == 1;
    }
}

TEST(deadlines_may_change_during_reads_and_writes) {
    struct pair pair = tcp_pair();
    atomic_bool stop = false;
    go_waitgroup all = {0};
    for (int i = 0; i < 4; i++)
        go_wg_go(&all, fiddle, i % 2 ? pair.near : pair.far, &stop);
    go_wg_go(&all, count_out, pair.far);
    for (int i = 0; i < COUNTED_BYTES; go_yield()) {
        char byte;
        ssize_t result = go_read(pair.near, &byte, 1);
        if (result != -ETIMEDOUT) {
            assert_int_equal(result, 1);
            assert_int_equal(byte, (char)i++);
        }
    }
    stop = true;
    go_wg_wait(&all);
    release_pair(pair);
}

static void read_is_cancelled(go_fd *fd, go_ctx *ctx) {
    assert_int_equal(go_read_ctx(fd, ctx, &(char){0}, 1), -ECANCELED);
}

TEST(a_context_ends_one_call_and_spares_the_others) {
    struct pair pair = tcp_pair();
    go_waitgroup cancelled = {0}, spared = {0};
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_wg_go(&cancelled, read_is_cancelled, pair.near, ctx); // It waits for the peer.
    await_waiting(GORO_WAIT_IO, 1);
    go_wg_go(&spared, read_gives, pair.near, 2);
    go_wg_go(&cancelled, read_is_cancelled, pair.near, ctx); // It waits for its turn.
    await_waiting(GORO_WAIT_IO, 3);
    go_ctx_cancel(ctx);
    go_wg_wait(&cancelled);
    write_text(pair.far, "ok");
    go_wg_wait(&spared);
    go_ctx_release(ctx);
    release_pair(pair);
}

TEST(a_context_that_is_done_takes_and_sends_nothing) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    struct pair pair = connect_to(&server, "tcp");
    go_ctx *ctx = go_ctx_with_timeout(NULL, GO_MS);
    go_fd *none;
    assert_int_equal(go_accept_ctx(&none, server.listener, ctx), -ETIMEDOUT);
    write_text(pair.far, "kept");
    settle(pair.near, POLLIN);
    assert_int_equal(go_read_full_ctx(pair.near, ctx, &(char){0}, 1), -ETIMEDOUT);
    assert_int_equal(go_write_ctx(pair.far, ctx, "lost", 4), -ETIMEDOUT);
    expect_text(pair.near, "kept");
    go_ctx_release(ctx);
    go_fd_release(server.listener);
    release_pair(pair);
}

static void cancel_once_readable(go_fd *fd, go_ctx *ctx) {
    settle(fd, POLLIN);
    go_ctx_cancel(ctx);
}

TEST(a_write_cut_short_by_its_context_keeps_the_cause_once) {
    struct pair pair = tcp_pair();
    char *bytes = calloc(1, FLOOD_SIZE);
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_waitgroup canceller = {0};
    go_wg_go(&canceller, cancel_once_readable, pair.far, ctx);
    assert_in_range(go_write_ctx(pair.near, ctx, bytes, FLOOD_SIZE), 1, FLOOD_SIZE - 1);
    assert_int_equal(go_write(pair.near, bytes, 0), -ECANCELED);
    assert_int_equal(go_write(pair.near, bytes, 0), 0);
    go_wg_wait(&canceller);
    go_ctx_release(ctx);
    free(bytes);
    release_pair(pair);
}

TEST(a_blocked_call_outlives_the_last_release_of_its_handle_or_context) {
    struct pair pair = tcp_pair();
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_waitgroup cancelled = {0}, closed = {0};
    go_wg_go(&cancelled, read_is_cancelled, pair.near, ctx);
    go_wg_go(&closed, read_gives, pair.near, -EBADF);
    await_waiting(GORO_WAIT_IO, 2);
    go_ctx_release(ctx);
    go_wg_wait(&cancelled);
    go_fd_release(pair.near);
    go_wg_wait(&closed);
    go_fd_release(pair.far);
}
