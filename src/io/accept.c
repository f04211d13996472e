#include "io/errors.h"
#include "io/operation.h"
#include "io/socket.h"
#include "io/system.h"

#define SHORTAGE_PAUSE (10 * GO_MS)

// Linux passes on the failure of a connection that was never accepted.
static bool concerns_connection(const go_fd *listener, ssize_t result) {
    if (result == -EOPNOTSUPP) // From a datagram socket, it means that no accept will ever work.
        return listener->traits.kind == GORO_FD_TCP;
    return result == -ECONNABORTED || result == -EPROTO || result == -ENETDOWN || result == -ENETUNREACH ||
           result == -EHOSTDOWN || result == -EHOSTUNREACH || result == -ENONET || result == -ENOPROTOOPT;
}

static ssize_t attempt_accept(struct goro_operation *operation, void *argument) {
    go_addr *peer = argument;
    go_fd *listener = operation->fd;
    if (!goro_fd_is_socket(listener))
        return -ENOTSOCK;
    if (listener->traits.calls_block && goro_ready_now(listener->number, POLLIN) == 0)
        return -EAGAIN;
    peer->length = sizeof peer->storage;
    int number = goro_system(accept4(listener->number, (struct sockaddr *)&peer->storage, &peer->length,
                                     SOCK_NONBLOCK | SOCK_CLOEXEC));
    // The kernel allocates a descriptor before it looks for a connection, so it reports a shortage even when
    // none is pending. The call should then go on waiting.
    return goro_is_shortage(number) && goro_ready_now(listener->number, POLLIN) == 0 ? -EAGAIN : number;
}

int go_accept_ctx(go_fd **out, go_fd *listener, go_ctx *ctx) {
    *out = NULL;
    struct goro_operation operation;
    ssize_t number = goro_operation_begin(&operation, listener, GORO_READABLE, goro_context_done(ctx));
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
    int error = goro_socket_wrap(out, (int)number, traits.kind);
    if (error)
        return error;
    goro_socket_set_peer(*out, &peer);
    if (exposed && goro_socket_option((int)number, SO_RCVLOWAT) > 1) // Inherited from the listener.
        store_relaxed(&(*out)->exposed, true);
    return 0;
}

int go_accept(go_fd **out, go_fd *listener) {
    return go_accept_ctx(out, listener, NULL);
}
