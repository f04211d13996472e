// The twin of `echo` in workloads.go: 100 loopback connections, 64-byte round trips, both ends in
// this process.
#include "harness/suite.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static ssize_t must(ssize_t result, const char *what) {
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, go_strerror((int)result));
        exit(1);
    }
    return result;
}

static void serve(go_fd *connection) {
    char buffer[1024];
    for (ssize_t n; (n = go_read(connection, buffer, sizeof buffer)) > 0;)
        must(go_write(connection, buffer, n), "write");
    go_fd_release(connection);
}

// As in Go, it is still accepting when the program ends.
static void accept_all(go_fd *listener) {
    for (;;) {
        go_fd *connection;
        must(go_accept(&connection, listener), "accept");
        go(serve, connection);
    }
}

static void client(ANY_MEMBER, const char *address, long trips, atomic_llong *total) {
    go_fd *connection;
    must(go_dial(&connection, NULL, "tcp", address), "dial");
    char buffer[64] = {0};
    int64_t sum = 0;
    for (long i = 0; i < trips; i++) {
        must(go_write(connection, buffer, sizeof buffer), "write");
        sum += must(go_read_full(connection, buffer, sizeof buffer), "read");
    }
    *total += sum;
    go_fd_release(connection);
}

static int64_t echo(long n) {
    go_fd *listener;
    char address[GO_ADDR_MAX];
    must(go_listen(&listener, "tcp", "127.0.0.1:0"), "listen");
    must(go_local_addr(listener, address, sizeof address), "local address");
    go(accept_all, listener);
    atomic_llong total = 0;
    TOGETHER(100, client, address, n / 100, &total);
    return total;
}

static const struct workload workloads[] = {TIMED("echo", 200000, echo)};

SUITE_MAIN(workloads)
