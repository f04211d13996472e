// go_copy starts with a buffer, which is all that small or idle traffic needs. A read that fills the buffer
// suggests a bulk transfer, and from then until the source goes idle bytes go from descriptor to pipe to
// socket without entering the process. The pipe is never kept while the source is idle: the kernel rations
// each user's large pipes.
#include "io/operation.h"
#include "io/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10, PIPE_SIZE = 1 << 20 };

#define IDLE_TIME (5 * GO_MS)

struct relay {
    int ends[2];
    int destination;
    bool dry;    // The source had nothing to give, as yet.
    size_t held; // Bytes in the pipe.
};

// Splices from the source into the pipe. Where that moves nothing it gives 0, and ordinary reads take over:
// only they can wait, tell a clean end from a reset, and get past urgent data.
static ssize_t attempt_fill(struct goro_operation *operation, void *argument) {
    struct relay *relay = argument;
    go_fd *from = operation->fd;
    ssize_t count =
        goro_system(splice(from->number, NULL, relay->ends[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK));
    relay->dry = count == -EAGAIN && !load_relaxed(&from->record->irregular);
    return count == -EINVAL || count == -EAGAIN ? 0 : count;
}

static ssize_t splice_out(void *argument) {
    struct relay *relay = argument;
    return splice(relay->ends[0], NULL, relay->destination, NULL, relay->held, SPLICE_F_NONBLOCK);
}

static ssize_t attempt_drain(struct goro_operation *operation, void *argument) {
    struct relay *relay = argument;
    relay->destination = operation->fd->number;
    return goro_without_sigpipe(splice_out, relay, relay->held);
}

static int drain(go_fd *to, struct relay *relay, int64_t *copied) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, to, GORO_WRITABLE, NULL);
    if (count)
        return (int)count;
    while (relay->held > 0 && (count = goro_operation_perform(&operation, attempt_drain, relay)) > 0) {
        relay->held -= (size_t)count;
        *copied += count;
    }
    goro_operation_end(&operation);
    if (count == 0)
        return -EIO;
    return count < 0 ? (int)count : 0;
}

// After true, the next attempt on `from` does not wait.
static bool has_more_soon(go_fd *from) {
    return go_select(go_on_readable(from), go_on_timeout(IDLE_TIME)) == 0;
}

// An error, or 0 for ordinary reads to carry on.
static int copy_through_pipe(go_fd *to, go_fd *from, int64_t *copied) {
    struct relay relay;
    if (goro_system(pipe2(relay.ends, O_CLOEXEC | O_NONBLOCK)) < 0)
        return 0;
    goro_system(fcntl(relay.ends[0], F_SETPIPE_SZ, PIPE_SIZE));
    ssize_t result;
    for (bool flowing = true; flowing;) {
        relay.dry = false;
        result = goro_operate(from, GORO_READABLE, NULL, attempt_fill, &relay);
        if (result > 0) {
            relay.held = (size_t)result;
            flowing = (result = drain(to, &relay, copied)) == 0;
        } else {
            flowing = relay.dry && has_more_soon(from);
        }
    }
    goro_close(relay.ends[0]);
    goro_close(relay.ends[1]);
    return (int)result;
}

static bool can_splice(go_fd *to, go_fd *from) {
    bool source =
        from->traits.kind == GORO_FD_FILE || (goro_fd_is_connection(from) && !from->traits.blocking);
    return source && goro_fd_is_connection(to) && !to->traits.blocking;
}

static int copy(go_fd *to, go_fd *from, char *buffer, int64_t *copied) {
    for (;;) {
        ssize_t size = go_read(from, buffer, BUFFER_SIZE);
        if (size <= 0)
            return (int)size;
        for (ssize_t done = 0, count; done < size; done += count, *copied += count)
            if ((count = go_write(to, buffer + done, (size_t)(size - done))) < 0)
                return (int)count;
        if (size == BUFFER_SIZE && can_splice(to, from) && has_more_soon(from)) {
            int error = copy_through_pipe(to, from, copied);
            if (error)
                return error;
        }
    }
}

int go_copy(go_fd *to, go_fd *from, int64_t *copied) {
    int64_t total = 0;
    int error = -EINVAL;
    if (to && from) {
        goro_fd_hold(to);
        goro_fd_hold(from);
        char *buffer = goro_malloc(BUFFER_SIZE);
        error = buffer ? copy(to, from, buffer, &total) : -ENOMEM;
        free(buffer);
        goro_fd_drop(to);
        goro_fd_drop(from);
    }
    if (copied)
        *copied = total;
    return error;
}
