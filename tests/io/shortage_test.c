// Conditions that pass: a lack of descriptors, of local ports or of room at a Unix socket, and a connection
// that fails before it is accepted.
#include "io/operation.h"
#include "network.h"

#include <dirent.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

// This program has its own connect, which counts its calls and says of the next few that no port is free.
static atomic_int connects, ports_missed;

int connect(int number, const struct sockaddr *address, socklen_t length) {
    connects++;
    if (ports_missed == 0)
        return (int)syscall(SYS_connect, number, address, length);
    ports_missed--;
    errno = EADDRNOTAVAIL;
    return -1;
}

static void dial_gives(go_ctx *ctx, const char *network, const char *address, int expected) {
    go_fd *fd;
    assert_int_equal(go_dial(&fd, ctx, network, address), expected);
    go_fd_release(fd);
}

// With no descriptor, the resolver can send no query either.
TEST(a_look_up_without_descriptors_says_so_and_works_afterwards, RUN_ONCE | NATIVE_ONLY) {
    struct rlimit earlier;
    assert_ok(getrlimit(RLIMIT_NOFILE, &earlier));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, earlier.rlim_max}));
    const char *texts[] = {"localhost:80", "127.0.0.1:echo", "[fe80::1%lo]:80"};
    int errors[3];
    go_addr address;
    for (int i = 0; i < 3; i++)
        errors[i] = go_resolve(&address, NULL, "tcp", texts[i]);
    assert_ok(setrlimit(RLIMIT_NOFILE, &earlier));
    for (int i = 0; i < 3; i++)
        assert_int_equal(errors[i], -EMFILE);
    assert_ok(go_resolve(&address, NULL, "tcp", "localhost:80"));
}

TEST(a_dial_looks_again_for_a_local_port, RUN_ONCE) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    ports_missed = 2;
    dial_gives(NULL, "tcp", server.address, 0);
    go_fd_release(server.listener);
}

static void leave_only_port_40000(void) {
    enter_private_network();
    int setting = open("/proc/sys/net/ipv4/ip_local_port_range", O_WRONLY);
    if (setting < 0 || write(setting, "40000 40000", 11) != 11)
        skip_test("the range of local ports cannot be set");
    close(setting);
}

TEST(running_out_of_local_ports_has_one_name, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    leave_only_port_40000();
    struct server server = listen_on("tcp", "127.0.0.1:80");
    const char *networks[] = {"tcp", "udp"};
    for (int i = 0; i < 2; i++) {
        go_fd *first;
        assert_ok(go_dial(&first, NULL, networks[i], server.address));
        dial_gives(NULL, networks[i], server.address, -EADDRNOTAVAIL);
        go_fd_release(first);
    }
    go_fd_release(server.listener);
}

TEST(a_dial_that_meets_itself_is_refused_and_leaves_the_port_free, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    leave_only_port_40000();
    dial_gives(NULL, "tcp", "127.0.0.1:40000", -ECONNREFUSED);
    go_fd_release(listen_on("tcp", "127.0.0.1:40000").listener);
}

// Its backlog holds one connection, which is there.
static struct server full_listener(const char *network) {
    struct server server = listen_on(network, "");
    assert_ok(listen(go_fd_raw(server.listener), 0));
    dial_gives(NULL, network, server.address, 0);
    return server;
}

