#include "io/resolve.h"
#include "io/socket.h"
#include "io/system.h"

#include <limits.h>

static int bind_to(go_fd **out, struct goro_network network, go_addr address) {
    struct goro_fd *fd;
    int family = goro_address_family(&address);
    int error = goro_socket_open(&fd, family, network.type);
    if (error)
        return error;
    // One socket may join several multicast groups, and several sockets one, so they share the whole port.
    bool multicast = network.type == SOCK_DGRAM && goro_address_is_multicast(&address);
    if (multicast)
        address = goro_address_wildcard(family, goro_address_port(&address));
    if (family == AF_INET6)
        goro_socket_set(fd->number, IPPROTO_IPV6, IPV6_V6ONLY, network.family == AF_INET6);
    if (multicast || fd->traits.kind == GORO_FD_TCP)
        goro_socket_set(fd->number, SOL_SOCKET, SO_REUSEADDR, 1);
    error = goro_socket_bind(fd->number, &address);
    union goro_any_address view = {address.storage};
    if (!error && family == AF_UNIX && *view.local.sun_path && network.type != SOCK_DGRAM)
        error = goro_fd_own_path(fd, view.local.sun_path);
    if (!error && network.type != SOCK_DGRAM) // The kernel lowers the backlog to its own limit.
        error = goro_system(listen(fd->number, INT_MAX));
    if (error)
        goro_fd_release(fd, GORO_REFERENCE_OF_PROGRAM);
    return goro_fd_give(out, fd, error);
}

static int listen_on(go_fd **out, struct goro_network network, const char *text) {
    go_addr address;
    int error = goro_resolve_one(&address, NULL, network, text);
    if (error)
        return error;
    if (network.family != AF_UNSPEC || !goro_address_is_wildcard(&address))
        return bind_to(out, network, address);

    uint16_t port = goro_address_port(&address);
    error = bind_to(out, network, goro_address_wildcard(AF_INET6, port));
    bool lacks_ipv6 = error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL;
    return lacks_ipv6 ? bind_to(out, network, goro_address_wildcard(AF_INET, port)) : error;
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
