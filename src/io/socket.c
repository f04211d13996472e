#include "io/socket.h"

#include "io/address.h"
#include "io/system.h"

#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>

enum { KEEP_ALIVE_SECONDS = 15 };

void goro_socket_set(int number, int level, int name, int value) {
    goro_system(setsockopt(number, level, name, &value, sizeof value));
}

static const struct option {
    int level, name, value;
} tuning[] = {
    {IPPROTO_TCP, TCP_NODELAY, 1},
    {IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS},
    {IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_SECONDS},
    {SOL_SOCKET, SO_KEEPALIVE, 1},
};

#define EACH_OPTION(option)                                                                          \
    for (const struct option *(option) = tuning; (option) < tuning + sizeof tuning / sizeof *tuning; \
         (option)++)

void goro_socket_tune(int number) {
    EACH_OPTION(option) {
        goro_socket_set(number, option->level, option->name, option->value);
    }
}

static int value_of(int number, const struct option *option) {
    int value = option->value;
    goro_system(getsockopt(number, option->level, option->name, &value, &(socklen_t){sizeof value}));
    return value;
}

// Linux copies a listener's options to its connections, and gVisor does not. The first connection shows which
// kind of kernel this is.
void goro_socket_inherit(int connection, int listener) {
    static _Atomic(enum {UNKNOWN, COPIES, DOES_NOT_COPY}) kernel;
    if (likely(load_relaxed(&kernel) == COPIES))
        return;
    bool copied = load_relaxed(&kernel) == UNKNOWN;
    EACH_OPTION(option) {
        int value = value_of(listener, option);
        copied = copied && value_of(connection, option) == value;
        if (!copied)
            goro_socket_set(connection, option->level, option->name, value);
    }
    store_relaxed(&kernel, copied ? COPIES : DOES_NOT_COPY);
}

static _Atomic(bool) has_forked;

static void note_fork(void) {
    store_relaxed(&has_forked, true);
}

static void watch_for_forks(void) {
    if (pthread_atfork(note_fork, NULL, NULL))
        note_fork();
}

int goro_socket_flags(struct goro_fd *fd) {
    bool shared = load_relaxed(&fd->ever_exposed) || load_relaxed(&has_forked);
    return shared ? goro_status_flags(fd->number) : O_NONBLOCK;
}

int goro_socket_wrap(struct goro_fd **out, int number, enum goro_fd_kind kind) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    return goro_fd_new(out, number, (struct goro_fd_traits){.kind = kind, .tuned = true});
}

int goro_socket_open(struct goro_fd **out, int family, int type) {
    int number = goro_open_socket(family, type | SOCK_NONBLOCK);
    if (number < 0)
        return number;
    enum goro_fd_kind kind = GORO_FD_MESSAGES;
    if (type == SOCK_STREAM)
        kind = family == AF_UNIX ? GORO_FD_STREAM : GORO_FD_TCP;
    if (kind == GORO_FD_TCP)
        goro_socket_tune(number);
    else if (family != AF_UNIX)
        goro_socket_set(number, SOL_SOCKET, SO_BROADCAST, 1);
    int error = goro_socket_wrap(out, number, kind);
    if (error)
        goro_close(number);
    return error;
}

static int name_missing_zone(int error, const go_addr *address) {
    return error == -EINVAL && goro_address_lacks_zone(address) ? -GO_EZONE : error;
}

int goro_socket_bind(int number, const go_addr *address) {
    return name_missing_zone(goro_system(bind(number, goro_sockaddr(address), address->length)), address);
}

int goro_socket_connect(int number, const go_addr *address) {
    int error = goro_system(connect(number, goro_sockaddr(address), address->length));
    // With no local port free, UDP gives the first of these and TCP the second.
    if (error == -EAGAIN && goro_address_family(address) != AF_UNIX)
        return -EADDRNOTAVAIL;
    return name_missing_zone(error, address);
}

static bool refuses_ipv4(int number) {
    int only = 0;
    goro_system(getsockopt(number, IPPROTO_IPV6, IPV6_V6ONLY, &only, &(socklen_t){sizeof only}));
    return only;
}

go_addr goro_socket_destination(int number, const go_addr *to) {
    // An IPv4 socket takes no mapped address, whereas one for both versions takes a plain IPv4 address.
    go_addr address = *to;
    if (address.length >= sizeof(struct sockaddr_in6))
        goro_address_unmap(&address);
    // ":port" resolves to IPv4's wildcard, but means this machine in either version.
    if (goro_address_family(&address) == AF_INET && goro_address_is_wildcard(&address) &&
        refuses_ipv4(number))
        return goro_address_wildcard(AF_INET6, goro_address_port(&address));
    return address;
}

void goro_socket_set_peer(struct goro_fd *fd, const go_addr *peer) {
    if (goro_address_family(peer) == AF_INET || goro_address_family(peer) == AF_INET6)
        memcpy(&fd->peer, &peer->storage, peer->length);
}

int goro_socket_name(struct goro_fd *fd, bool remote, go_addr *out) {
    int error = goro_fd_begin_use(fd);
    if (error)
        return error;
    *out = (go_addr){.length = sizeof out->storage};
    struct sockaddr *name = (struct sockaddr *)&out->storage;
    error = goro_system(remote ? getpeername(fd->number, name, &out->length)
                               : getsockname(fd->number, name, &out->length));
    goro_fd_end_use(fd);
    return error;
}

static int format_name(struct goro_fd *fd, bool remote, char *buffer, size_t size) {
    if (size > 0)
        buffer[0] = '\0';
    go_addr address = {.length = sizeof fd->peer};
    int error = 0;
    if (remote && fd && fd->peer.any.sa_family != AF_UNSPEC)
        memcpy(&address.storage, &fd->peer, sizeof fd->peer);
    else
        error = goro_socket_name(fd, remote, &address);
    return error ? error : go_addr_format(&address, buffer, size);
}

int go_local_addr(go_fd *fd, char *buffer, size_t size) {
    return format_name(goro_fd_of(fd), false, buffer, size);
}

int go_remote_addr(go_fd *fd, char *buffer, size_t size) {
    return format_name(goro_fd_of(fd), true, buffer, size);
}
