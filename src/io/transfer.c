#include "io/transfer.h"

#include "io/backlog.h"
#include "io/device.h"
#include "io/message.h"
#include "io/socket.h"
#include "io/system.h"

#include <netinet/tcp.h>
#include <string.h>

#ifndef TCP_INQ // Linux has had it since 4.18, and glibc's headers since 2.29.
#define TCP_INQ 36
#define TCP_CM_INQ TCP_INQ
#endif

// Below the size at which the kernel cuts a transfer short of its own accord, and above that of any message.
enum { LARGEST_TRANSFER = 1 << 30 };

// An attempt's request to be repeated after a while. No errno has this value.
enum { EWOULDPAUSE = 4096 };

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

struct output {
    const char *buffer;
    size_t size;
    const go_addr *to;
};

// A read that also learns how many bytes it has left behind. `*left` stays as it is if the kernel does not
// say.
GORO_INLINE ssize_t receive_and_count(int number, void *buffer, size_t size, int *left) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof *left)];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count = goro_system(recvmsg(number, &message, MSG_DONTWAIT));
    if (count > 0 && message.msg_controllen > 0 && control.header.cmsg_level == IPPROTO_TCP &&
        control.header.cmsg_type == TCP_CM_INQ)
        memcpy(left, control.bytes + CMSG_LEN(0), sizeof *left);
    return count;
}

// Spares the next read a system call that is sure to fail. A short read shows that nothing is left. One that
// fills its buffer, as go_read_full's do, does not; once that has cost a failure, such reads ask the kernel.
GORO_INLINE ssize_t receive_tcp(struct goro_operation *operation, void *buffer, size_t size) {
    struct goro_fd *fd = operation->fd;
    if (unlikely(load_relaxed(&fd->exposed))) {
        store_relaxed(&fd->exposed, false);
        fd->has_low_water = goro_socket_option(fd->number, SO_RCVLOWAT) > 1;
    }
    int left = -1;
    ssize_t count = fd->filled && fd->counts_input
                        ? receive_and_count(fd->number, buffer, size, &left)
                        : goro_system(recv(fd->number, buffer, size, MSG_DONTWAIT));
    if (count > 0) {
        fd->filled = (size_t)count == size;
        // Later data brings an edge, so the next read may wait for one. After a hang-up, an error or urgent
        // data, more may be there to read with no edge to come.
        operation->drained =
            (!fd->filled || left == 0) && !fd->has_low_water && !load_relaxed(&fd->record->irregular);
    } else if (count == -EAGAIN && fd->filled && !fd->counts_input && fd->traits.tuned) {
        goro_socket_set(fd->number, IPPROTO_TCP, TCP_INQ, 1);
        fd->counts_input = true;
    }
    return count;
}

static inline ssize_t attempt_read(struct goro_operation *operation, void *argument) {
    struct goro_input *input = argument;
    struct goro_fd *fd = operation->fd;
    input->size = goro_at_most(input->size, LARGEST_TRANSFER);
    if (fd->traits.kind == GORO_FD_MESSAGES)
        return goro_message_receive(operation, input);
    if (!goro_fd_is_socket(fd))
        return goro_device_read(operation, input);

    ssize_t count = fd->traits.kind == GORO_FD_TCP
                        ? receive_tcp(operation, input->buffer, input->size)
                        : goro_system(recv(fd->number, input->buffer, input->size, MSG_DONTWAIT));
    return count == 0 ? goro_end_of_stream(fd) : count;
}

ssize_t goro_read(struct goro_fd *fd, struct goro_channel *done, struct goro_input *input) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, fd, GORO_READABLE, done);
    if (unlikely(count))
        return count == GORO_KEPT_END ? 0 : count;
    if (input->carries_on)
        goro_operation_carry_on(&operation);
    count = goro_operation_perform(&operation, attempt_read, input);
    goro_operation_end(&operation);
    return count;
}

GORO_INLINE ssize_t read_some(struct goro_fd *fd, struct goro_channel *done, void *buffer, size_t size) {
    int error = size == 0 ? goro_operation_check(fd, GORO_READABLE, done) : goro_check_buffer(buffer, size);
    if (unlikely(error || size == 0))
        return error;
    return goro_read(fd, done, &(struct goro_input){.buffer = buffer, .size = size});
}

ssize_t go_read_ctx(go_fd *fd, go_ctx *ctx, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_some(goro_fd_of(fd), goro_context_done(ctx), buffer, size);
}

ssize_t go_read(go_fd *fd, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_some(goro_fd_of(fd), NULL, buffer, size);
}

ssize_t go_read_from(go_fd *handle, void *buffer, size_t size, go_addr *from) {
    goro_cancellation_point();
    struct goro_fd *fd = goro_fd_of(handle);
    if (from)
        from->length = 0;
    if (fd && fd->traits.kind != GORO_FD_MESSAGES)
        return read_some(fd, NULL, buffer, size);
    int error = goro_check_buffer(buffer, size);
    return error ? error
                 : goro_read(fd, NULL, &(struct goro_input){.buffer = buffer, .size = size, .from = from});
}