static int count_entries(const char *path) {
    DIR *directory = opendir(path);
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void send_number(const char *network, const char *address, int number) {
    go_fd *fd;
    assert_ok(go_dial(&fd, NULL, network, address));
    assert_int_equal(go_write(fd, &number, sizeof number), sizeof number);
    go_fd_release(fd);
}

static void expect_number(go_fd *listener, int expected) {
    go_fd *fd;
    int number;
    assert_ok(go_accept(&fd, listener));
    assert_int_equal(go_read(fd, &number, sizeof number), sizeof number);
    assert_int_equal(number, expected);
    go_fd_release(fd);
}

TEST(dials_wait_in_order_for_room_in_a_unix_backlog) {
    const char *networks[] = {"unix", "unixpacket"};
    for (int n = 0; n < 2; n++) {
        struct server server = full_listener(networks[n]);
        go_waitgroup diallers = {0};
        for (int i = 0; i < 10; i++) {
            go_wg_go(&diallers, send_number, networks[n], (const char *)server.address, i);
            await_waiting(GORO_WAIT_SELECT, i + 1);
        }
        accept_gives(server.listener, 0);
        for (int i = 0; i < 10; i++)
            expect_number(server.listener, i);
        go_wg_wait(&diallers);
        go_fd_release(server.listener);
    }
}

TEST(many_waiting_dials_cost_what_one_does, NATIVE_ONLY) {
    enum { DIALS = 500 };
    struct server server = full_listener("unix");
    go_waitgroup diallers = {0};
    for (int i = 0; i < DIALS; i++)
        go_wg_go(&diallers, dial_gives, NULL, "unix", (const char *)server.address, -ECONNREFUSED);
    await_waiting(GORO_WAIT_SELECT, DIALS);
    assert_in_range(count_entries("/proc/self/fd"), 1, DIALS / 5);
    assert_in_range(count_entries("/proc/self/task"), 1, DIALS / 5);

    int earlier = connects;
    go_time start = go_now();
    go_sleep(200 * GO_MS);
    int tries = connects - earlier; // Some 35 as the pauses grow, and then one in 50 ms.
    assert_in_range(tries, 0, 50 + (go_now() - start) / (50 * GO_MS));

    struct server other = listen_on("unix", "");
    dial_gives(NULL, "unix", other.address, 0);
    release_pair((struct pair){server.listener, other.listener});
    go_wg_wait(&diallers);
}

TEST(each_newcomer_makes_the_first_in_line_try_once, NATIVE_ONLY) {
    struct server server = full_listener("unix");
    go_waitgroup dialler = {0};
    go_time start = go_now();
    connects = 0;
    go_wg_go(&dialler, dial_gives, NULL, "unix", (const char *)server.address, -ECONNREFUSED);
    await_waiting(GORO_WAIT_SELECT, 1);
    for (int newcomers = 1, extra = 0; extra <= 0; newcomers++) {
        go_ctx *brief = go_ctx_with_timeout(NULL, GO_MS);
        dial_gives(brief, "unix", server.address, -ETIMEDOUT);
        go_ctx_release(brief);
        int tries = connects;
        extra = tries - 50 - (int)((go_now() - start) / (50 * GO_MS));
        assert_true(extra <= newcomers && newcomers < 3000);
    }
    go_fd_release(server.listener);
    go_wg_wait(&dialler);
}

TEST(a_context_ends_the_wait_for_a_backlog_at_any_place_in_the_line) {
    struct server server = full_listener("unix");
    const char *address = server.address;
    go_ctx *first = go_ctx_with_cancel(NULL);
    go_waitgroup diallers = {0};
    go_wg_go(&diallers, dial_gives, first, "unix", address, -ECANCELED);
    await_waiting(GORO_WAIT_SELECT, 1);
    go_wg_go(&diallers, send_number, "unix", address, 7);
    await_waiting(GORO_WAIT_SELECT, 2);
    go_ctx *brief = go_ctx_with_timeout(NULL, 5 * GO_MS);
    dial_gives(brief, "unix", address, -ETIMEDOUT);
    go_ctx_release(brief);
    go_ctx_release(first);
    assert_eventually(go_count() == 2);
    accept_gives(server.listener, 0);
    expect_number(server.listener, 7);
    go_wg_wait(&diallers);
    go_fd_release(server.listener);
}

static atomic_int sends;

ssize_t sendto(int number, const void *buffer, size_t size, int flags, const struct sockaddr *to,
               socklen_t length) {
    sends++;
    return syscall(SYS_sendto, number, buffer, size, flags, to, length);
}

TEST(a_sender_to_a_full_unix_queue_tries_ever_less_often, RUN_ONCE) {
    struct pair pair;
    char text[GO_ADDR_MAX];
    go_addr to;
    assert_ok(go_listen_packet(&pair.near, "unixgram", ""));
    assert_ok(go_listen_packet(&pair.far, "unixgram", ""));
    assert_ok(go_local_addr(pair.far, text, sizeof text));
    assert_ok(go_resolve(&to, NULL, "unixgram", text));
    while (sendto(go_fd_raw(pair.near), "x", 1, 0, (struct sockaddr *)&to.storage, to.length) == 1)
        continue;
    sends = 0;
    go_set_deadline(pair.near, go_now() + 200 * GO_MS);
    assert_int_equal(go_write_to(pair.near, "x", 1, &to), -ETIMEDOUT);
    assert_in_range(sends, 0, 40);
    release_pair(pair);
}

static void pause_for_ever(go_fd *fd) {
    struct goro_operation operation;
    assert_ok(goro_operation_begin(&operation, goro_fd_of(fd), GORO_WRITABLE, NULL));
    goro_operation_pause(&operation, 3600 * GO_SECOND);
    goro_operation_end(&operation);
}

TEST(a_close_or_an_earlier_deadline_ends_a_pause) {
    for (int closing = 0; closing < 2; closing++) {
        struct pair pair = unix_pair(SOCK_DGRAM);
        go_waitgroup sender = {0};
        go_wg_go(&sender, pause_for_ever, pair.near);
        await_waiting(GORO_WAIT_IO, 1);
        assert_ok(closing ? go_fd_close(pair.near) : go_set_deadline(pair.near, 1));
        go_wg_wait(&sender);
        release_pair(pair);
    }
}

static atomic_int next_accept_error;

int accept4(int number, struct sockaddr *peer, socklen_t *length, int flags) {
    int error = atomic_exchange(&next_accept_error, 0);
    if (!error)
        return (int)syscall(SYS_accept4, number, peer, length, flags);
    errno = error;
    return -1;
}

TEST(accept_passes_over_the_errors_of_a_pending_connection, RUN_ONCE) {
    const int errors[] = {ECONNABORTED, ENETDOWN,     EPROTO,     ENOPROTOOPT, EHOSTDOWN,
                          ENONET,       EHOSTUNREACH, EOPNOTSUPP, ENETUNREACH, EINTR};
    struct server server = listen_on("tcp", "127.0.0.1:0");
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        next_accept_error = errors[i];
        release_pair(connect_to(&server, "tcp"));
    }
    go_fd *datagrams;
    assert_ok(go_listen_packet(&datagrams, "udp", "127.0.0.1:0"));
    accept_gives(datagrams, -EOPNOTSUPP);
    release_pair((struct pair){server.listener, datagrams});
}
