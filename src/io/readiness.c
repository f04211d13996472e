// Waiting for a descriptor without reading or writing it. The poller's edges only prompt a look: poll(2) says
// whether it is ready, which makes these waits level-triggered.
#include "io/operation.h"
#include "io/system.h"
#include "memory/pool.h"
#include "runtime/runtime.h"

#include <goro/panic.h>

int go_poll(go_ctx *ctx, int raw_fd, int events) {
    if (events == 0 || (events & ~(POLLIN | POLLOUT)))
        return -EINVAL;
    struct goro_wish wish = {.number = raw_fd,
                             .events = (events & POLLIN ? GORO_READABLE : 0) |
                                       (events & POLLOUT ? GORO_WRITABLE : 0),
                             .done = goro_context_done(ctx)};
    int result = raw_fd < 0 ? -EBADF : 0;
    for (uint32_t edges = 0, closes = 0; result == 0;) {
        if (wish.watch)
            edges = goro_watch_edges(wish.watch, wish.events);
        if (!(result = goro_done_error(wish.done)))
            result = goro_ready_now(raw_fd, events);
        // After a go_fd_close between two waits, the number may be another descriptor's.
        if (wish.watch && load_acquire(&wish.watch->closes) != closes)
            result = -EBADF;
        if (result)
            break;
        if (wish.watch)
            result = goro_await_edge(&wish, edges, 0);
        else if ((wish.watch = goro_watch_of(raw_fd))) // Not before the number is known to be open.
            closes = load_acquire(&wish.watch->closes);
        else
            result = -ENOMEM;
    }
    goro_wish_end(&wish);
    if (result > 0) // A descriptor that is always ready must not keep the P.
        goro_leave(goro_enter_blocking());
    return result;
}

// One arming of a select case. The channel comes first, so that its last release frees the rest.
struct armed {
    struct goro_channel channel;
    struct goro_listener listener;
};

// An edge is only a hint, which the select confirms by arming again; -EPIPE tells it that there is no doubt.
static void ring(struct goro_machine *m, struct goro_listener *listener) {
    goro_channel_close(m, &container_of(listener, struct armed, listener)->channel, -EAGAIN);
}

static bool is_ready(go_fd *fd, unsigned direction) {
    if (load_relaxed(&goro_fd_side(fd, direction)->kept) || (fd->traits.refused & direction) ||
        goro_fd_begin_use(fd))
        return true;
    bool ready = goro_ready_now(fd->number, direction == GORO_READABLE ? POLLIN : POLLOUT);
    goro_fd_end_use(fd);
    return ready;
}

// Whether it now listens; if not, the descriptor is ready, or cannot be watched, which the next call reports.
static bool listen_unless_ready(go_fd *fd, struct goro_listener *listener) {
    for (;;) {
        uint32_t edges = goro_watch_edges(fd->watch, listener->events);
        bool ready = is_ready(fd, listener->events);
        int error = 0;
        struct goro_machine *m = goro_enter_started();
        if (!ready)
            error = goro_watch_listen(m, fd->watch, fd->number, edges, listener);
        else if (fd->traits.kind == GORO_FD_TCP) // The read that follows must not wait for the poller.
            goro_watch_notify(m, fd->watch, listener->events & GORO_READABLE);
        goro_leave(m);
        if (error != -EAGAIN)
            return !ready && !error;
    }
}

static void *arm(go_fd *fd, unsigned direction) {
    struct goro_machine *m = goro_enter();
    struct armed *armed = goro_allocate(m, sizeof *armed);
    if (armed)
        goro_channel_init(m, &armed->channel, sizeof *armed, 1, 0, NULL);
    goro_leave(m);
    if (!armed)
        go_panic("out of memory for a select on a descriptor");
    armed->listener = (struct goro_listener){.events = direction, .notify = ring};
    goro_fd_hold(fd);
    if (goro_fd_closed(fd) || !listen_unless_ready(fd, &armed->listener)) {
        m = goro_enter();
        goro_channel_close(m, &armed->channel, -EPIPE);
        goro_leave(m);
    }
    return armed;
}

static void disarm(void *object, void *channel) {
    go_fd *fd = object;
    struct armed *armed = channel;
    struct goro_machine *m = goro_enter();
    if (armed->listener.poller)
        goro_watch_unlisten(m, fd->watch, &armed->listener);
    goro_channel_release(m, &armed->channel);
    goro_leave(m);
    goro_fd_drop(fd);
}

static void *arm_reading(void *fd) {
    return arm(fd, GORO_READABLE);
}

static void *arm_writing(void *fd) {
    return arm(fd, GORO_WRITABLE);
}

static go_case source_case(go_fd *fd, void *(*arm_side)(void *)) {
    return fd ? (go_case){.kind = GO_CASE_SOURCE, .object = fd, .as.source = {arm_side, disarm}}
              : (go_case){0};
}

go_case go_on_readable(go_fd *fd) {
    return source_case(fd, arm_reading);
}

go_case go_on_writable(go_fd *fd) {
    return source_case(fd, arm_writing);
}
