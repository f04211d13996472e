// Fixtures for tests that depend on how the network is set up.
#pragma once

#include "support.h"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

// Moves to a network that has only loopback, where a test may bind a wildcard or change a setting. The
// process must have one thread.
static inline void enter_private_network(void) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0)
        skip_test("no network namespaces");
    int control = socket(AF_INET, SOCK_DGRAM, 0);
    if (ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) < 0)
        skip_test("no loopback in a new network namespace");
    close(control);
}

static inline void require_ipv6(void) {
    go_fd *probe;
    if (go_listen(&probe, "tcp6", "[::1]:0"))
        skip_test("no IPv6 loopback");
    go_fd_release(probe);
}
