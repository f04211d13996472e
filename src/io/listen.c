#include "io/resolve.h"
#include "io/socket.h"
#include "io/system.h"

#include <limits.h>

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
