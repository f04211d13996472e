#include "io/address.h"

#include "base/cancellation.h"
#include "os/errors.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port),
              "both versions of IP keep the port in one place");

go_addr goro_address_wildcard(int family, uint16_t port) {
    union goro_any_address view = {.v6 = {.sin6_family = (sa_family_t)family, .sin6_port = htons(port)}};
    return (go_addr){view.storage, family == AF_INET ? sizeof view.v4 : sizeof view.v6};
}

go_addr goro_address_loopback(int family, uint16_t port) {
    go_addr address = goro_address_wildcard(family, port);
    union goro_any_address view = {address.storage};
    if (family == AF_INET)
        view.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else
        view.v6.sin6_addr = in6addr_loopback;
    address.storage = view.storage;
    return address;
}

void goro_address_unmap(go_addr *address) {
    union goro_any_address old = {address->storage};
    if (old.storage.ss_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&old.v6.sin6_addr))
        return;
    union goro_any_address new = {.v4 = {.sin_family = AF_INET, .sin_port = old.v6.sin6_port}};
    memcpy(&new.v4.sin_addr, &old.v6.sin6_addr.s6_addr[12], sizeof new.v4.sin_addr);
    *address = (go_addr){new.storage, sizeof new.v4};
}

void goro_address_set_port(go_addr *address, uint16_t port) {
    union goro_any_address view = {address->storage};
    view.v4.sin_port = htons(port);
    address->storage = view.storage;
}

void goro_address_set_zone(go_addr *address, uint32_t zone) {
    union goro_any_address view = {address->storage};
    view.v6.sin6_scope_id = zone;
    address->storage = view.storage;
}

uint16_t goro_address_port(const go_addr *address) {
    return ntohs((union goro_any_address){address->storage}.v4.sin_port);
}

bool goro_address_equal(const go_addr *a, const go_addr *b) {
    return a->length == b->length && memcmp(&a->storage, &b->storage, a->length) == 0;
}

bool goro_address_is_wildcard(const go_addr *address) {
    union goro_any_address view = {address->storage};
    if (view.storage.ss_family == AF_INET)
        return view.v4.sin_addr.s_addr == htonl(INADDR_ANY);
    return view.storage.ss_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&view.v6.sin6_addr);
}

bool goro_address_is_multicast(const go_addr *address) {
    union goro_any_address view = {address->storage};
    if (view.storage.ss_family == AF_INET)
        return IN_MULTICAST(ntohl(view.v4.sin_addr.s_addr));
    return view.storage.ss_family == AF_INET6 && IN6_IS_ADDR_MULTICAST(&view.v6.sin6_addr);
}

bool goro_address_lacks_zone(const go_addr *address) {
    union goro_any_address view = {address->storage};
    const struct in6_addr *host = &view.v6.sin6_addr;
    return view.storage.ss_family == AF_INET6 && view.v6.sin6_scope_id == 0 &&
           (IN6_IS_ADDR_LINKLOCAL(host) || IN6_IS_ADDR_MC_LINKLOCAL(host) || IN6_IS_ADDR_MC_NODELOCAL(host));
}

static int format_path(const struct sockaddr_un *local, socklen_t length, char *buffer, size_t size) {
    int used = (int)length - (int)offsetof(struct sockaddr_un, sun_path);
    if (used <= 0)
        return snprintf(buffer, size, "%s", "");
    if (used > (int)sizeof local->sun_path)
        used = sizeof local->sun_path;
    bool abstract = local->sun_path[0] == '\0';
    return snprintf(buffer, size, "%s%.*s", abstract ? "@" : "", used - abstract, local->sun_path + abstract);
}

// The form of RFC 5952, in which "::" stands for the first of the longest runs of two or more zero groups.
// inet_ntop departs from it: glibc's writes ::1:2 as ::0.1.0.2.
static void format_groups(const struct in6_addr *host, char text[INET6_ADDRSTRLEN]) {
    enum { GROUPS = 8 };
    uint16_t groups[GROUPS];
    memcpy(groups, host, sizeof groups);
    int gap = GROUPS, gap_length = 1;
    for (int i = 0, run = 0; i < GROUPS; i++) {
        run = groups[i] ? 0 : run + 1;
        if (run > gap_length) {
            gap = i + 1 - run;
            gap_length = run;
        }
    }
    size_t used = 0;
    for (int i = 0; i < GROUPS; i += i == gap ? gap_length : 1) {
        const char *separator = i == 0 || i == gap + gap_length ? "" : ":";
        size_t room = INET6_ADDRSTRLEN - used;
        used += (size_t)(i == gap ? snprintf(text + used, room, "::")
                                  : snprintf(text + used, room, "%s%x", separator, ntohs(groups[i])));
    }
}

static int format_v6(const struct sockaddr_in6 *v6, char *buffer, size_t size) {
    char host[INET6_ADDRSTRLEN], zone[IF_NAMESIZE + 1] = "";
    if (v6->sin6_scope_id) {
        GORO_FORBID_CANCELLATION;
        zone[0] = '%';
        if (!if_indextoname(v6->sin6_scope_id, zone + 1))
            snprintf(zone + 1, IF_NAMESIZE, "%u", v6->sin6_scope_id);
    }
    format_groups(&v6->sin6_addr, host);
    return snprintf(buffer, size, "[%s%s]:%u", host, zone, ntohs(v6->sin6_port));
}

int go_addr_format(const go_addr *address, char *buffer, size_t size) {
    GORO_KEEP_ERRNO;
    go_addr unmapped = *address;
    if (unmapped.length == 0) // A datagram from an unnamed socket.
        unmapped.storage.ss_family = AF_UNIX;
    goro_address_unmap(&unmapped);
    union goro_any_address view = {unmapped.storage};
    char host[INET_ADDRSTRLEN];
    int length = -EAFNOSUPPORT;
    if (view.storage.ss_family == AF_INET)
        length = snprintf(buffer, size, "%s:%u", inet_ntop(AF_INET, &view.v4.sin_addr, host, sizeof host),
                          ntohs(view.v4.sin_port));
    else if (view.storage.ss_family == AF_INET6)
        length = format_v6(&view.v6, buffer, size);
    else if (view.storage.ss_family == AF_UNIX)
        length = format_path(&view.local, unmapped.length, buffer, size);
    if (length >= 0 && (size_t)length < size)
        return 0;
    if (size > 0) // Part of an address could be taken for another.
        buffer[0] = '\0';
    return length < 0 ? length : -ERANGE;
}
