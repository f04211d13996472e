#include "io/transfer.h"

#include "io/backlog.h"
#include "io/operation.h"
#include "io/socket.h"
#include "io/system.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

// Below the size at which the kernel cuts a transfer short of its own accord.
enum { LARGEST_TRANSFER = 1 << 30 };

// An attempt's request to be repeated after a while. No errno has this value.
enum { EWOULDPAUSE = 4096 };

enum { SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL };

struct input {
    char *buffer;
    size_t size;
    go_addr *from;
};

struct output {
    int number;
    const char *buffer;
    size_t size;
    const go_addr *to;
};

static size_t at_most(size_t size, size_t limit) {
    return size < limit ? size : limit;
}

// Other processes may use a blocking descriptor's flags, so O_NONBLOCK cannot be set. Instead poll(2) is
// asked before each call.
static bool would_block(go_fd *fd, int events) {
    return fd->traits.blocking && fd->traits.kind != GORO_FD_FILE && goro_ready_now(fd->number, events) == 0;
}

static GORO_NOINLINE ssize_t receive_message(int number, struct input *input) {
    go_addr *from = input->from;
    socklen_t length = sizeof from->storage;
    ssize_t size =
        goro_system(recvfrom(number, input->buffer, input->size, MSG_DONTWAIT | MSG_TRUNC,
                             from ? (struct sockaddr *)&from->storage : NULL, from ? &length : NULL));
    if (from && size >= 0)
        from->length = length;
    return size > 0 && (size_t)size > input->size ? -EMSGSIZE : size;
}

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
    go_fd *fd = operation->fd;
    int left = -1;
    ssize_t count = fd->filled && fd->counts_input
                        ? receive_and_count(fd->number, buffer, size, &left)
                        : goro_system(recv(fd->number, buffer, size, MSG_DONTWAIT));
    if (count > 0) {
        fd->filled = (size_t)count == size;
        // Later data brings an edge, so the next read may wait for one. After a hang-up, an error or urgent
        // data, more may be there to read with no edge to come.
        operation->drained = (!fd->filled || left == 0) && !load_relaxed(&fd->record->irregular);
    } else if (count == -EAGAIN && fd->filled && !fd->counts_input && fd->traits.tuned) {
        goro_socket_set(fd->number, IPPROTO_TCP, TCP_INQ, 1);
        fd->counts_input = true;
    }
    return count;
}

static inline ssize_t attempt_read(struct goro_operation *operation, void *argument) {
    struct input *input = argument;
    go_fd *fd = operation->fd;
    if (fd->traits.kind == GORO_FD_MESSAGES)
        return receive_message(fd->number, input);
    size_t size = at_most(input->size, LARGEST_TRANSFER);
    if (unlikely(size == 0))
        return 0;
    if (!goro_fd_is_socket(fd))
        return would_block(fd, POLLIN) ? -EAGAIN : goro_system(read(fd->number, input->buffer, size));

    ssize_t count = fd->traits.kind == GORO_FD_TCP
                        ? receive_tcp(operation, input->buffer, size)
                        : goro_system(recv(fd->number, input->buffer, size, MSG_DONTWAIT));
    return count == 0 ? goro_end_of_stream(fd) : count;
}

GORO_INLINE ssize_t read_some(go_fd *fd, struct goro_channel *done, void *buffer, size_t size) {
    if (unlikely(size == 0) && fd && fd->traits.kind == GORO_FD_TCP)
        return goro_read_rest(fd, done, buffer, 0, 0); // Reading nothing must not wait for data.
    return goro_operate(fd, GORO_READABLE, done, attempt_read, &(struct input){buffer, size, NULL});
}

ssize_t goro_read(go_fd *fd, struct goro_channel *done, void *buffer, size_t size, bool carries_on) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, fd, GORO_READABLE, done);
    if (unlikely(count))
        return count == GORO_KEPT_END ? 0 : count;
    if (carries_on)
        goro_operation_carry_on(&operation);
    count = goro_operation_perform(&operation, attempt_read, &(struct input){buffer, size, NULL});
    goro_operation_end(&operation);
    return count;
}

ssize_t go_read_ctx(go_fd *fd, go_ctx *ctx, void *buffer, size_t size) {
    return read_some(fd, goro_context_done(ctx), buffer, size);
}

ssize_t go_read(go_fd *fd, void *buffer, size_t size) {
    return read_some(fd, NULL, buffer, size);
}