// Ends an operation that has moved `moved` of `size` bytes, and whose last attempt gave `last`.
static ssize_t conclude(struct goro_operation *operation, size_t moved, size_t size, ssize_t last) {
    if (moved > 0 && moved < size)
        goro_operation_keep(operation, (int)last);
    goro_operation_end(operation);
    return moved > 0 ? (ssize_t)moved : last;
}

ssize_t goro_read_rest(struct goro_fd *fd, struct goro_channel *done, void *buffer, size_t size,
                       size_t moved) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, fd, GORO_READABLE, done);
    if (unlikely(count)) {
        if (moved == 0)
            return count == GORO_KEPT_END ? 0 : count;
        goro_operation_keep(&operation, (int)count);
        return (ssize_t)moved;
    }
    while (moved < size) {
        struct goro_input input = {.buffer = (char *)buffer + moved, .size = size - moved};
        count = goro_operation_perform(&operation, attempt_read, &input);
        if (count <= 0 && !input.empty)
            break;
        moved += (size_t)count;
    }
    return conclude(&operation, moved, size, count);
}

static ssize_t read_full(struct goro_fd *fd, struct goro_channel *done, void *buffer, size_t size) {
    if (unlikely(size == 0 || goro_check_buffer(buffer, size)))
        return read_some(fd, done, buffer, size);
    return goro_read_rest(fd, done, buffer, size, 0);
}

ssize_t go_read_full_ctx(go_fd *fd, go_ctx *ctx, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_full(goro_fd_of(fd), goro_context_done(ctx), buffer, size);
}

ssize_t go_read_full(go_fd *fd, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_full(goro_fd_of(fd), NULL, buffer, size);
}

static GORO_NOINLINE ssize_t send_to(int number, const struct output *output) {
    go_addr to = goro_socket_destination(number, output->to);
    ssize_t count =
        goro_system(sendto(number, output->buffer, output->size, SEND_FLAGS, goro_sockaddr(&to), to.length));
    // An unconnected Unix socket gets no edge when its receiver has room again, so it must retry.
    return count == -EAGAIN && goro_address_family(&to) == AF_UNIX ? -EWOULDPAUSE : count;
}

static ssize_t attempt_write(struct goro_operation *operation, void *argument) {
    const struct output *output = argument;
    struct goro_fd *fd = operation->fd;
    if (unlikely(!goro_fd_is_socket(fd)))
        return goro_device_write(fd, output->buffer, output->size);
    return output->to ? send_to(fd->number, output)
                      : goro_system(send(fd->number, output->buffer, output->size, SEND_FLAGS));
}

ssize_t goro_write(struct goro_fd *fd, struct goro_channel *done, const char *buffer, size_t size,
                   const go_addr *to) {
    struct goro_operation operation;
    ssize_t count = goro_check_buffer(buffer, size);
    if (unlikely(count || (count = goro_operation_begin(&operation, fd, GORO_WRITABLE, done))))
        return count;
    size_t moved = 0;
    for (go_duration paused = 0;;) {
        count = goro_operation_perform(&operation, attempt_write,
                                       &(struct output){.buffer = moved ? buffer + moved : buffer,
                                                        .size = goro_at_most(size - moved, LARGEST_TRANSFER),
                                                        .to = to});
        if (unlikely(count == -EWOULDPAUSE)) {
            go_duration pause = goro_backlog_pause(paused);
            goro_operation_pause(&operation, pause);
            paused += pause;
            continue;
        }
        if (unlikely(count == 0 && size > 0))
            count = -EIO;
        if (count < 0 || (moved += (size_t)count) == size)
            return conclude(&operation, moved, size, count);
    }
}

ssize_t go_write_ctx(go_fd *fd, go_ctx *ctx, const void *buffer, size_t size) {
    goro_cancellation_point();
    return goro_write(goro_fd_of(fd), goro_context_done(ctx), buffer, size, NULL);
}

ssize_t go_write(go_fd *fd, const void *buffer, size_t size) {
    goro_cancellation_point();
    return goro_write(goro_fd_of(fd), NULL, buffer, size, NULL);
}

ssize_t go_write_to(go_fd *fd, const void *buffer, size_t size, const go_addr *to) {
    goro_cancellation_point();
    return goro_write(goro_fd_of(fd), NULL, buffer, size, to);
}

static int shut_down(struct goro_fd *fd, int half) {
    int error = goro_fd_begin_use(fd);
    if (error)
        return error;
    goro_fd_hold(fd); // The peer may be in this process, and answer by releasing it.
    goro_race_release(&goro_written_bytes);
    error = goro_system(shutdown(fd->number, half));
    goro_fd_end_use(fd);
    goro_fd_drop(fd);
    return error;
}

int go_close_write(go_fd *fd) {
    return shut_down(goro_fd_of(fd), SHUT_WR);
}

int go_close_read(go_fd *fd) {
    return shut_down(goro_fd_of(fd), SHUT_RD);
}
