// From the text of a network and an address to socket addresses.
#pragma once

#include "io/parse.h"

struct goro_addresses {
    size_t count; // At least 1.
    go_addr *all; // In the order in which to try them: `one`, or a block from malloc.
    go_addr one;
};

// An empty host gives the wildcard of the network's IP version; of IPv4 if it has none. After 0, the caller
// frees `out`.
int goro_resolve(struct goro_addresses *out, go_ctx *ctx, struct goro_network network, const char *text);
void goro_addresses_free(struct goro_addresses *addresses);

// The first IPv4 address if there is one, and otherwise the first.
int goro_resolve_one(go_addr *out, go_ctx *ctx, struct goro_network network, const char *text);
