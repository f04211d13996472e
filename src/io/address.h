// Making and inspecting socket addresses.
#pragma once

#include <goro/io.h>

#include <netinet/in.h>
#include <sys/un.h>

// The members of go_addr's storage, copied in and out so that no access is through the wrong type.
union goro_any_address {
    struct sockaddr_storage storage;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

// `family` is AF_INET or AF_INET6.
go_addr goro_address_wildcard(int family, uint16_t port);
go_addr goro_address_loopback(int family, uint16_t port);

// Rewrites ::ffff:a.b.c.d as the IPv4 address that it stands for, and leaves any other alone.
void goro_address_unmap(go_addr *address);

// The port is for IP addresses, and the zone for IPv6.
void goro_address_set_port(go_addr *address, uint16_t port);
void goro_address_set_zone(go_addr *address, uint32_t zone);
uint16_t goro_address_port(const go_addr *address);

// These take any family.
bool goro_address_equal(const go_addr *a, const go_addr *b);
bool goro_address_is_wildcard(const go_addr *address);
bool goro_address_is_multicast(const go_addr *address);
// It has a meaning only on one interface, and names none.
bool goro_address_lacks_zone(const go_addr *address);

static inline int goro_address_family(const go_addr *address) {
    return address->storage.ss_family;
}

static inline const struct sockaddr *goro_sockaddr(const go_addr *address) {
    return (const struct sockaddr *)&address->storage;
}
