// Networks and addresses as text. The parsers are pure: no system call, no allocation, no runtime.
#pragma once

#include <goro/io.h>

#include <stdbool.h>

struct goro_network {
    int family; // AF_UNSPEC for either version of IP.
    int type;
};

// The parts of an IP address. A valid host name has at most 253 bytes.
struct goro_endpoint {
    char host[256];   // Without brackets; empty if none was given.
    char service[32]; // Empty if `port` is known.
    uint16_t port;
};

// Each returns 0 or a negative error, and takes NULL as a mistake in the text.
int goro_parse_network(struct goro_network *out, const char *name);
int goro_parse_endpoint(struct goro_endpoint *out, const char *text);
int goro_parse_path(go_addr *out, const char *text);

// False unless `host` is an IPv4 or IPv6 address without a zone.
bool goro_parse_ip(go_addr *out, const char *host, uint16_t port);

void goro_address_set_port(go_addr *address, uint16_t port);
uint16_t goro_address_port(const go_addr *address);
bool goro_address_is_wildcard(const go_addr *address);

static inline int goro_address_family(const go_addr *address) {
    return address->storage.ss_family;
}

static inline const struct sockaddr *goro_sockaddr(const go_addr *address) {
    return (const struct sockaddr *)&address->storage;
}
