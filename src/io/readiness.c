// Waiting for a descriptor without reading or writing it. The poller's edges only prompt a look: poll(2) says
// whether it is ready, which makes these waits level-triggered.
#include "io/readiness.h"

#include "io/operation.h"
#include "io/system.h"

#include <goro/panic.h>

int go_poll(go_ctx *ctx, int raw_fd, int events) {
    if (events == 0 || (events & ~(POLLIN | POLLOUT)))
        return -EINVAL;
    struct goro_wait_target target = {.number = raw_fd,
                                      .events = (events & POLLIN ? GORO_READABLE : 0) |
                                                (events & POLLOUT ? GORO_WRITABLE : 0),
                                      .done = goro_context_done(ctx)};
    int result = raw_fd < 0 ? -EBADF : goro_done_error(target.done);
    for (uint32_t edges = 0, closes = 0; result == 0;) {
        if (target.record)
            edges = goro_poll_record_edges(target.record, target.events);
        // The call was in time when it began, so an expiry since then yields to what is ready.
        int ended = goro_done_error(target.done);
        result = !ended || ended == -ETIMEDOUT ? goro_ready_now(raw_fd, events) : 0;
        result = result ? result : ended;
        // After a go_fd_close between two waits, the number may be another descriptor's.
        if (target.record && load_acquire(&target.record->closes) != closes)
            result = -EBADF;
        if (result)
            break;
        if (target.record)
            result = goro_await_edge(&target, edges, 0);
        else if ((target.record = goro_poll_record_of(raw_fd))) // Not before the number is known to be open.
            closes = load_acquire(&target.record->closes);
        else
            result = -ENOMEM;
    }
    goro_wait_target_end(&target);
    if (result > 0) // A loop on a descriptor that is always ready must yield when its slice ends.
        goro_leave(goro_enter_blocking());
    return result;
}

// One arming of a select case. The channel comes first, so that its last release frees the rest.
struct armed {
    struct goro_channel channel;
    struct goro_listener listener;
};

// An edge is only a hint, so this closes the channel with -EAGAIN, and the select arms again to check. Only
// `arm`, which has asked poll(2), closes it with -EPIPE.
static void close_as_hint(struct goro_machine *m, struct goro_listener *listener) {
    goro_channel_close(m, &container_of(listener, struct armed, listener)->channel, -EAGAIN);
}

// Whether the next call has its result already, whatever poll(2) would say.
static bool needs_no_wait(struct goro_fd *fd, unsigned direction) {
    if (load_relaxed(&goro_fd_side(fd, direction)->kept) || (fd->traits.refused & direction))
        return true;
    return direction == GORO_READABLE ? load_relaxed(&fd->accept_state) == GORO_ACCEPT_KEPT
                                      : fd->traits.always_writable;
}

static bool is_ready(struct goro_fd *fd, unsigned direction) {
    if (needs_no_wait(fd, direction) || goro_fd_begin_use(fd))
        return true;
    bool ready = goro_ready_now(fd->number, direction == GORO_READABLE ? POLLIN : POLLOUT);
    goro_fd_end_use(fd);
    return ready;
}

// Whether it now listens; if not, the descriptor is ready, or cannot be registered, which the next call
// reports.
static bool listen_unless_ready(struct goro_fd *fd, struct goro_listener *listener) {
    for (;;) {
        uint32_t edges = goro_poll_record_edges(fd->record, listener->events);
        bool ready = is_ready(fd, listener->events);
        int error = 0;
        struct goro_machine *m = goro_enter();
        if (!ready)
            error = goro_poll_record_listen(m, fd->record, fd->number, edges, listener);
        else if (fd->traits.kind == GORO_FD_TCP) // The read that follows must not wait for the poller.
            goro_poll_record_notify(m, fd->record, listener->events & GORO_READABLE);
        goro_leave(m);
        if (error != -EAGAIN)
            return !ready && !error;
    }
}

static void *arm(struct goro_fd *fd, unsigned direction) {
    struct goro_machine *m = goro_enter();
    struct armed *armed = goro_channel_embed(m, sizeof *armed, GORO_CHANNEL_SIGNAL);
    goro_leave(m);
    if (!armed)
        go_panic("out of memory for a select on a descriptor");
    armed->listener = (struct goro_listener){.events = direction, .notify = close_as_hint};
    goro_fd_hold(fd);
    if (goro_fd_closed(fd) || !listen_unless_ready(fd, &armed->listener)) {
        m = goro_enter();
        goro_channel_close(m, &armed->channel, -EPIPE);
        goro_leave(m);
    }
    return armed;
}

static void disarm(void *object, void *channel) {
    struct goro_fd *fd = goro_handle_object(object);
    struct armed *armed = channel;
    struct goro_machine *m = goro_enter();
    if (armed->listener.poller)
        goro_poll_record_unlisten(m, fd->record, &armed->listener);
    goro_channel_drop(m, &armed->channel);
    goro_leave(m);
    goro_fd_drop(fd);
}

// The select checks the handle as it begins. By the time that it arms again, the handle may have ended.
static void *arm_reading(void *handle) {
    return arm(goro_handle_object(handle), GORO_READABLE);
}

static void *arm_writing(void *handle) {
    return arm(goro_handle_object(handle), GORO_WRITABLE);
}

go_case goro_fd_case(struct goro_fd *fd, unsigned direction) {
    if (!fd)
        return (go_case){0};
    return (go_case){.kind = GO_CASE_DESCRIPTOR,
                     .object = goro_handle_of(fd),
                     .as.source = {direction == GORO_READABLE ? arm_reading : arm_writing, disarm}};
}

go_case go_on_readable(go_fd *fd) {
    return goro_fd_case(goro_fd_of(fd), GORO_READABLE);
}

go_case go_on_writable(go_fd *fd) {
    return goro_fd_case(goro_fd_of(fd), GORO_WRITABLE);
}
