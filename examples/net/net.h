// What the network examples share.
#pragma once

#include <goro.h>

#include <stdio.h>
#include <stdlib.h>

static inline void check(ssize_t result, const char *what) {
    if (result < 0) {
        fprintf(stderr, "%s: %s\n", what, go_strerror((int)result));
        exit(1);
    }
}

// Listens, and prints where: with port 0, the system chooses.
static inline go_fd *listen_and_say(const char *address) {
    go_fd *listener;
    char bound[GO_ADDR_MAX];
    check(go_listen(&listener, "tcp", address), address);
    check(go_local_addr(listener, bound, sizeof bound), address);
    printf("listening on %s\n", bound);
    fflush(stdout);
    return listener;
}

// The next connection, or NULL once the listener is closed. go_accept paces itself when descriptors run out.
static inline go_fd *next_connection(go_fd *listener) {
    go_fd *connection;
    for (int error; (error = go_accept(&connection, listener)) && error != -EBADF;)
        fprintf(stderr, "accept: %s\n", go_strerror(error));
    return connection;
}
