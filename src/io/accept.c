// accept(2) cannot be told not to wait, and any holder of a listener may clear its O_NONBLOCK. Without the
// flag it is called only when a connection is pending. Another holder may still take that connection first;
// so an acceptor makes the call, and a result that comes too late is kept for the next accept. A close ends
// the acceptor; see fd.c.
#include "core/now.h"
#include "io/errors.h"
#include "io/operation.h"
#include "io/socket.h"
#include "io/system.h"
#include "os/descriptor.h"
#include "sched/enter.h"

#include <goro/goroutine.h>

#define SHORTAGE_PAUSE (10 * GO_MS)
#define ACCEPTOR_PATIENCE (10 * GO_MS)

// Linux passes on the failure of a connection that was never accepted.
static bool concerns_connection(const struct goro_fd *listener, ssize_t result) {
    if (result == -EOPNOTSUPP) // From a datagram socket, it means that no accept will ever work.
        return listener->traits.kind == GORO_FD_TCP;
    return result == -ECONNABORTED || result == -EPROTO || result == -ENETDOWN || result == -ENETUNREACH ||
           result == -EHOSTDOWN || result == -EHOSTUNREACH || result == -ENONET || result == -ENOPROTOOPT;
}

static int accept_now(struct goro_fd *listener) {
    go_addr *peer = &listener->accept->peer;
    peer->length = sizeof peer->storage;
    int number = goro_system(accept4(listener->number, (struct sockaddr *)&peer->storage, &peer->length,
                                     SOCK_NONBLOCK | SOCK_CLOEXEC));
    goro_move_above_stdio(&number); // With no number free, a low one is better than losing the connection.
    return number;
}

// Leaves a result for the next accept, unless the listener is closed.
static void keep(struct goro_fd *listener, int number) {
    listener->accept->number = number;
    goro_race_release(&listener->accept_state);
    struct goro_machine *m = goro_enter();
    goro_lock(m, &listener->lock);
    bool closed = goro_fd_closed(listener);
    listener->accept->machine = NULL;
    store_release(&listener->accept_state, closed ? GORO_ACCEPT_IDLE : GORO_ACCEPT_KEPT);
    goro_unlock(m, &listener->lock);
    goro_poll_record_notify(m, listener->record, GORO_READABLE);
    goro_leave(m);
    if (closed && number >= 0)
        goro_close(number);
}

static int collect(struct goro_fd *listener) {
    if (!goro_fd_take_accepted(listener))
        return -EAGAIN;
    goro_race_acquire(&listener->accept_state);
    return listener->accept->number;
}

static void run_acceptor(void *argument) {
    struct goro_fd *listener = argument;
    struct goro_machine *m = goro_enter();
    goro_lock(m, &listener->lock);
    bool closed = goro_fd_closed(listener);
    listener->accept->machine = closed ? NULL : m;
    goro_unlock(m, &listener->lock);
    goro_leave(m);
    keep(listener, closed ? -EBADF : accept_now(listener));
    goro_fd_end_use(listener);
    goro_fd_drop(listener);
}

static int start_acceptor(struct goro_fd *listener) {
    int error = goro_fd_begin_use(listener);
    if (error)
        return error;
    goro_fd_hold(listener);
    store_release(&listener->accept_state, GORO_ACCEPT_RUNNING);
    if ((error = go_spawn(run_acceptor, listener, &(go_options){.name = "acceptor"}))) {
        store_relaxed(&listener->accept_state, GORO_ACCEPT_IDLE);
        goro_fd_end_use(listener);
        goro_fd_drop(listener);
    }
    return error;
}

