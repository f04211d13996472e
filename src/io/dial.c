// A dial races the addresses of a name, as RFC 8305 describes: the next one starts when an attempt fails or
// after a delay, the earlier ones go on, and the first to connect wins. One select waits for them all.
#include "chan/select.h"
#include "context/context.h"
#include "io/backlog.h"
#include "io/errors.h"
#include "io/readiness.h"
#include "io/resolve.h"
#include "io/socket.h"
#include "io/system.h"

#include <string.h>

#define ATTEMPT_DELAY (300 * GO_MS)
enum { CONCURRENT_ATTEMPTS = 8, PORT_SEARCHES = 3 };

// How much an attempt's error says about the dial as a whole.
enum weight {
    NO_ERROR,
    NO_ROUTE, // The usual end of an IPv6 address on a machine that has only IPv4.
    FAILURE,
    SHORTAGE, // The address was never tried, and may be the one that works.
};

struct attempt {
    struct goro_fd *fd;
    const go_addr *address;
};

struct race {
    struct attempt attempts[CONCURRENT_ATTEMPTS]; // Oldest first.
    size_t count;
    const go_addr *next; // The first address that has had no attempt.
    int error;           // The first of those that say the most.
    enum weight weight;
    struct goro_fd *winner;
};

// When nothing listens on a port that the kernel also hands out, a socket can be given it and meet itself.
static bool met_itself(const struct attempt *attempt) {
    go_addr own, peer;
    return attempt->fd->traits.kind == GORO_FD_TCP && goro_socket_name(attempt->fd, false, &own) == 0 &&
           goro_address_port(&own) == goro_address_port(attempt->address) &&
           goro_socket_name(attempt->fd, true, &peer) == 0 && goro_address_equal(&own, &peer);
}

