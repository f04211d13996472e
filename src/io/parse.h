// Reads networks and addresses from text. It makes no system call, and needs neither memory nor the runtime.
#pragma once

#include "io/address.h"

#include <net/if.h>

struct goro_network {
    int family; // AF_UNSPEC for either version of IP.
    int type;
};

// The parts of "host:port". The host is in `name` or in `ip`, or in neither if it is empty.
struct goro_endpoint {
    char name[256];         // A valid one has at most 254 bytes.
    go_addr ip;             // Without its port and zone. Its length is 0 unless the host is numeric.
    char zone[IF_NAMESIZE]; // What follows the '%' of an IPv6 address.
    char service[32];       // In lower case. Empty if the port is a number.
    uint16_t port;
};

// Each returns 0 or a negative error, and takes NULL as a mistake in the text.
int goro_parse_network(struct goro_network *out, const char *name);
int goro_parse_endpoint(struct goro_endpoint *out, const char *text);
int goro_parse_path(go_addr *out, const char *text);

// False unless `text` is all decimal digits and their value is at most `limit`. No digits at all are 0.
bool goro_parse_decimal(uint32_t *out, const char *text, uint32_t limit);
