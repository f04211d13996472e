// Adopted descriptors: pipes, terminals, files, and sockets made elsewhere.
#include "support.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>

static const int pipe_flags[] = {0, O_NONBLOCK};

TEST(a_pipe_carries_more_than_it_holds_and_keeps_its_flags) {
    enum { SIZE = 1 << 20 };
    char *sent = make_pattern(SIZE), *received = malloc(SIZE);
    for (int i = 0; i < 2; i++) {
        struct pair pipe = pipe_pair(pipe_flags[i]);
        go_waitgroup writer = {0};
        go_wg_go(&writer, go_write, pipe.far, sent, SIZE);
        assert_int_equal(go_read_full(pipe.near, memset(received, 0, SIZE), SIZE), SIZE);
        assert_memory_equal(sent, received, SIZE);
        go_wg_wait(&writer);
        assert_int_equal(fcntl(go_fd_raw(pipe.near), F_GETFL) & O_NONBLOCK, pipe_flags[i]);
        go_fd_close(pipe.far);
        read_gives(pipe.near, 0);
        release_pair(pipe);
    }
    free(sent);
    free(received);
}

TEST(deadlines_and_closing_end_waits_on_blocking_descriptors) {
    struct pair empty = pipe_pair(0), full = pipe_pair(0), sockets = unix_pair(SOCK_STREAM);
    go_fd *all[] = {empty.near, full.far, sockets.near};
    for (int closing = 0; closing < 2; closing++) {
        int error = closing ? -EBADF : -ETIMEDOUT;
        go_waitgroup calls = {0};
        go_wg_go(&calls, read_gives, empty.near, error);
        go_wg_go(&calls, flood_gives, full.far, error);
        go_wg_go(&calls, read_gives, sockets.near, error);
        go_wg_go(&calls, flood_gives, sockets.near, error);
        assert_blocked(&calls);
        for (int i = 0; i < 3; i++)
            assert_ok(closing ? go_fd_close(all[i]) : go_set_deadline(all[i], 1));
        go_wg_wait(&calls);
        for (int i = 0; i < 3; i++)
            go_set_deadline(all[i], 0);
    }
    release_pair(empty);
    release_pair(full);
    release_pair(sockets);
}

TEST(a_pipe_with_no_reader_raises_no_signal) {
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for (int i = 0; i < 2; i++) {
        struct pair pipe = pipe_pair(pipe_flags[i]);
        go_waitgroup writer = {0};
        go_wg_go(&writer, flood_gives, pipe.far, -EPIPE);
        assert_blocked(&writer);
        go_fd_close(pipe.near);
        go_wg_wait(&writer);
        release_pair(pipe);
    }
}

TEST(a_sigpipe_that_the_program_holds_stays_pending, PLAIN_THREAD | RUN_ONCE) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    struct pair pipe = pipe_pair(0);
    go_fd_close(pipe.near);
    for (int held = 0; held < 2; held++) {
        flood_gives(pipe.far, -EPIPE);
        assert_ok(sigpending(&set));
        assert_int_equal(sigismember(&set, SIGPIPE), held);
        assert_ok(raise(SIGPIPE));
    }
    release_pair(pipe);
}

TEST(the_wrong_end_of_a_pipe_is_refused_at_once, RUN_ONCE) {
    struct pair pipe = pipe_pair(0);
    read_gives(pipe.far, -EBADF);
    flood_gives(pipe.near, -EBADF);
    accept_gives(pipe.near, -ENOTSOCK);
    assert_int_equal(go_close_write(pipe.far), -ENOTSOCK);
    release_pair(pipe);
}

TEST(terminal_lines_that_share_an_edge_are_all_seen) {
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0)
        skip_test("no pseudo-terminals");
    assert_ok(unlockpt(master));
    struct pair terminal = {adopt(open(ptsname(master), O_RDWR | O_NOCTTY)), adopt(master)};
    go_set_deadline(terminal.near, go_now() + GO_MS);
    read_gives(terminal.near, -ETIMEDOUT);
    go_set_deadline(terminal.near, 0);

    write_text(terminal.far, "one\ntwo\nend\n\004more\n"); // The terminal reports Ctrl-D once.
    go_sleep(5 * GO_MS);
    expect_text(terminal.near, "one\n");
    expect_text(terminal.near, "two\n");
    char buffer[16];
    assert_int_equal(go_read_full(terminal.near, buffer, sizeof buffer), 4);
    read_gives(terminal.near, 0);
    expect_text(terminal.near, "more\n");
    release_pair(terminal);
}

TEST(files_and_devices_that_cannot_be_polled_are_read_and_written) {
    FILE *temporary = tmpfile();
    go_fd *file = adopt(dup(fileno(temporary))), *null = adopt(open("/dev/null", O_RDWR));
    write_text(file, "contents");
    assert_ok(lseek(go_fd_raw(file), 0, SEEK_SET));
    assert_ok(go_select(go_on_readable(file)));
    expect_text(file, "contents");
    read_gives(file, 0);
    write_text(null, "gone");
    read_gives(null, 0);
    release_pair((struct pair){file, null});
    assert_ok(fclose(temporary));
}

TEST(a_descriptor_that_is_refused_stays_the_callers, RUN_ONCE) {
    struct pair pipe = pipe_pair(0);
    go_fd *twin;
    assert_int_equal(go_fd_adopt(&twin, go_fd_raw(pipe.far)), -EEXIST);
    assert_null(twin);
    write_text(pipe.far, "open");
    release_pair(pipe);
}

TEST(a_blocking_listener_made_elsewhere_accepts_and_closes) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int number = socket(AF_INET, SOCK_STREAM, 0), no_delay = 0;
    assert_ok(bind(number, (struct sockaddr *)&address, sizeof address));
    assert_ok(listen(number, 8));
    struct server server = {.listener = adopt(number)};
    assert_ok(go_local_addr(server.listener, server.address, sizeof server.address));
    struct pair pair = connect_to(&server, "tcp");
    assert_ok(
        getsockopt(go_fd_raw(pair.far), IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof(int)}));
    assert_true(no_delay);

    go_waitgroup acceptor = {0};
    go_wg_go(&acceptor, accept_gives, server.listener, -EBADF);
    assert_blocked(&acceptor);
    go_fd_close(server.listener);
    go_wg_wait(&acceptor);
    go_fd_release(server.listener);
    release_pair(pair);
}

TEST(a_duplicate_can_be_adopted_under_a_number_that_it_had_before) {
    int ends[2];
    assert_ok(pipe(ends));
    for (int round = 0; round < 3; round++) {
        go_fd *fd = adopt(dup2(ends[0], 900));
        go_waitgroup reader = {0};
        go_wg_go(&reader, read_gives, fd, 1);
        assert_blocked(&reader);
        assert_int_equal(write(ends[1], "x", 1), 1);
        go_wg_wait(&reader);
        go_fd_release(fd);
    }
}
