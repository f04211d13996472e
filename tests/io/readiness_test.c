#include "support.h"

static bool is_readable(go_fd *fd) {
    return go_select(go_on_readable(fd), go_on_default()) == 0;
}

static bool is_writable(go_fd *fd) {
    return go_select(go_on_writable(fd), go_on_default()) == 0;
}

TEST(select_cases_are_level_triggered) {
    struct pair pair = tcp_pair();
    assert_false(is_readable(pair.near));
    assert_false(is_readable(NULL));
    assert_true(is_writable(pair.near));
    write_text(pair.far, "ab");
    for (int i = 0; i < 2; i++) {
        assert_ok(go_select(go_on_readable(pair.near)));
        assert_true(is_readable(pair.near));
        assert_int_equal(go_read(pair.near, &(char){0}, 1), 1);
    }
    assert_int_equal(go_select(go_on_readable(pair.near), go_on_timeout(2 * GO_MS)), 1);
    go_fd_close(pair.near);
    assert_true(is_readable(pair.near) && is_writable(pair.near));
    release_pair(pair);
}

static void selects(go_fd *reading, go_fd *writing, int expected) {
    assert_int_equal(go_select(go_on_readable(reading), go_on_writable(writing)), expected);
}

static void fill(go_fd *fd) {
    static const char zeros[4096];
    while (send(go_fd_raw(fd), zeros, sizeof zeros, MSG_DONTWAIT) > 0)
        continue;
}

static void empty(go_fd *fd) {
    char buffer[4096];
    while (recv(go_fd_raw(fd), buffer, sizeof buffer, MSG_DONTWAIT) > 0)
        continue;
}

TEST(every_blocked_select_wakes_for_room_for_data_and_for_a_close) {
    struct pair pair = unix_pair(SOCK_STREAM);
    for (int event = 0; event < 3; event++) {
        fill(pair.near);
        go_waitgroup waiters = {0};
        for (int i = 0; i < 3; i++)
            go_wg_go(&waiters, selects, pair.near, event == 2 ? NULL : pair.near, event == 0);
        assert_blocked(&waiters);
        if (event == 0)
            empty(pair.far);
        else if (event == 1)
            write_text(pair.far, "x");
        else
            go_fd_close(pair.near);
        go_wg_wait(&waiters);
        empty(pair.near);
    }
    release_pair(pair);
}

TEST(a_wake_up_that_brings_nothing_does_not_end_a_select) {
    struct pair pair = tcp_pair();
    go_waitgroup selector = {0}, reader = {0};
    go_wg_go(&selector, selects, pair.near, NULL, 0);
    go_wg_go(&reader, read_gives, pair.near, -ETIMEDOUT);
    assert_blocked(&reader);
    go_set_deadline(pair.near, 1);
    go_wg_wait(&reader);
    assert_blocked(&selector);
    write_text(pair.far, "x");
    go_wg_wait(&selector);
    release_pair(pair);
}

static void keep_moving_deadline(go_fd *fd) {
    for (int i = 0; i < 20000; i++)
        go_set_read_deadline(fd, 0); // Each counts an edge, since a read waits.
}

TEST(an_edge_that_lands_while_a_select_arms_does_not_end_it) {
    struct pair pair = tcp_pair();
    go_waitgroup reader = {0}, mover = {0};
    go_wg_go(&reader, read_gives, pair.near, -EBADF);
    assert_blocked(&reader);
    go_wg_go(&mover, keep_moving_deadline, pair.near);
    for (int i = 0; i < 20000; i++)
        assert_false(is_readable(pair.near));
    go_wg_wait(&mover);
    go_fd_close(pair.near);
    go_wg_wait(&reader);
    release_pair(pair);
}

static void polls(int number, int events, int expected) {
    assert_int_equal(go_poll(NULL, number, events), expected);
}

TEST(poll_is_level_triggered_for_any_number_of_waiters) {
    int ends[2];
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    go_waitgroup waiters = {0};
    for (int i = 0; i < 20; i++)
        go_wg_go(&waiters, polls, ends[0], POLLIN, POLLIN);
    polls(ends[0], POLLIN | POLLOUT, POLLOUT);
    assert_blocked(&waiters);
    assert_int_equal(write(ends[1], "x", 1), 1);
    go_wg_wait(&waiters);
    polls(ends[0], POLLIN | POLLOUT, POLLIN | POLLOUT);
}

TEST(poll_follows_a_number_that_its_owner_closes_and_reuses) {
    for (int round = 0; round < 3; round++) {
        int ends[2];
        assert_ok(pipe(ends));
        assert_int_equal(dup2(ends[0], 900), 900);
        close(ends[0]);
        go_waitgroup waiter = {0};
        go_wg_go(&waiter, polls, 900, POLLIN, POLLHUP);
        assert_blocked(&waiter);
        close(ends[1]);
        go_wg_wait(&waiter);
        close(900);
    }
}

TEST(poll_shares_a_descriptor_with_its_handle) {
    struct pair pair = unix_pair(SOCK_STREAM);
    fill(pair.near);
    go_waitgroup reader = {0}, poller = {0};
    go_wg_go(&reader, read_gives, pair.near, 1);
    go_wg_go(&poller, polls, go_fd_raw(pair.near), POLLOUT, POLLOUT);
    assert_blocked(&poller);
    empty(pair.far);
    go_wg_wait(&poller);
    write_text(pair.far, "x");
    go_wg_wait(&reader);

    go_wg_go(&poller, polls, go_fd_raw(pair.near), POLLIN, -EBADF);
    await_waiting(GORO_WAIT_IO, 1);
    go_fd_close(pair.near);
    go_wg_wait(&poller);
    release_pair(pair);
}

TEST(poll_sees_a_close_that_comes_between_two_of_its_waits) {
    for (int round = 0; round < 20; round++) {
        struct pair pair = unix_pair(SOCK_STREAM);
        go_waitgroup calls = {0};
        go_wg_go(&calls, read_gives, pair.near, -EBADF);
        go_wg_go(&calls, polls, go_fd_raw(pair.near), POLLIN, -EBADF);
        await_waiting(GORO_WAIT_IO, 2);
        go_set_read_deadline(pair.near, 0); // Wakes both for nothing.
        go_fd_close(pair.near);
        struct pair successor = unix_pair(SOCK_STREAM); // It takes the number.
        go_wg_wait(&calls);
        release_pair(pair);
        release_pair(successor);
    }
}

TEST(poll_gives_up_with_its_context_and_refuses_nonsense, PLAIN_THREAD) {
    int ends[2];
    assert_ok(pipe(ends));
    go_ctx *ctx = go_ctx_with_timeout(NULL, 2 * GO_MS);
    assert_int_equal(go_poll(ctx, ends[0], POLLIN), -ETIMEDOUT);
    assert_int_equal(go_poll(ctx, ends[1], POLLOUT), -ETIMEDOUT);
    go_ctx_release(ctx);
    polls(ends[0], 0, -EINVAL);
    polls(ends[0], POLLPRI, -EINVAL);
    polls(-1, POLLIN, -EBADF);
}
