// Asking the system's resolver without holding up the caller's thread.
#pragma once

#include "io/parse.h"

#include <netdb.h>

// Looks up the endpoint's name, its service or both. After 0, the caller passes `*found` to freeaddrinfo.
int goro_look_up(struct addrinfo **found, go_ctx *ctx, struct goro_network network,
                 const struct goro_endpoint *endpoint);
