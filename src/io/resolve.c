#include "io/resolve.h"

#include "context/context.h"
#include "io/lookup.h"
#include "io/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

// Small containers have no /etc/services.
static void fill_in_known_service(struct goro_endpoint *endpoint, int type) {
    static const struct {
        char name[12];
        uint16_t port;
        bool udp_too;
    } known[] = {
        {"ftp", 21, false},    {"ssh", 22, false},    {"telnet", 23, false}, {"smtp", 25, false},
        {"domain", 53, true},  {"gopher", 70, false}, {"http", 80, false},   {"pop3", 110, false},
        {"imap2", 143, false}, {"imap3", 220, false}, {"https", 443, true},  {"submissions", 465, false},
        {"ftps", 990, false},  {"imaps", 993, false}, {"pop3s", 995, false},
    };
    for (size_t i = 0; *endpoint->service && i < sizeof known / sizeof *known; i++) {
        if (strcmp(endpoint->service, known[i].name) == 0 && (type == SOCK_STREAM || known[i].udp_too)) {
            endpoint->service[0] = '\0';
            endpoint->port = known[i].port;
        }
    }
}

// A zone is an interface's name, or else its index. if_nametoindex does not serve, since glibc's turns a
// failure to open its socket into ENOENT.
static int fill_in_zone(struct goro_endpoint *endpoint) {
    int control = goro_open_socket(AF_INET, SOCK_DGRAM);
    if (control < 0)
        return control;
    struct ifreq request = {0};
    memcpy(request.ifr_name, endpoint->zone, sizeof endpoint->zone);
    int error = goro_system(ioctl(control, SIOCGIFINDEX, &request));
    goro_close(control);
    uint32_t index = (uint32_t)request.ifr_ifindex;
    if (error && !goro_parse_decimal(&index, endpoint->zone, UINT32_MAX))
        return error == -ENODEV ? -GO_EZONE : error;
    goro_address_set_zone(&endpoint->ip, index);
    return 0;
}

static bool serves(struct goro_network network, const go_addr *address) {
    return network.family == AF_UNSPEC || network.family == goro_address_family(address);
}

// For a host that is numeric or empty.
static int fill_in_ip(struct goro_endpoint *endpoint, struct goro_network network) {
    // "[::]" is every address of both versions, so it has a meaning for IPv4 too.
    if (endpoint->ip.length == 0 || (network.family == AF_INET && goro_address_is_wildcard(&endpoint->ip))) {
        endpoint->ip = goro_address_wildcard(network.family == AF_INET6 ? AF_INET6 : AF_INET, 0);
        return 0;
    }
    if (!serves(network, &endpoint->ip))
        return -GO_EFAMILY;
    return *endpoint->zone ? fill_in_zone(endpoint) : 0;
}

static go_addr address_of(const struct addrinfo *info) {
    go_addr address = {.length = info->ai_addrlen};
    memcpy(&address.storage, info->ai_addr, address.length);
    goro_address_unmap(&address);
    return address;
}

// Keeps the order within each IP version, and alternates the two, so that a version that is broken costs a
// dial one delay.
static void alternate(go_addr *all, size_t count) {
    for (size_t place = 1; place < count; place++) {
        size_t other = place;
        while (other < count && goro_address_family(&all[other]) == goro_address_family(&all[place - 1]))
            other++;
        if (other == count)
            return;
        go_addr moved = all[other];
        memmove(&all[place + 1], &all[place], (other - place) * sizeof *all);
        all[place] = moved;
    }
}

static int collect(struct goro_addresses *out, const struct addrinfo *found, struct goro_network network,
                   uint16_t port) {
    size_t count = 0;
    for (const struct addrinfo *info = found; info; info = info->ai_next)
        count++;
    go_addr *all = goro_malloc(count * sizeof *all);
    if (!all)
        return -ENOMEM;
    count = 0;
    for (const struct addrinfo *info = found; info; info = info->ai_next) {
        all[count] = address_of(info);
        goro_address_set_port(&all[count], port);
        count += serves(network, &all[count]);
    }
    if (count == 0) {
        free(all);
        return -GO_EFAMILY;
    }
    alternate(all, count);
    out->all = all;
    out->count = count;
    return 0;
}

int goro_resolve(struct goro_addresses *out, go_ctx *ctx, struct goro_network network, const char *text) {
    out->count = 1;
    out->all = &out->one;
    if (network.family == AF_UNIX)
        return goro_parse_path(&out->one, text);

    struct goro_endpoint endpoint;
    int error = goro_parse_endpoint(&endpoint, text);
    if (error || (!*endpoint.name && (error = fill_in_ip(&endpoint, network))))
        return error;
    fill_in_known_service(&endpoint, network.type);

    if (*endpoint.name || *endpoint.service) {
        struct addrinfo *found;
        if ((error = goro_look_up(&found, ctx, network, &endpoint)))
            return error;
        go_addr first = address_of(found);
        if (*endpoint.service)
            endpoint.port = goro_address_port(&first);
        if (*endpoint.name)
            error = collect(out, found, network, endpoint.port);
        freeaddrinfo(found);
    }
    out->one = endpoint.ip;
    goro_address_set_port(&out->one, endpoint.port);
    return error;
}

void goro_addresses_free(struct goro_addresses *addresses) {
    if (addresses->all != &addresses->one)
        free(addresses->all);
}

int goro_resolve_one(go_addr *out, go_ctx *ctx, struct goro_network network, const char *text) {
    struct goro_addresses addresses;
    int error = goro_resolve(&addresses, ctx, network, text);
    if (error)
        return error;
    size_t chosen = 0;
    while (chosen < addresses.count && goro_address_family(&addresses.all[chosen]) != AF_INET)
        chosen++;
    *out = addresses.all[chosen < addresses.count ? chosen : 0];
    goro_addresses_free(&addresses);
    return 0;
}

int go_resolve(go_addr *out, go_ctx *ctx, const char *network, const char *address) {
    goro_context_done(ctx); // A numeric address needs no context, but a stale one must panic all the same.
    struct goro_network parsed;
    int error = goro_parse_network(&parsed, network);
    return error ? error : goro_resolve_one(out, ctx, parsed, address);
}
