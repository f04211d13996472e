// A dial races the addresses of a name, as RFC 8305 describes: the next one starts when an attempt fails or
// after a delay, the earlier ones go on, and the first to connect wins. One select waits for them all.
#include "context/context.h"
#include "io/resolve.h"
#include "io/socket.h"
#include "io/system.h"

#include <string.h>

#define ATTEMPT_DELAY (300 * GO_MS)
enum { CONCURRENT_ATTEMPTS = 8 };

struct attempt {
    go_fd *fd;
    const go_addr *address;
};

struct race {
    struct attempt attempts[CONCURRENT_ATTEMPTS]; // Oldest first.
    size_t count;
    int first_error;
    go_fd *winner;
};

// When nothing listens on a port that the kernel also hands out, a socket can be given it and meet itself.
static bool met_itself(const struct attempt *attempt) {
    go_addr own;
    return attempt->fd->traits.kind == GORO_FD_TCP && goro_socket_name(attempt->fd, &own) == 0 &&
           memcmp(&own.storage, &attempt->address->storage, own.length) == 0;
}

// Starts the connection, or asks how it has gone: 0, -EINPROGRESS, or why it failed.
static int advance(const struct attempt *attempt) {
    int error =
        goro_system(connect(attempt->fd->number, goro_sockaddr(attempt->address), attempt->address->length));
    if (error == 0 || error == -EISCONN)
        return met_itself(attempt) ? -ECONNREFUSED : 0;
    return error == -EALREADY ? -EINPROGRESS : error;
}

static void finish(struct race *race, size_t index, int error) {
    struct attempt *attempt = &race->attempts[index];
    if (error == 0) {
        race->winner = attempt->fd;
        goro_socket_set_peer(attempt->fd, attempt->address);
    } else {
        race->first_error = race->first_error ? race->first_error : error;
        go_fd_release(attempt->fd);
    }
    memmove(attempt, attempt + 1, (--race->count - index) * sizeof *attempt);
}

// False if the attempt is over already.
static bool start(struct race *race, const go_addr *address, int type) {
    if (race->count == CONCURRENT_ATTEMPTS)
        finish(race, 0, -ETIMEDOUT);
    struct attempt *attempt = &race->attempts[race->count++];
    *attempt = (struct attempt){.address = address};
    int error = goro_socket_open(&attempt->fd, goro_address_family(address), type);
    if (!error)
        error = advance(attempt);
    if (error == -EINPROGRESS) // On loopback the handshake is over by now.
        error = advance(attempt);
    if (error != -EINPROGRESS)
        finish(race, race->count - 1, error);
    return error == -EINPROGRESS;
}

// Returns when an attempt ends, the context is done, or `deadline` passes unless it is 0.
static void await_attempts(struct race *race, struct goro_channel *done, go_time deadline) {
    go_case cases[CONCURRENT_ATTEMPTS + 2];
    size_t count = 0;
    for (; count < race->count; count++)
        cases[count] = go_on_writable(race->attempts[count].fd);
    cases[count++] = go_case_recv(done, NULL, NULL);
    if (deadline)
        cases[count++] = go_on_deadline(deadline);
    size_t chosen = (size_t)go_select_array(cases, count);
    int error = chosen < race->count ? advance(&race->attempts[chosen]) : -EINPROGRESS;
    if (error != -EINPROGRESS)
        finish(race, chosen, error);
}

static int connect_to_any(go_fd **out, struct goro_channel *done, const struct goro_addresses *addresses,
                          int type) {
    struct race race = {0};
    size_t next = 0;
    int error = 0;
    while (!race.winner && !(error = goro_done_error(done)) && (next < addresses->count || race.count > 0))
        if (next == addresses->count || start(&race, &addresses->all[next++], type))
            await_attempts(&race, done, next < addresses->count ? go_now() + ATTEMPT_DELAY : 0);
    while (race.count > 0)
        go_fd_release(race.attempts[--race.count].fd);
    *out = race.winner;
    if (race.winner)
        return 0;
    return error ? error : race.first_error;
}

// The context may have its last release during the first wait, so only its done channel is used afterwards.
static int dial(go_fd **out, go_ctx *ctx, struct goro_channel *done, struct goro_network network,
                const char *address) {
    struct goro_addresses addresses;
    int error = goro_resolve(&addresses, ctx, network, address);
    if (error)
        return error;
    // A wildcard means this machine. A listener on "[::]" takes IPv4 too, where IPv6 may have no loopback.
    go_addr loopback[2];
    struct goro_addresses local = {.all = loopback};
    if (network.family != AF_UNIX && goro_address_is_wildcard(addresses.all)) {
        if (goro_address_family(addresses.all) == AF_INET6)
            goro_parse_ip(&loopback[local.count++], "::1", goro_address_port(addresses.all));
        if (network.family != AF_INET6)
            goro_parse_ip(&loopback[local.count++], "127.0.0.1", goro_address_port(addresses.all));
    }
    error = connect_to_any(out, done, local.count ? &local : &addresses, network.type);
    goro_addresses_free(&addresses);
    return error;
}

int go_dial(go_fd **out, go_ctx *ctx, const char *network, const char *address) {
    *out = NULL;
    struct goro_network parsed;
    int error = goro_parse_network(&parsed, network);
    if (error)
        return error;
    struct goro_channel *done = goro_context_done(ctx);
    goro_done_retain(done);
    error = dial(out, ctx, done, parsed, address);
    goro_done_release(done);
    return error;
}