// Starts the connection, or asks how it has gone: 0, -EINPROGRESS, or why it failed.
static int advance(const struct attempt *attempt) {
    int error = goro_socket_connect(attempt->fd->number, attempt->address);
    if (error != 0 && error != -EISCONN)
        return error == -EALREADY ? -EINPROGRESS : error;
    if (!met_itself(attempt))
        return 0;
    // After an orderly close, TIME_WAIT would keep the awaited server from binding the port for a minute.
    struct linger reset = {.l_onoff = 1};
    goro_system(setsockopt(attempt->fd->number, SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    return -ECONNREFUSED;
}

// EADDRNOTAVAIL means that no local port is free or, for IPv6, more often that there is no local address.
static enum weight weigh(int error, const go_addr *address) {
    if (goro_is_shortage(error) || (error == -EADDRNOTAVAIL && goro_address_family(address) == AF_INET))
        return SHORTAGE;
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL || error == -ENETUNREACH ? NO_ROUTE : FAILURE;
}

static void finish(struct race *race, size_t index, int error) {
    struct attempt *attempt = &race->attempts[index];
    if (error == 0) {
        race->winner = attempt->fd;
        goro_socket_set_peer(attempt->fd, attempt->address);
    } else {
        enum weight weight = weigh(error, attempt->address);
        if (weight > race->weight) {
            race->error = error;
            race->weight = weight;
        }
        goro_fd_release(attempt->fd, GORO_REFERENCE_OF_PROGRAM);
    }
    memmove(attempt, attempt + 1, (--race->count - index) * sizeof *attempt);
}

static int connect_first(const struct attempt *attempt) {
    int error = -EADDRNOTAVAIL; // The kernel's search can miss a port that is freed meanwhile.
    for (int i = 0; i < PORT_SEARCHES && error == -EADDRNOTAVAIL; i++)
        error = advance(attempt);
    return error == -EINPROGRESS ? advance(attempt) : error; // On loopback the handshake is over by now.
}

// Starts on the next address. False if that attempt is over already.
static bool start(struct race *race, int type) {
    if (race->count == CONCURRENT_ATTEMPTS)
        finish(race, 0, -ETIMEDOUT);
    struct attempt attempt = {.address = race->next};
    int error = goro_socket_open(&attempt.fd, goro_address_family(attempt.address), type);
    if (goro_is_shortage(error) && race->count > 0) // An earlier attempt will give its socket back.
        return true;
    race->next++;
    race->attempts[race->count++] = attempt;
    if (!error)
        error = connect_first(&attempt);
    if (error != -EINPROGRESS)
        finish(race, race->count - 1, error);
    return error == -EINPROGRESS;
}

// Returns when an attempt ends, the context is done, or `deadline` passes unless it is 0.
static void await_attempts(struct race *race, struct goro_channel *done, go_time deadline) {
    go_case cases[CONCURRENT_ATTEMPTS + 2];
    size_t count = 0;
    for (; count < race->count; count++)
        cases[count] = goro_fd_case(race->attempts[count].fd, GORO_WRITABLE);
    cases[count++] = go_case_recv(done, NULL, NULL);
    if (deadline)
        cases[count++] = go_on_deadline(deadline);
    size_t chosen = (size_t)goro_select_with_sources(cases, count);
    int error = chosen < race->count ? advance(&race->attempts[chosen]) : -EINPROGRESS;
    if (error != -EINPROGRESS)
        finish(race, chosen, error);
}

static int connect_to_any(go_fd **out, struct goro_channel *done, const go_addr *addresses, size_t count,
                          int type) {
    struct race race = {.next = addresses};
    const go_addr *end = addresses + count;
    int error = 0;
    while (!race.winner && !(error = goro_done_error(done)) && (race.next < end || race.count > 0))
        if (race.next == end || start(&race, type))
            await_attempts(&race, done, race.next < end ? go_now() + ATTEMPT_DELAY : 0);
    while (race.count > 0)
        goro_fd_release(race.attempts[--race.count].fd, GORO_REFERENCE_OF_PROGRAM);
    if (race.winner)
        return goro_fd_give(out, race.winner, 0);
    return error ? error : race.error;
}

// A wildcard means this machine.
static int dial_ip(go_fd **out, struct goro_channel *done, struct goro_network network,
                   struct goro_addresses *addresses) {
    go_addr *all = addresses->all;
    uint16_t port = goro_address_port(all);
    // A listener on "[::]" takes IPv4 too, and IPv6 may have no loopback.
    if (addresses->count == 1 && network.family == AF_UNSPEC && goro_address_family(all) == AF_INET6 &&
        goro_address_is_wildcard(all)) {
        go_addr both[] = {goro_address_loopback(AF_INET6, port), goro_address_loopback(AF_INET, port)};
        return connect_to_any(out, done, both, 2, network.type);
    }
    for (size_t i = 0; i < addresses->count; i++)
        if (goro_address_is_wildcard(&all[i]))
            all[i] = goro_address_loopback(goro_address_family(&all[i]), port);
    return connect_to_any(out, done, all, addresses->count, network.type);
}

static int dial_unix(go_fd **out, struct goro_channel *done, const go_addr *address, int type) {
    struct goro_backlog_wait wait = {.address = address, .type = type, .done = done};
    int error = goro_backlog_await_earlier(&wait);
    while (!error && (error = connect_to_any(out, done, address, 1, type)) == -EAGAIN)
        error = goro_backlog_await_room(&wait);
    goro_backlog_leave(&wait);
    return error;
}

static int dial(go_fd **out, go_ctx *ctx, struct goro_network network, const char *address) {
    if (address && !*address) // Only a listener can leave the choice to the kernel.
        return network.family == AF_UNIX ? -GO_EADDRESS : -GO_ENOPORT;
    // The context may have its last release during the first wait, so only its done channel is used after it.
    struct goro_channel *done = goro_context_done_for(ctx, "go_dial");
    goro_done_retain(done);
    struct goro_addresses addresses;
    int error = goro_resolve(&addresses, ctx, network, address);
    if (!error) {
        error = network.family == AF_UNIX ? dial_unix(out, done, addresses.all, network.type)
                                          : dial_ip(out, done, network, &addresses);
        goro_addresses_free(&addresses);
    }
    goro_done_release(done);
    return error;
}

int go_dial(go_fd **out, go_ctx *ctx, const char *network, const char *address) {
    *out = NULL;
    struct goro_network parsed;
    int error = goro_parse_network(&parsed, network);
    return error ? error : dial(out, ctx, parsed, address);
}
