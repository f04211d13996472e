#include "support.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>

static void echo(go_fd *fd) {
    char buffer[4096];
    for (ssize_t size; (size = go_read(fd, buffer, sizeof buffer)) > 0;)
        assert_int_equal(go_write(fd, buffer, (size_t)size), size);
    go_fd_release(fd);
}

static void converse(go_fd *fd, int client) {
    for (int round = 0; round < 100; round++) {
        int sent[2] = {client, round}, received[2];
        assert_int_equal(go_write(fd, sent, sizeof sent), sizeof sent);
        assert_int_equal(go_read_full(fd, received, sizeof received), sizeof received);
        assert_memory_equal(sent, received, sizeof sent);
    }
    go_fd_release(fd);
}

TEST(many_connections_each_get_their_own_replies) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    go_waitgroup all = {0};
    for (int client = 0; client < 32; client++) {
        struct pair pair = connect_to(&server, "tcp");
        go_wg_go(&all, echo, pair.far);
        go_wg_go(&all, converse, pair.near, client);
    }
    go_wg_wait(&all);
    go_fd_release(server.listener);
}

TEST(a_plain_thread_talks_to_a_goroutine, PLAIN_THREAD) {
    struct pair pair = tcp_pair();
    go_waitgroup server = {0};
    go_wg_go(&server, echo, pair.far);
    converse(pair.near, 1);
    go_wg_wait(&server);
}

static int option(go_fd *fd, int level, int name) {
    int value;
    assert_ok(getsockopt(go_fd_raw(fd), level, name, &value, &(socklen_t){sizeof value}));
    return value;
}

TEST(both_ends_have_the_defaults_of_go, RUN_ONCE) {
    struct pair pair = tcp_pair();
    go_fd *ends[] = {pair.near, pair.far};
    for (int i = 0; i < 2; i++) {
        assert_true(option(ends[i], IPPROTO_TCP, TCP_NODELAY));
        assert_true(option(ends[i], SOL_SOCKET, SO_KEEPALIVE));
        assert_int_equal(option(ends[i], IPPROTO_TCP, TCP_KEEPIDLE), 15);
        assert_true(fcntl(go_fd_raw(ends[i]), F_GETFD) & FD_CLOEXEC);
    }
    release_pair(pair);
}

TEST(the_end_is_seen_after_a_short_read) {
    for (int round = 0; round < 4; round++) {
        struct pair pair = tcp_pair();
        if (round % 2) { // The poller has it already, and spends the only edge before the read.
            go_set_read_deadline(pair.near, go_now() + GO_MS);
            read_gives(pair.near, -ETIMEDOUT);
            go_set_read_deadline(pair.near, 0);
        }
        write_text(pair.far, "last");
        assert_ok(go_close_write(pair.far));
        settle(pair.near, POLLRDHUP);
        go_sleep(round / 2 * 5 * GO_MS);
        expect_text(pair.near, "last");
        read_gives(pair.near, 0);
        write_text(pair.near, "reply");
        expect_text(pair.far, "reply");
        release_pair(pair);
    }
}

TEST(data_behind_an_urgent_byte_is_seen_after_a_short_read) {
    struct pair pair = tcp_pair();
    go_set_read_deadline(pair.near, go_now() + GO_MS);
    read_gives(pair.near, -ETIMEDOUT);
    go_set_read_deadline(pair.near, 0);
    assert_int_equal(send(go_fd_raw(pair.far), "before!", 7, MSG_OOB), 7);
    write_text(pair.far, "after");
    go_sleep(5 * GO_MS);
    expect_text(pair.near, "before");
    expect_text(pair.near, "after");
    release_pair(pair);
}

static void send_later(go_fd *fd, const char *text, bool then_end) {
    go_sleep(GO_MS);
    assert_int_equal(send(go_fd_raw(fd), text, strlen(text), then_end ? MSG_MORE : 0), strlen(text));
    if (then_end)
        assert_ok(go_close_write(fd));
}

TEST(nothing_is_missed_after_reads_that_fill_their_buffers) {
    struct pair pair = tcp_pair();
    go_waitgroup sender = {0};
    for (int round = 0; round < 5; round++, go_wg_wait(&sender)) {
        go_wg_go(&sender, send_later, pair.far, "aabbcc", round == 4);
        for (int i = 0; i < 3; i++) {
            char two[2];
            assert_int_equal(go_read(pair.near, two, 2), 2);
            assert_int_equal(two[1], 'a' + i);
        }
    }
    read_gives(pair.near, 0);
    release_pair(pair);
}

TEST(an_empty_read_or_write_returns_at_once) {
    struct pair pair = tcp_pair();
    write_text(pair.far, "x");
    expect_text(pair.near, "x");
    assert_ok(go_read(pair.near, NULL, 0));
    assert_ok(go_read_full(pair.near, NULL, 0));
    assert_ok(go_write(pair.near, NULL, 0));
    release_pair(pair);
}

