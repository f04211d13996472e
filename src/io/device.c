// O_NONBLOCK is shared with every duplicate of a descriptor, in any process. So it is never changed here, and
// is trusted only just after it has been read. A call is told not to wait, with RWF_NOWAIT. The kernel
// refuses that for named pipes and terminals; there a call that lacks the flag follows poll(2), and asks for
// no more than it promises.
#include "io/device.h"

#include "io/system.h"
#include "io/terminal.h"

#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { NO_WAIT = 8 }; // RWF_NOWAIT, which older C libraries lack, as they do preadv2.

struct piece {
    int number;
    struct iovec bytes;
};

static ssize_t transfer_without_waiting(long call, struct piece *piece) {
    return syscall(call, piece->number, &piece->bytes, 1L, -1L, 0L, NO_WAIT);
}

// Notes whether `result` is the kernel's refusal of RWF_NOWAIT.
static bool refuses_no_wait(struct goro_side *side, ssize_t result) {
    side->must_poll = result == -EOPNOTSUPP || result == -ENOSYS;
    return side->must_poll;
}

// One that was adopted without the flag is taken to lack it still, which is safe and saves asking.
static bool is_non_blocking(struct goro_fd *fd) {
    return !fd->traits.blocking && (goro_status_flags(fd->number) & O_NONBLOCK);
}

static ssize_t read_device(struct goro_fd *fd, struct goro_input *input) {
    struct piece piece = {fd->number, {input->buffer, input->size}};
    if (fd->traits.kind != GORO_FD_FILE) {
        if (!fd->reading.must_poll) {
            ssize_t count = goro_system(transfer_without_waiting(SYS_preadv2, &piece));
            if (!refuses_no_wait(&fd->reading, count))
                return count;
        }
        // vmsplice can be told not to wait. It reads from a pipe only if that is not also open for writing.
        if (fd->traits.kind == GORO_FD_PIPE && fd->traits.refused == GORO_WRITABLE) {
            ssize_t count = goro_system(vmsplice(fd->number, &piece.bytes, 1, SPLICE_F_NONBLOCK));
            if (count != -ENOSYS)
                return count;
        }
        if (!(fd->traits.kind == GORO_FD_PIPE && is_non_blocking(fd)) && !goro_ready_now(fd->number, POLLIN))
            return -EAGAIN;
    }
    return goro_system(read(fd->number, input->buffer, input->size));
}

ssize_t goro_device_read(struct goro_operation *operation, struct goro_input *input) {
    struct goro_fd *fd = operation->fd;
    if (fd->traits.kind == GORO_FD_TERMINAL)
        return goro_terminal_read(operation, input);
    ssize_t count = read_device(fd, input);
    if (count != 0 || fd->traits.kind != GORO_FD_PIPE || !fd->traits.blocking)
        return count;
    // A named pipe also gives 0 before its first writer, who may have come since. A blocking one waits.
    int events = goro_ready_now(fd->number, POLLIN);
    if (events < 0)
        return events;
    return events == POLLHUP ? 0 : -EAGAIN;
}

static ssize_t write_without_waiting(void *argument) {
    return transfer_without_waiting(SYS_pwritev2, argument);
}

static ssize_t write_plainly(void *argument) {
    struct piece *piece = argument;
    return write(piece->number, piece->bytes.iov_base, piece->bytes.iov_len);
}

static ssize_t write_with(ssize_t (*call)(void *), struct goro_fd *fd, const char *bytes, size_t size) {
    struct piece piece = {fd->number, {(char *)bytes, size}};
    return fd->traits.kind == GORO_FD_PIPE ? goro_without_sigpipe(call, &piece, size)
                                           : goro_system(call(&piece));
}

static size_t pipe_room(int number, size_t size) {
    if (size <= PIPE_BUF || goro_unread_bytes(number) > 0)
        return goro_at_most(size, PIPE_BUF);
    return goro_at_most(size, (size_t)goro_max(goro_system(fcntl(number, F_GETPIPE_SZ)), PIPE_BUF));
}

// How many of `bytes` can be written now without blocking.
static size_t room_for(struct goro_fd *fd, const char *bytes, size_t size) {
    if (fd->traits.always_writable || is_non_blocking(fd))
        return size;
    bool ready = goro_ready_now(fd->number, POLLOUT);
    // A write may be one record, and some drivers never report POLLOUT.
    if (fd->traits.kind == GORO_FD_DEVICE)
        return ready || (goro_status_flags(fd->number) & O_NONBLOCK) ? size : 0;
    if (!ready)
        return 0;
    return fd->traits.kind == GORO_FD_PIPE ? pipe_room(fd->number, size)
                                           : goro_terminal_room(fd, bytes, size);
}

ssize_t goro_device_write(struct goro_fd *fd, const char *bytes, size_t size) {
    if (size == 0)
        return 0;
    if (!fd->traits.always_writable && !fd->writing.must_poll) {
        ssize_t count = write_with(write_without_waiting, fd, bytes, size);
        if (!refuses_no_wait(&fd->writing, count))
            return count;
    }
    size = room_for(fd, bytes, size);
    return size == 0 ? -EAGAIN : write_with(write_plainly, fd, bytes, size);
}
