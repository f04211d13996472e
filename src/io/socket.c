#include "io/socket.h"

#include "io/address.h"
#include "io/system.h"

#include <netinet/tcp.h>
#include <string.h>

enum { KEEP_ALIVE_SECONDS = 15 };

void goro_socket_set(int number, int level, int name, int value) {
    goro_system(setsockopt(number, level, name, &value, sizeof value));
}

void goro_socket_tune(int number) {
    goro_socket_set(number, IPPROTO_TCP, TCP_NODELAY, 1);
    goro_socket_set(number, IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
    goro_socket_set(number, IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_SECONDS);
    goro_socket_set(number, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int goro_socket_wrap(go_fd **out, int number, enum goro_fd_kind kind) {
    int error = goro_fd_new(out, number, (struct goro_fd_traits){.kind = kind, .tuned = true});
    if (error)
        goro_close(number);
    return error;
}

int goro_socket_open(go_fd **out, int family, int type) {
    int number = goro_system(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (number < 0)
        return number;
    if (family == AF_UNIX)
        return goro_socket_wrap(out, number, type == SOCK_STREAM ? GORO_FD_STREAM : GORO_FD_MESSAGES);
    if (type == SOCK_STREAM)
        goro_socket_tune(number);
    else
        goro_socket_set(number, SOL_SOCKET, SO_BROADCAST, 1);
    return goro_socket_wrap(out, number, type == SOCK_STREAM ? GORO_FD_TCP : GORO_FD_MESSAGES);
}

void goro_socket_set_peer(go_fd *fd, const go_addr *peer) {
    if (goro_address_family(peer) == AF_INET || goro_address_family(peer) == AF_INET6)
        memcpy(&fd->peer, &peer->storage, peer->length);
}

static int ask_name(go_fd *fd, bool remote, go_addr *out) {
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

int goro_socket_name(go_fd *fd, go_addr *out) {
    return ask_name(fd, false, out);
}

static int format_name(go_fd *fd, bool remote, char *buffer, size_t size) {
    if (size > 0)
        buffer[0] = '\0';
    go_addr address = {.length = sizeof fd->peer};
    int error = 0;
    if (remote && fd && fd->peer.any.sa_family != AF_UNSPEC)
        memcpy(&address.storage, &fd->peer, sizeof fd->peer);
    else
        error = ask_name(fd, remote, &address);
    return error ? error : go_addr_format(&address, buffer, size);
}

int go_local_addr(go_fd *fd, char *buffer, size_t size) {
    return format_name(fd, false, buffer, size);
}

int go_remote_addr(go_fd *fd, char *buffer, size_t size) {
    return format_name(fd, true, buffer, size);
}
