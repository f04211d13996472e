#include "io/address.h"

#include "os/errors.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

// The members of go_addr's storage, copied in and out so that no access is through the wrong type.
union view {
    struct sockaddr_storage storage;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

int goro_parse_network(struct goro_network *out, const char *name) {
    static const struct {
        char name[12];
        struct goro_network network;
    } networks[] = {
        {"tcp", {AF_UNSPEC, SOCK_STREAM}},         {"tcp4", {AF_INET, SOCK_STREAM}},
        {"tcp6", {AF_INET6, SOCK_STREAM}},         {"udp", {AF_UNSPEC, SOCK_DGRAM}},
        {"udp4", {AF_INET, SOCK_DGRAM}},           {"udp6", {AF_INET6, SOCK_DGRAM}},
        {"unix", {AF_UNIX, SOCK_STREAM}},          {"unixgram", {AF_UNIX, SOCK_DGRAM}},
        {"unixpacket", {AF_UNIX, SOCK_SEQPACKET}},
    };
    for (size_t i = 0; name && i < sizeof networks / sizeof *networks; i++) {
        if (strcmp(name, networks[i].name) == 0) {
            *out = networks[i].network;
            return 0;
        }
    }
    return -GO_ENETWORK;
}

static int parse_port(struct goro_endpoint *out, const char *text) {
    // Small containers have no /etc/services.
    static const struct {
        char name[8];
        uint16_t port;
    } known[] = {{"ftp", 21}, {"ssh", 22}, {"smtp", 25}, {"domain", 53}, {"http", 80}, {"https", 443}};

    const char *digits = text + (*text == '+' || *text == '-');
    if (digits[strspn(digits, "0123456789")] == '\0') { // As in Go, an empty port is 0.
        unsigned port = 0;
        for (; *digits; digits++)
            if ((port = port * 10 + (unsigned)(*digits - '0')) > UINT16_MAX)
                return -GO_EPORT;
        out->port = (uint16_t)port;
        return *text == '-' && port ? -GO_EPORT : 0;
    }
    size_t length = strlen(text);
    if (length >= sizeof out->service)
        return -GO_ESERVICE;
    for (size_t i = 0; i < length; i++) {
        unsigned char letter = (unsigned char)text[i];
        if (letter == '/')
            return -GO_EADDRESS; // A URL.
        if (letter <= ' ')
            return -GO_ESERVICE; // getaddrinfo would read " 70000" as a number, and wrap it.
        out->service[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(out->service, known[i].name) == 0) {
            out->service[0] = '\0';
            out->port = known[i].port;
        }
    }
    return 0;
}

int goro_parse_endpoint(struct goro_endpoint *out, const char *text) {
    *out = (struct goro_endpoint){0};
    if (!text)
        return -GO_EADDRESS;
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "[]" : "[]:");
    if (bracketed && host[length] != ']')
        return -GO_EADDRESS;
    const char *rest = host + length + bracketed;
    if (*rest == '\0')
        return -GO_ENOPORT;
    if (*rest != ':' || strpbrk(rest + 1, "[]:") || length >= sizeof out->host)
        return -GO_EADDRESS;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)host[i] <= ' ' || host[i] == '/')
            return -GO_EADDRESS;
    memcpy(out->host, host, length);
    return parse_port(out, rest + 1);
}

int goro_parse_path(go_addr *out, const char *text) {
    if (!text || !*text)
        return -GO_EADDRESS;
    union view view = {.local.sun_family = AF_UNIX};
    bool abstract = *text == '@';
    size_t length = strlen(text) + !abstract; // Only a path has a terminator.
    if (length > sizeof view.local.sun_path)
        return -ENAMETOOLONG;
    memcpy(view.local.sun_path + abstract, text + abstract, length - abstract);
    *out = (go_addr){view.storage, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)};
    return 0;
}

// Rewrites an IPv4 address that is dressed as IPv6 as what it is.
static void unmap(go_addr *address) {
    union view old = {address->storage};
    if (old.storage.ss_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&old.v6.sin6_addr))
        return;
    union view new = {.v4 = {.sin_family = AF_INET, .sin_port = old.v6.sin6_port}};
    memcpy(&new.v4.sin_addr, &old.v6.sin6_addr.s6_addr[12], sizeof new.v4.sin_addr);
    *address = (go_addr){new.storage, sizeof new.v4};
}

bool goro_parse_ip(go_addr *out, const char *host, uint16_t port) {
    union view v4 = {.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    union view v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET, host, &v4.v4.sin_addr) == 1)
        *out = (go_addr){v4.storage, sizeof v4.v4};
    else if (inet_pton(AF_INET6, host, &v6.v6.sin6_addr) == 1)
        *out = (go_addr){v6.storage, sizeof v6.v6};
    else
        return false;
    unmap(out);
    return true;
}

_Static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port),
               "both versions of IP keep the port in one place");

void goro_address_set_port(go_addr *address, uint16_t port) {
    union view view = {address->storage};
    view.v4.sin_port = htons(port);
    address->storage = view.storage;
}

uint16_t goro_address_port(const go_addr *address) {
    return ntohs((union view){address->storage}.v4.sin_port);
}

bool goro_address_is_wildcard(const go_addr *address) {
    union view view = {address->storage};
    return view.storage.ss_family == AF_INET ? view.v4.sin_addr.s_addr == htonl(INADDR_ANY)
                                             : IN6_IS_ADDR_UNSPECIFIED(&view.v6.sin6_addr);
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

static int format_v6(const struct sockaddr_in6 *v6, char *buffer, size_t size) {
    char host[INET6_ADDRSTRLEN], zone[IF_NAMESIZE + 1] = "";
    if (v6->sin6_scope_id) {
        zone[0] = '%';
        if (!if_indextoname(v6->sin6_scope_id, zone + 1))
            snprintf(zone + 1, IF_NAMESIZE, "%u", v6->sin6_scope_id);
    }
    inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof host);
    return snprintf(buffer, size, "[%s%s]:%u", host, zone, ntohs(v6->sin6_port));
}

int go_addr_format(const go_addr *address, char *buffer, size_t size) {
    GORO_KEEP_ERRNO;
    go_addr unmapped = *address;
    if (unmapped.length == 0) // A datagram from an unnamed socket.
        unmapped.storage.ss_family = AF_UNIX;
    unmap(&unmapped);
    union view view = {unmapped.storage};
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