ssize_t go_read_from(go_fd *fd, void *buffer, size_t size, go_addr *from) {
    if (from)
        from->length = 0;
    if (fd && fd->traits.kind != GORO_FD_MESSAGES)
        return go_read(fd, buffer, size);
    return goro_operate(fd, GORO_READABLE, NULL, attempt_read, &(struct input){buffer, size, from});
}

// Ends an operation that has moved `moved` of `size` bytes, and whose last attempt gave `last`.
static ssize_t conclude(struct goro_operation *operation, size_t moved, size_t size, ssize_t last) {
    if (moved > 0 && moved < size)
        goro_operation_keep(operation, (int)last);
    goro_operation_end(operation);
    return moved > 0 ? (ssize_t)moved : last;
}

ssize_t goro_read_rest(go_fd *fd, struct goro_channel *done, void *buffer, size_t size, size_t moved) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, fd, GORO_READABLE, done);
    if (unlikely(count)) {
        if (moved == 0)
            return count == GORO_KEPT_END ? 0 : count;
        goro_operation_keep(&operation, (int)count);
        return (ssize_t)moved;
    }
    while (moved < size) {
        count = goro_operation_perform(&operation, attempt_read,
                                       &(struct input){(char *)buffer + moved, size - moved, NULL});
        if (count <= 0)
            break;
        moved += (size_t)count;
    }
    return conclude(&operation, moved, size, size ? count : goro_operation_interruption(&operation));
}

ssize_t go_read_full_ctx(go_fd *fd, go_ctx *ctx, void *buffer, size_t size) {
    return goro_read_rest(fd, goro_context_done(ctx), buffer, size, 0);
}

ssize_t go_read_full(go_fd *fd, void *buffer, size_t size) {
    return goro_read_rest(fd, NULL, buffer, size, 0);
}

static ssize_t write_plainly(void *argument) {
    struct output *output = argument;
    return write(output->number, output->buffer, output->size);
}

static GORO_NOINLINE ssize_t send_to(int number, const struct output *output) {
    go_addr to = goro_socket_destination(number, output->to);
    ssize_t count =
        goro_system(sendto(number, output->buffer, output->size, SEND_FLAGS, goro_sockaddr(&to), to.length));
    // An unconnected Unix socket gets no edge when its receiver has room again, so it must retry.
    return count == -EAGAIN && goro_address_family(&to) == AF_UNIX ? -EWOULDPAUSE : count;
}

static ssize_t attempt_write(struct goro_operation *operation, void *argument) {
    struct output output = *(struct output *)argument;
    go_fd *fd = operation->fd;
    if (likely(goro_fd_is_socket(fd)))
        return output.to ? send_to(fd->number, argument)
                         : goro_system(send(fd->number, output.buffer, output.size, SEND_FLAGS));
    if (would_block(fd, POLLOUT))
        return -EAGAIN;
    if (fd->traits.blocking && fd->traits.kind == GORO_FD_PIPE) // POLLOUT promises no more room than this.
        output.size = at_most(output.size, PIPE_BUF);
    output.number = fd->number;
    return fd->traits.kind == GORO_FD_PIPE ? goro_without_sigpipe(write_plainly, &output, output.size)
                                           : goro_system(write_plainly(&output));
}

static ssize_t write_all(go_fd *fd, go_ctx *ctx, const char *buffer, size_t size, const go_addr *to) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, fd, GORO_WRITABLE, goro_context_done(ctx));
    if (unlikely(count))
        return count;
    size_t moved = 0;
    for (go_duration paused = 0;;) {
        count = goro_operation_perform(
            &operation, attempt_write,
            &(struct output){.buffer = moved ? buffer + moved : buffer, .size = size - moved, .to = to});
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
    return write_all(fd, ctx, buffer, size, NULL);
}

ssize_t go_write(go_fd *fd, const void *buffer, size_t size) {
    return write_all(fd, NULL, buffer, size, NULL);
}

ssize_t go_write_to(go_fd *fd, const void *buffer, size_t size, const go_addr *to) {
    return write_all(fd, NULL, buffer, size, to);
}

static int shut_down(go_fd *fd, int half) {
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
    return shut_down(fd, SHUT_WR);
}

int go_close_read(go_fd *fd) {
    return shut_down(fd, SHUT_RD);
}
