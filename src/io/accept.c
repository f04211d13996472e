// accept(2) cannot be told not to wait, and any holder of a listener may clear its O_NONBLOCK. So it is
// called only when a connection is pending. Another holder may still take that connection first; so while the
// flag is clear an errand makes the call, and a result that comes too late is kept for the next accept.
#include "core/now.h"
#include "io/errors.h"
#include "io/operation.h"
#include "io/socket.h"
#include "io/system.h"
#include "sched/enter.h"

#include <goro/goroutine.h>

#define SHORTAGE_PAUSE (10 * GO_MS)
#define ERRAND_PATIENCE (10 * GO_MS)

// Linux passes on the failure of a connection that was never accepted.
static bool concerns_connection(const struct goro_fd *listener, ssize_t result) {
    if (result == -EOPNOTSUPP) // From a datagram socket, it means that no accept will ever work.
        return listener->traits.kind == GORO_FD_TCP;
    return result == -ECONNABORTED || result == -EPROTO || result == -ENETDOWN || result == -ENETUNREACH ||
           result == -EHOSTDOWN || result == -EHOSTUNREACH || result == -ENONET || result == -ENOPROTOOPT;
}

static int accept_now(struct goro_fd *listener, go_addr *peer) {
    peer->length = sizeof peer->storage;
    return goro_system(accept4(listener->number, (struct sockaddr *)&peer->storage, &peer->length,
                               SOCK_NONBLOCK | SOCK_CLOEXEC));
}

static void run_errand(void *argument) {
    struct goro_fd *listener = argument;
    listener->errand->number = accept_now(listener, &listener->errand->peer);
    goro_fd_end_use(listener);
    goro_race_release(&listener->errand_state);
    store_release(&listener->errand_state, GORO_ERRAND_FINISHED); // Pairs with the load in errand_is_running.
    struct goro_machine *m = goro_enter();
    goro_poll_record_notify(m, listener->record, GORO_READABLE);
    goro_leave(m);
    goro_fd_drop(listener);
}

static int start_errand(struct goro_fd *listener) {
    if (!listener->errand && !(listener->errand = goro_malloc(sizeof *listener->errand)))
        return -ENOMEM;
    int error = goro_fd_begin_use(listener);
    if (error)
        return error;
    goro_fd_hold(listener);
    store_relaxed(&listener->errand_state, GORO_ERRAND_RUNNING);
    if ((error = go_spawn(run_errand, listener, &(go_options){.name = "accept"}))) {
        store_relaxed(&listener->errand_state, GORO_ERRAND_NONE);
        goro_fd_end_use(listener);
        goro_fd_drop(listener);
    }
    return error;
}

static bool errand_is_running(struct goro_fd *listener) {
    return load_acquire(&listener->errand_state) == GORO_ERRAND_RUNNING;
}

// A connection was pending, so a deadline must not end the call just because the errand is slow to run. This
// waits until it finishes, or the connection has gone and it seems to be blocked.
static void await_errand(struct goro_fd *listener) {
    struct goro_wait_target target = {
        .record = listener->record, .number = listener->number, .events = GORO_READABLE};
    for (go_time end = goro_now() + ERRAND_PATIENCE;;) {
        uint32_t edges = goro_poll_record_edges(target.record, target.events);
        go_time now = goro_now();
        if (!errand_is_running(listener) || goro_fd_closed(listener) ||
            (now >= end && goro_ready_now(target.number, POLLIN) <= 0) ||
            goro_await_edge(&target, edges, now + ERRAND_PATIENCE))
            return;
    }
}

static int collect_errand(struct goro_fd *listener, go_addr *peer) {
    if (errand_is_running(listener))
        return -EAGAIN;
    goro_race_acquire(&listener->errand_state);
    store_relaxed(&listener->errand_state, GORO_ERRAND_NONE);
    *peer = listener->errand->peer;
    return listener->errand->number;
}

static ssize_t attempt_accept(struct goro_operation *operation, void *argument) {
    go_addr *peer = argument;
    struct goro_fd *listener = operation->fd;
    if (!goro_fd_is_socket(listener))
        return -ENOTSOCK;
    if (load_relaxed(&listener->errand_state) != GORO_ERRAND_NONE) {
        int number = collect_errand(listener, peer);
        // An errand that came back with nothing has used up the edge of any later connection.
        if (number != -EAGAIN || load_relaxed(&listener->errand_state) != GORO_ERRAND_NONE)
            return number;
    }
    if (!listener->listens && !(listener->listens = goro_socket_option(listener->number, SO_ACCEPTCONN)))
        return accept_now(listener, peer); // For the kernel's refusal.
    if (goro_ready_now(listener->number, POLLIN) == 0)
        return -EAGAIN;
    if (goro_status_flags(listener->number) & O_NONBLOCK)
        return accept_now(listener, peer);
    int error = start_errand(listener);
    if (error)
        return error;
    await_errand(listener);
    return collect_errand(listener, peer);
}

static int accept_connection(go_fd **out, struct goro_fd *listener, struct goro_channel *done) {
    *out = NULL;
    struct goro_operation operation;
    ssize_t number = goro_operation_begin(&operation, listener, GORO_READABLE, done);
    if (number)
        return number < 0 ? (int)number : -EINVAL;
    go_addr peer;
    do
        number = goro_operation_perform(&operation, attempt_accept, &peer);
    while (concerns_connection(listener, number));
    if (goro_is_shortage(number)) {
        goro_operation_pause(&operation, SHORTAGE_PAUSE);
        number = goro_operation_perform(&operation, attempt_accept, &peer);
    }
    struct goro_fd_traits traits = listener->traits;
    bool exposed = load_relaxed(&listener->exposed);
    goro_operation_end(&operation);
    if (number < 0)
        return (int)number;

    if (traits.kind == GORO_FD_TCP && !traits.tuned)
        goro_socket_tune((int)number);
    struct goro_fd *connection;
    int error = goro_socket_wrap(&connection, (int)number, traits.kind);
    if (error)
        return error;
    goro_socket_set_peer(connection, &peer);
    store_relaxed(&connection->exposed, exposed); // It inherits the listener's options.
    return goro_fd_give(out, connection, 0);
}

int go_accept_ctx(go_fd **out, go_fd *listener, go_ctx *ctx) {
    return accept_connection(out, goro_fd_of(listener), goro_context_done(ctx));
}

int go_accept(go_fd **out, go_fd *listener) {
    return accept_connection(out, goro_fd_of(listener), NULL);
}