TEST(a_reset_never_looks_like_a_clean_end) {
    struct pair pair = tcp_pair();
    reset(pair.far);
    settle(pair.near, POLLERR);
    assert_int_equal(go_write(pair.near, "x", 1), -ECONNRESET); // The kernel says so only once.
    read_gives(pair.near, -ECONNRESET);
    read_gives(pair.near, -ECONNRESET);
    release_pair(pair);
}

static void write_until_refused(go_fd *fd) {
    while (go_write(fd, "x", 1) == 1)
        continue;
}

TEST(a_reader_sees_a_reset_that_a_writer_races_it_for) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    for (int round = 0; round < 200; round++) {
        struct pair pair = connect_to(&server, "tcp");
        go_waitgroup both = {0};
        go_wg_go(&both, read_gives, pair.near, -ECONNRESET);
        go_wg_go(&both, write_until_refused, pair.near);
        go_yield();
        reset(pair.far);
        go_wg_wait(&both);
        release_pair(pair);
    }
    go_fd_release(server.listener);
}

TEST(a_read_that_is_cut_short_keeps_the_cause) {
    char buffer[8];
    struct pair ended = tcp_pair(), broken = tcp_pair();
    write_text(ended.far, "abc");
    go_fd_close(ended.far);
    assert_int_equal(go_read_full(ended.near, buffer, sizeof buffer), 3);
    assert_int_equal(go_read_full(ended.near, buffer, sizeof buffer), 0);

    write_text(broken.far, "abc");
    settle(broken.near, POLLIN);
    reset(broken.far);
    assert_int_equal(go_read_full(broken.near, buffer, sizeof buffer), 3);
    assert_int_equal(go_read_full(broken.near, buffer, sizeof buffer), -ECONNRESET);
    release_pair(ended);
    release_pair(broken);
}

static void reset_once_readable(go_fd *fd) {
    settle(fd, POLLIN);
    reset(fd);
}

TEST(a_write_that_is_cut_short_keeps_the_cause_and_raises_no_signal) {
    struct pair pair = tcp_pair();
    char *bytes = calloc(1, FLOOD_SIZE);
    go_waitgroup peer = {0};
    go_wg_go(&peer, reset_once_readable, pair.far);
    assert_in_range(go_write(pair.near, bytes, FLOOD_SIZE), 1, FLOOD_SIZE - 1);
    assert_int_equal(go_write(pair.near, bytes, 1), -ECONNRESET);
    assert_int_equal(go_write(pair.near, bytes, 1), -EPIPE);
    go_wg_wait(&peer);
    free(bytes);
    release_pair(pair);
}

static void trickle(go_fd *fd, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++, go_yield())
        assert_int_equal(go_write(fd, bytes + i, 1), 1);
}

TEST(a_peer_may_send_a_byte_at_a_time) {
    enum { SIZE = 3000 };
    struct pair pair = tcp_pair();
    char *sent = make_pattern(SIZE), received[SIZE];
    go_waitgroup peer = {0};
    go_wg_go(&peer, trickle, pair.far, sent, SIZE);
    assert_int_equal(go_read_full(pair.near, received, SIZE), SIZE);
    assert_memory_equal(sent, received, SIZE);
    go_wg_wait(&peer);
    free(sent);
    release_pair(pair);
}

enum { BLOCK_SIZE = 1 << 20, WRITERS = 4, BLOCKS_EACH = 3 };

static void write_blocks(go_fd *fd, int letter) {
    char *block = memset(malloc(BLOCK_SIZE), letter, BLOCK_SIZE);
    for (int i = 0; i < BLOCKS_EACH; i++)
        assert_int_equal(go_write(fd, block, BLOCK_SIZE), BLOCK_SIZE);
    free(block);
}

static void read_blocks(go_fd *fd) {
    char *block = malloc(BLOCK_SIZE);
    for (int i = 0; i < BLOCKS_EACH; i++) {
        assert_int_equal(go_read_full(fd, block, BLOCK_SIZE), BLOCK_SIZE);
        assert_ok(memcmp(block, block + 1, BLOCK_SIZE - 1));
    }
    free(block);
}

TEST(calls_that_share_a_handle_are_never_mixed) {
    struct pair pair = unix_pair(SOCK_STREAM);
    go_waitgroup all = {0};
    for (int i = 0; i < WRITERS; i++) {
        go_wg_go(&all, write_blocks, pair.near, 'a' + i);
        go_wg_go(&all, read_blocks, pair.far);
    }
    go_wg_wait(&all);
    release_pair(pair);
}

TEST(closing_wakes_every_blocked_call) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    struct pair pair = connect_to(&server, "tcp");
    go_waitgroup calls = {0};
    for (int i = 0; i < 3; i++) {
        go_wg_go(&calls, accept_gives, server.listener, -EBADF);
        go_wg_go(&calls, read_gives, pair.near, -EBADF);
        go_wg_go(&calls, flood_gives, pair.near, -EBADF);
    }
    assert_blocked(&calls);
    assert_ok(go_fd_close(server.listener));
    assert_ok(go_fd_close(pair.near));
    go_wg_wait(&calls);

    assert_int_equal(go_fd_close(pair.near), -EBADF);
    assert_int_equal(go_fd_raw(pair.near), -EBADF);
    assert_int_equal(go_close_write(pair.near), -EBADF);
    assert_int_equal(go_set_deadline(pair.near, 0), -EBADF);
    read_gives(pair.near, -EBADF);
    read_gives(NULL, -EINVAL);
    release_pair(pair);
    go_fd_release(server.listener);
}

