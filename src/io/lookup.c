// getaddrinfo can be neither polled nor cancelled, so each look-up has a goroutine, which holds a thread
// while the resolver waits. Its caller may leave first; the answer then dies with the channel that carries
// it.
#include "io/lookup.h"

#include "base/fork.h"
#include "chan/select.h"
#include "context/context.h"
#include "io/errors.h"
#include "os/memory.h"

#include <goro/goroutine.h>
#include <goro/panic.h>
#include <goro/sync.h>

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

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
    struct goro_network network;
    go_chan(struct answer) answers;
};

static go_once slots_filled;
static go_sema slots;

static void drop_answer(void *element) {
    struct answer *answer = element;
    if (answer->error == 0)
        freeaddrinfo(answer->found);
}

static int translate(int error, int cause) {
    if (error == 0)
        return 0;
    // When it cannot open /etc/hosts or /etc/services, glibc says that the name is unknown.
    if (goro_is_shortage(-cause))
        return -cause;
    switch (error) {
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
    default: // Any other errno, such as a name server's ECONNREFUSED, would be taken for the dial's own.
        return -GO_ELOOKUP;
    }
}

// An old glibc, such as 2.28, may lose the cause when it has no descriptor. Worse, if it once fails to load
// the module that reads /etc/hosts or asks a name server, it never tries again.
static int check_for_descriptor(void) {
    int spare = open("/", O_PATH | O_CLOEXEC);
    if (spare < 0)
        return goro_is_shortage(-errno) ? -errno : 0;
    close(spare);
    return 0;
}

static struct answer ask_resolver(const struct goro_endpoint *endpoint, int family, int type) {
    int error = check_for_descriptor();
    if (error)
        return (struct answer){error, NULL};
    struct addrinfo hints = {.ai_family = family, .ai_socktype = type}, *found = NULL;
    do {
        errno = 0;
        error = getaddrinfo(*endpoint->name ? endpoint->name : NULL,
                            *endpoint->service ? endpoint->service : NULL, &hints, &found);
    } while (error == EAI_SYSTEM && errno == EINTR);
    return (struct answer){translate(error, errno), found};
}

// Asked for one IP version, the resolver calls a host unknown that has only the other.
static bool has_any_address(const struct lookup *lookup) {
    struct answer answer = ask_resolver(&lookup->endpoint, AF_UNSPEC, lookup->network.type);
    drop_answer(&answer);
    return answer.error == 0;
}

static void run_lookup(void *argument) {
    struct lookup *lookup = argument;
    struct goro_network network = lookup->network;
    go_blocking_begin();
    struct answer answer = ask_resolver(&lookup->endpoint, network.family, network.type);
    if (answer.error == -GO_ENOHOST && network.family != AF_UNSPEC && has_any_address(lookup))
        answer.error = -GO_EFAMILY;
    go_blocking_end();
    go_chan(struct answer) answers = lookup->answers;
    free(lookup);
    go_sema_release(&slots, 1);
    go_send(answers, answer);
    go_chan_release(answers);
}

int goro_look_up(struct addrinfo **found, go_ctx *ctx, struct goro_network network,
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
        *lookup = (struct lookup){*endpoint, network, go_chan_retain(answers)};
        error =
            go_spawn(run_lookup, lookup, &(go_options){.name = "lookup", .stack_size = LOOKUP_STACK_SIZE});
        if (error)
            go_chan_release(answers);
    }
    struct answer answer = {0};
    if (error) {
        free(lookup);
        go_sema_release(&slots, 1);
    } else {
        error = goro_transfer_unless_done(go_on_recv(answers, &answer), done, __func__);
    }
    *found = answer.found;
    return error ? error : answer.error;
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    slots_filled = (go_once){0};
    slots = (go_sema){0};
}
