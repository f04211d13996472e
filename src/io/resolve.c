// getaddrinfo can be neither polled nor cancelled, so each look-up has a goroutine, which holds a thread
// while the resolver waits. Its caller may leave first; the answer then dies with the channel that carries
// it.
#include "io/resolve.h"

#include "context/context.h"
#include "os/memory.h"

#include <goro/goroutine.h>
#include <goro/panic.h>
#include <goro/sync.h>

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONCURRENT_LOOKUPS = 64,
    LOOKUP_STACK_SIZE = 1 << 20, // Name service modules expect a thread's stack.
};

struct answer {
    int error;
    struct addrinfo *found;
};

struct lookup {
    struct goro_endpoint endpoint;
    struct addrinfo hints;
    go_chan(struct answer) answers;
};

static go_once slots_filled;
static go_sema slots;

static int translate(int error) {
    switch (error) {
    case 0:
        return 0;
    case EAI_NONAME:
    case EAI_NODATA:
        return -GO_ENOHOST;
    case EAI_ADDRFAMILY:
    case EAI_FAMILY:
        return -GO_EFAMILY;
    case EAI_SERVICE:
        return -GO_ESERVICE;
    case EAI_MEMORY:
        return -ENOMEM;
    case EAI_SYSTEM:
        return errno ? -errno : -GO_ELOOKUP;
    default:
        return -GO_ELOOKUP;
    }
}

static void run_lookup(void *argument) {
    struct lookup *lookup = argument;
    const struct goro_endpoint *endpoint = &lookup->endpoint;
    struct answer answer = {0};
    go_blocking_begin();
    answer.error = translate(getaddrinfo(endpoint->host, *endpoint->service ? endpoint->service : NULL,
                                         &lookup->hints, &answer.found));
    go_blocking_end();
    go_chan(struct answer) answers = lookup->answers;
    free(lookup);
    go_sema_release(&slots, 1);
    go_send(answers, answer);
    go_chan_release(answers);
}

static void drop_answer(void *element) {
    struct answer *answer = element;
    if (answer->error == 0)
        freeaddrinfo(answer->found);
}

static int look_up(struct answer *answer, go_ctx *ctx, struct goro_network network,
                   const struct goro_endpoint *endpoint) {
    // The context may have its last release during the first wait.
    struct goro_channel *done = goro_context_done(ctx);
    goro_done_retain(done);
    go_defer(goro_done_release, done);
    go_once_do(&slots_filled, go_sema_release, &slots, CONCURRENT_LOOKUPS);
    // Made first, so that a panic for lack of memory holds no slot.
    go_chan(struct answer) answers = go_chan_make_with(struct answer, 1, drop_answer);
    go_defer(go_chan_release, answers);
    int error = go_sema_acquire_ctx(&slots, ctx, 1);
    if (error)
        return error;
    struct lookup *lookup = goro_malloc(sizeof *lookup);
    error = -ENOMEM;
    if (lookup) {
        *lookup = (struct lookup){
            *endpoint, {.ai_family = network.family, .ai_socktype = network.type}, go_chan_retain(answers)};
        error =
            go_spawn(run_lookup, lookup, &(go_options){.name = "lookup", .stack_size = LOOKUP_STACK_SIZE});
        if (error)
            go_chan_release(answers);
    }
    if (error) {
        free(lookup);
        go_sema_release(&slots, 1);
    } else if (go_select(go_on_recv(answers, answer), go_case_recv(done, NULL, NULL)) == 1) {
        error = goro_done_error(done);
    }
    return error ? error : answer->error;
}

static const struct addrinfo *next_where(const struct addrinfo *info, int family, bool same) {
    while (info && (info->ai_family == family) != same)
        info = info->ai_next;
    return info;
}

// Keeps the resolver's order within each IP version, and alternates the two, so that a version that is broken
// costs a dial one delay.
static int collect(struct goro_addresses *out, const struct addrinfo *found,
                   const struct goro_endpoint *endpoint) {
    size_t count = 0;
    for (const struct addrinfo *info = found; info; info = info->ai_next)
        count++;
    if (count == 0)
        return -GO_ENOHOST;
    if (!(out->all = goro_malloc(count * sizeof *out->all)))
        return -ENOMEM;
    const struct addrinfo *next[2] = {found, next_where(found, found->ai_family, false)};
    for (out->count = 0; out->count < count; out->count++) {
        size_t group = next[out->count % 2] ? out->count % 2 : 1 - out->count % 2;
        go_addr *address = &out->all[out->count];
        *address = (go_addr){.length = next[group]->ai_addrlen};
        memcpy(&address->storage, next[group]->ai_addr, address->length);
        if (!*endpoint->service)
            goro_address_set_port(address, endpoint->port);
        next[group] = next_where(next[group]->ai_next, found->ai_family, group == 0);
    }
    return 0;
}

int goro_resolve(struct goro_addresses *out, go_ctx *ctx, struct goro_network network, const char *text) {
    out->count = 1;
    out->all = &out->one;
    if (network.family == AF_UNIX)
        return goro_parse_path(&out->one, text);

    struct goro_endpoint endpoint;
    int error = goro_parse_endpoint(&endpoint, text);
    if (error)
        return error;
    if (!*endpoint.host)
        snprintf(endpoint.host, sizeof endpoint.host, "%s", network.family == AF_INET6 ? "::" : "0.0.0.0");
    if (!*endpoint.service && goro_parse_ip(&out->one, endpoint.host, endpoint.port))
        return network.family == AF_UNSPEC || network.family == goro_address_family(&out->one) ? 0
                                                                                               : -GO_EFAMILY;

    struct answer answer;
    if ((error = look_up(&answer, ctx, network, &endpoint)))
        return error;
    error = collect(out, answer.found, &endpoint);
    freeaddrinfo(answer.found);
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
    struct goro_network parsed;
    int error = goro_parse_network(&parsed, network);
    return error ? error : goro_resolve_one(out, ctx, parsed, address);
}
