// Running out of descriptors, local ports and room in a Unix backlog.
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
