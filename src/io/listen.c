#include "io/operation.h"
#include "io/resolve.h"
#include "io/socket.h"
#include "io/system.h"

#include <limits.h>

#define SHORTAGE_PAUSE (10 * GO_MS)

static int bind_to(go_fd **out, struct goro_network network, const go_addr *address, const char *text) {
    go_fd *fd;
    int family = goro_address_family(address);
    int error = goro_socket_open(&fd, family, network.type);
    if (error)
        return error;
    if (family == AF_INET6)
        goro_socket_set(fd->number, IPPROTO_IPV6, IPV6_V6ONLY, network.family == AF_INET6);
    if (fd->traits.kind == GORO_FD_TCP)
        goro_socket_set(fd->number, SOL_SOCKET, SO_REUSEADDR, 1);
    error = goro_system(bind(fd->number, goro_sockaddr(address), address->length));
    if (!error && family == AF_UNIX && *text != '@' && network.type != SOCK_DGRAM)
        error = goro_fd_own_path(fd, text);
    if (!error && network.type != SOCK_DGRAM) // The kernel lowers the backlog to its own limit.
        error = goro_system(listen(fd->number, INT_MAX));
    if (error)
        go_fd_release(fd);
    else
        *out = fd;
    return error;
}

static int listen_on(go_fd **out, struct goro_network network, const char *text) {
    go_addr address, everywhere;
    int error = goro_resolve_one(&address, NULL, network, text);
    if (error)
        return error;
    if (network.family != AF_UNSPEC || !goro_address_is_wildcard(&address))
        return bind_to(out, network, &address, text);

    goro_parse_ip(&everywhere, "::", goro_address_port(&address));
    error = bind_to(out, network, &everywhere, text);
    if (error != -EAFNOSUPPORT && error != -EADDRNOTAVAIL)
        return error;
    goro_parse_ip(&everywhere, "0.0.0.0", goro_address_port(&address));
    return bind_to(out, network, &everywhere, text);
}

int go_listen(go_fd **out, const char *network, const char *address) {
    *out = NULL;
    struct goro_network parsed;
    if (goro_parse_network(&parsed, network) || parsed.type == SOCK_DGRAM)
        return -GO_ENETWORK;
    return listen_on(out, parsed, address);
}

int go_listen_packet(go_fd **out, const char *network, const char *address) {
    *out = NULL;
    struct goro_network parsed;
    if (goro_parse_network(&parsed, network) || (parsed.type != SOCK_DGRAM && parsed.family != AF_UNIX) ||
        parsed.type == SOCK_SEQPACKET)
        return -GO_ENETWORK;
    parsed.type = SOCK_DGRAM;
    return listen_on(out, parsed, address);
}

static bool is_shortage(ssize_t result) {
    return result == -EMFILE || result == -ENFILE || result == -ENOBUFS || result == -ENOMEM;
}

// Linux passes on the failure of a connection that was never accepted.
static bool concerns_connection(ssize_t result) {
    return result == -ECONNABORTED || result == -EPROTO || result == -ENETDOWN || result == -ENETUNREACH ||
           result == -EHOSTDOWN || result == -EHOSTUNREACH || result == -ENONET;
}

static ssize_t attempt_accept(struct goro_operation *operation, void *argument) {
    go_addr *peer = argument;
    go_fd *listener = operation->fd;
    if (!goro_fd_is_socket(listener))
        return -ENOTSOCK;
    if (listener->traits.calls_block && goro_ready_now(listener->number, POLLIN) == 0)
        return -EAGAIN;
    peer->length = sizeof peer->storage;
    int number = goro_system(accept4(listener->number, (struct sockaddr *)&peer->storage, &peer->length,
                                     SOCK_NONBLOCK | SOCK_CLOEXEC));
    // The kernel allocates a descriptor before it looks for a connection, so it reports a shortage even when
    // none is pending. The call should then go on waiting.
    return is_shortage(number) && goro_ready_now(listener->number, POLLIN) == 0 ? -EAGAIN : number;
}

int go_accept_ctx(go_fd **out, go_fd *listener, go_ctx *ctx) {
    *out = NULL;
    struct goro_operation operation;
    ssize_t number = goro_operation_begin(&operation, listener, GORO_READABLE, goro_context_done(ctx));
    if (number)
        return number < 0 ? (int)number : -EINVAL;
    go_addr peer;
    do
        number = goro_operation_perform(&operation, attempt_accept, &peer);
    while (concerns_connection(number));
    if (is_shortage(number)) {
        goro_operation_pause(&operation, SHORTAGE_PAUSE);
        number = goro_operation_perform(&operation, attempt_accept, &peer);
    }
    struct goro_fd_traits traits = listener->traits;
    goro_operation_end(&operation);
    if (number < 0)
        return (int)number;

    if (traits.kind == GORO_FD_TCP && !traits.tuned)
        goro_socket_tune((int)number);
    int error = goro_socket_wrap(out, (int)number, traits.kind);
    if (!error)
        goro_socket_set_peer(*out, &peer);
    return error;
}

int go_accept(go_fd **out, go_fd *listener) {
    return go_accept_ctx(out, listener, NULL);
}
