// A blocking listener whose rival takes the connection first, and a connection that finds no memory.
#include "support.h"
#include "support/system.h"

#include <stdatomic.h>
#include <sys/syscall.h>

// This program has its own accept4, which lets a rival go first or gives a high number, once.
static atomic_bool rival_is_first;
static atomic_int next_number;

int accept4(int number, struct sockaddr *peer, socklen_t *length, int flags) {
    if (atomic_exchange(&rival_is_first, false))
        close((int)syscall(SYS_accept4, number, NULL, NULL, 0));
    int connection = (int)syscall(SYS_accept4, number, peer, length, flags);
    if (connection < 0 || !next_number)
        return connection;
    int moved = dup2(connection, atomic_exchange(&next_number, 0));
    close(connection);
    return moved;
}

static go_fd *dial(const struct server *server) {
    go_fd *client;
    assert_ok(go_dial(&client, NULL, "tcp", server->address));
    return client;
}

// Its acceptor has lost a race, and the accept that started it has timed out.
static struct server outrun_listener(void) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    assert_ok(fcntl(go_fd_raw(server.listener), F_SETFL, 0));
    go_fd *client = dial(&server);
    rival_is_first = true;
    go_waitgroup caller = {0};
    go_wg_go(&caller, accept_gives, server.listener, -ETIMEDOUT);
    read_gives(client, 0);
    go_set_deadline(server.listener, 1);
    go_wg_wait(&caller);
    go_set_deadline(server.listener, 0);
    go_fd_release(client);
    return server;
}

TEST(an_accept_that_blocks_in_the_kernel_ends_and_loses_no_connection) {
    struct server server = outrun_listener();
    release_pair(connect_to(&server, "tcp"));
    go_fd_release(server.listener);
}

TEST(a_close_ends_the_acceptor_and_leaves_the_next_connection_to_the_rival, NATIVE_ONLY) {
    struct server server = outrun_listener();
    go_fd *rival = adopt(dup(go_fd_raw(server.listener)));
    go_waitgroup caller = {0};
    go_wg_go(&caller, accept_gives, server.listener, -EBADF);
    await_waiting(GORO_WAIT_IO, 1);
    assert_ok(go_fd_close(server.listener));
    go_wg_wait(&caller);
    assert_eventually(go_count() == 1);
    go_fd *client = dial(&server);
    accept_gives(rival, 0);
    release_pair((struct pair){rival, client});
    go_fd_release(server.listener);
}

TEST(a_close_ends_the_connection_that_the_acceptor_kept) {
    struct server server = outrun_listener();
    go_fd *client = dial(&server);
    assert_eventually(go_count() == 1);
    assert_ok(go_fd_close(server.listener));
    read_gives(client, 0);
    release_pair((struct pair){server.listener, client});
}

// A number this high needs a new block of poll records.
TEST(a_connection_that_finds_no_memory_stays_pending, RUN_ONCE | NATIVE_ONLY) {
    enum { HIGH = 4000 };
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){HIGH + 1, limit.rlim_max}))
        skip_test("too few descriptors");
    struct server server = listen_on("tcp", "127.0.0.1:0");
    release_pair(connect_to(&server, "tcp"));
    struct pair pair = {.near = dial(&server)};
    write_text(pair.near, "intact");
    next_number = HIGH;
    go_set_deadline(server.listener, go_now() + 10 * GO_SECOND);
    limit_address_space((rlim_t)mapped_bytes());
    int error = go_accept(&pair.far, server.listener);
    limit_address_space(RLIM_INFINITY);
    assert_int_equal(error, -ENOMEM);
    assert_ok(go_accept(&pair.far, server.listener));
    expect_text(pair.far, "intact");
    release_pair(pair);
    go_fd_release(server.listener);
}