TEST(closing_the_reading_half_ends_a_blocked_read) {
    struct pair pair = tcp_pair();
    go_waitgroup reader = {0};
    go_wg_go(&reader, read_gives, pair.near, 0);
    assert_blocked(&reader);
    assert_ok(go_close_read(pair.near));
    go_wg_wait(&reader);
    release_pair(pair);
}

TEST(a_port_is_free_as_soon_as_its_listener_is_closed) {
    struct server server = listen_on("tcp", private_address());
    for (int round = 0; round < 300; round++) {
        go_waitgroup acceptor = {0};
        go_fd *old = server.listener;
        go_wg_go(&acceptor, accept_gives, old, -EBADF);
        for (go_time end = go_now() + round % 30 * GO_US; go_now() < end;)
            continue;
        assert_ok(go_fd_close(old));
        assert_ok(go_listen(&server.listener, "tcp", server.address));
        go_wg_wait(&acceptor);
        go_fd_release(old);
    }
    go_fd_release(server.listener);
}

static void read_only(go_fd *fd, char letter) {
    char byte;
    ssize_t result;
    while ((result = go_read(fd, &byte, 1)) == 1)
        assert_int_equal(byte, letter);
    assert_int_equal(result, -EBADF);
    go_fd_release(fd);
}

static void churn(char letter, go_waitgroup *readers) {
    for (int round = 0; round < 300; round++) {
        struct pair pair = unix_pair(SOCK_STREAM);
        go_wg_go(readers, read_only, go_fd_retain(pair.near), letter);
        for (int i = 0; i < round % 4; i++, go_yield())
            assert_int_equal(go_write(pair.far, &letter, 1), 1);
        assert_ok(go_fd_close(pair.near));
        release_pair(pair);
    }
}

TEST(a_reader_never_reaches_the_next_user_of_its_number) {
    go_waitgroup all = {0};
    for (int letter = 'a'; letter < 'i'; letter++)
        go_wg_go(&all, churn, letter, &all);
    go_wg_wait(&all);
}

static void note_running(atomic_bool *ran) {
    *ran = true;
}

TEST(a_peer_that_is_always_ready_starves_nobody, RUN_ONCE) {
    go_maxprocs(1);
    struct pair pair = tcp_pair();
    static char bytes[1000];
    assert_int_equal(go_write(pair.far, bytes, sizeof bytes), sizeof bytes);
    settle(pair.near, POLLIN);
    static atomic_bool ran;
    go(note_running, &ran);
    for (int reads = 0; !ran; reads++) {
        assert_true(reads < 200);
        assert_int_equal(go_read(pair.near, bytes, 1), 1);
    }
    release_pair(pair);
}

static void compute_until(atomic_bool *stop) {
    while (!*stop)
        continue;
}

TEST(descriptors_are_served_while_every_p_computes) {
    struct pair pair = tcp_pair();
    atomic_bool stop = false;
    go_waitgroup all = {0};
    go_wg_go(&all, echo, pair.far);
    for (int i = 0; i < go_maxprocs(0); i++)
        go_wg_go(&all, compute_until, &stop);
    for (int round = 0; round < 5; round++, go_sleep(GO_MS)) {
        write_text(pair.near, "ping");
        expect_text(pair.near, "ping");
    }
    stop = true;
    go_fd_release(pair.near);
    go_wg_wait(&all);
}

TEST(waiters_survive_changes_to_the_number_of_ps, RUN_ONCE) {
    go_waitgroup all = {0};
    for (int i = 0; i < 16; i++) {
        struct pair pair = tcp_pair();
        go_wg_go(&all, echo, pair.far);
        go_wg_go(&all, converse, pair.near, i);
    }
    for (int i = 0; i < 20; i++, go_sleep(GO_MS / 2))
        go_maxprocs(i % 2 ? 1 : 8);
    go_wg_wait(&all);
}

TEST(no_call_changes_errno) {
    errno = EDOM;
    go_fd *fd;
    assert_int_equal(go_dial(&fd, NULL, "unix", "/dev/null/absent"), -ENOTDIR);
    assert_int_equal(go_fd_adopt(&fd, -1), -EBADF);
    struct pair pair = tcp_pair();
    go_set_deadline(pair.near, go_now() + GO_MS);
    read_gives(pair.near, -ETIMEDOUT);
    assert_int_equal(go_poll(NULL, 1 << 30, POLLIN), -EBADF);
    release_pair(pair);
    assert_int_equal(errno, EDOM);
}
