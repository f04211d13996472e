// Descriptors that a parent and the children of its forks share.
#include "fork/child.h"

static go_waitgroup others;

TEST(a_release_in_the_child_takes_no_event_from_the_parent) {
    struct pair pair = tcp_pair();
    go_wg_go(&others, expect_text, pair.near, "later");
    assert_blocked(&others);
    in_child({
        int number = go_fd_raw(pair.near);
        release_pair(pair);
        assert_int_equal(fcntl(number, F_GETFD), -1);
    });
    write_text(pair.far, "later");
    go_wg_wait(&others);
    release_pair(pair);
}

TEST(the_child_waits_on_descriptors_that_the_parent_had_registered, NATIVE_ONLY) {
    struct pair pair = tcp_pair();
    go_select(go_on_readable(pair.near), go_on_readable(pair.far), go_on_timeout(GO_MS));
    pid_t child = fork_child();
    for (int i = 0; i < 20; i++) {
        if (child == 0)
            expect_text(pair.far, "ping");
        write_text(child ? pair.near : pair.far, child ? "ping" : "pong");
        if (child != 0)
            expect_text(pair.near, "pong");
    }
    if (child == 0)
        _exit(0);
    assert_int_equal(status_of(child), 0);
    release_pair(pair);
}

TEST(a_child_that_has_closed_everything_may_adopt_the_same_numbers, NATIVE_ONLY) {
    struct pair pair = pipe_pair(0);
    in_child({
        for (int number = 3; number < 100; number++)
            close(number);
        use_goro();
    });
    release_pair(pair);
}

TEST(the_child_leaves_a_listeners_file_to_the_parent, RUN_ONCE | NATIVE_ONLY) {
    char directory[] = "/tmp/goro-fork-XXXXXX", path[64];
    assert_non_null(mkdtemp(directory));
    (void)snprintf(path, sizeof path, "%s/socket", directory);
    struct server server = listen_on("unix", path);
    in_child(go_fd_release(server.listener));
    release_pair(connect_to(&server, "unix"));
    go_fd_release(server.listener);
    assert_ok(rmdir(directory));
}

// It takes one connection, so each process must get its turn.
static void answer_once(go_fd *listener) {
    go_fd *connection;
    assert_ok(go_accept(&connection, listener));
    pid_t own = getpid();
    assert_int_equal(go_write(connection, &own, sizeof own), sizeof own);
    go_fd_release(connection);
}

TEST(a_parent_and_its_children_all_accept_on_one_listener, NATIVE_ONLY) {
    enum { CHILDREN = 3, EACH = 10 };
    struct server server = listen_on("tcp", private_address());
    for (int i = 0; i < EACH; i++) // One has the listener's side, and the rest wait for it.
        go_wg_go(&others, answer_once, server.listener);
    assert_blocked(&others);
    pid_t processes[CHILDREN + 1] = {getpid()};
    for (int i = 1; i <= CHILDREN; i++) {
        if ((processes[i] = fork_child()) != 0)
            continue;
        for (int k = 0; k < EACH; k++)
            answer_once(server.listener);
        go_fd_release(server.listener);
        _exit(0);
    }
    int served[CHILDREN + 1] = {0};
    for (int i = 0; i < EACH * (CHILDREN + 1); i++) {
        go_fd *connection;
        pid_t answerer;
        assert_ok(go_dial(&connection, NULL, "tcp", server.address));
        assert_int_equal(go_read(connection, &answerer, sizeof answerer), sizeof answerer);
        for (int k = 0; k <= CHILDREN; k++)
            served[k] += processes[k] == answerer;
        go_fd_release(connection);
    }
    for (int i = 0; i <= CHILDREN; i++) {
        assert_int_equal(served[i], EACH);
        assert_true(i == 0 || status_of(processes[i]) == 0);
    }
    go_wg_wait(&others);
    go_fd_release(server.listener);
}