// A connection was pending, so a deadline must not end the call just because the acceptor is slow to run.
// This waits until it finishes, or the connection has gone and it seems to be blocked.
static void await_acceptor(struct goro_fd *listener) {
    struct goro_wait_target target = {
        .record = listener->record, .number = listener->number, .events = GORO_READABLE};
    for (go_time end = goro_now() + ACCEPTOR_PATIENCE;;) {
        uint32_t edges = goro_poll_record_edges(target.record, target.events);
        go_time now = goro_now();
        if (load_acquire(&listener->accept_state) != GORO_ACCEPT_RUNNING || goro_fd_closed(listener) ||
            (now >= end && goro_ready_now(target.number, POLLIN) <= 0) ||
            goro_await_edge(&target, edges, now + ACCEPTOR_PATIENCE))
            return;
    }
}

static int accept_without_blocking(struct goro_fd *listener) {
    if (goro_socket_flags(listener) & O_NONBLOCK) {
        int number = accept_now(listener);
        // The kernel allocates a descriptor before it looks for a connection.
        return goro_is_shortage(number) && goro_ready_now(listener->number, POLLIN) == 0 ? -EAGAIN : number;
    }
    if (goro_ready_now(listener->number, POLLIN) == 0) // What is no listener gets the kernel's refusal.
        return goro_socket_option(listener->number, SO_ACCEPTCONN) ? -EAGAIN : accept_now(listener);
    int error = start_acceptor(listener);
    if (error)
        return error;
    await_acceptor(listener);
    return collect(listener);
}

static int next_connection(struct goro_fd *listener) {
    if (unlikely(load_acquire(&listener->accept_state) != GORO_ACCEPT_IDLE)) {
        int number = collect(listener);
        // An acceptor that came back with nothing has used up the edge of any later connection.
        if (number != -EAGAIN || load_acquire(&listener->accept_state) != GORO_ACCEPT_IDLE)
            return number;
    }
    return accept_without_blocking(listener);
}

static ssize_t attempt_accept(struct goro_operation *operation, void *argument) {
    struct goro_fd *listener = operation->fd, **connection = argument;
    if (!goro_fd_is_socket(listener))
        return -ENOTSOCK;
    if (unlikely(!listener->accept)) {
        if (!(listener->accept = goro_malloc(sizeof *listener->accept)))
            return -ENOMEM;
        listener->accept->machine = NULL;
    }
    int number = next_connection(listener);
    if (number < 0) // After a close, the number may stand for something else.
        return goro_fd_closed(listener) ? -EBADF : number;
    int error = goro_socket_wrap(connection, number, listener->traits.kind);
    if (error) {
        keep(listener, number);
        return error;
    }
    if (listener->traits.kind == GORO_FD_TCP && listener->traits.tuned)
        goro_socket_inherit(number, listener->number);
    goro_socket_set_peer(*connection, &listener->accept->peer);
    store_relaxed(&(*connection)->exposed, load_relaxed(&listener->exposed)); // It inherits the options.
    return 0;
}

static int accept_connection(go_fd **out, struct goro_fd *listener, struct goro_channel *done) {
    *out = NULL;
    goro_cancellation_point();
    struct goro_operation operation;
    ssize_t error = goro_operation_begin(&operation, listener, GORO_READABLE, done);
    if (error)
        return error < 0 ? (int)error : -EINVAL;
    struct goro_fd *connection = NULL;
    do
        error = goro_operation_perform(&operation, attempt_accept, &connection);
    while (concerns_connection(listener, error));
    if (goro_is_shortage(error)) {
        goro_operation_pause(&operation, SHORTAGE_PAUSE);
        error = goro_operation_perform(&operation, attempt_accept, &connection);
    }
    bool needs_tuning = listener->traits.kind == GORO_FD_TCP && !listener->traits.tuned;
    goro_operation_end(&operation);
    if (connection && needs_tuning)
        goro_socket_tune(connection->number);
    return goro_fd_give(out, connection, (int)error);
}

int go_accept_ctx(go_fd **out, go_fd *listener, go_ctx *ctx) {
    return accept_connection(out, goro_fd_of(listener), goro_context_done(ctx));
}

int go_accept(go_fd **out, go_fd *listener) {
    return accept_connection(out, goro_fd_of(listener), NULL);
}
