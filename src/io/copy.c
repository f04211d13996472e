// go_copy starts with a buffer, which is all that small or idle traffic needs. A read that fills the buffer
// suggests a bulk transfer, and from then until the source goes idle bytes go from descriptor to pipe to
// socket without entering the process. The pipe is never kept while the source is idle: the kernel rations
// each user's large pipes.
//
// A splice cannot be told not to wait for a socket: it goes by O_NONBLOCK, which another holder may clear at
// any time. So each one checks the flag first.
#include "chan/select.h"
#include "io/operation.h"
#include "io/readiness.h"
#include "io/socket.h"
#include "io/system.h"
#include "io/transfer.h"
#include "os/descriptor.h"

#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10, PIPE_SIZE = 1 << 20 };

// How much of a stream goes into one message. A whole buffer would be too much for UDP.
enum { MESSAGE_SIZE = 32 << 10 };

#define IDLE_TIME (5 * GO_MS)

struct copy {
    struct goro_fd *to, *from;
    char *buffer;
    size_t capacity;
    int64_t copied;
};

struct relay {
    int ends[2];
    int destination;
    bool dry;    // The source had nothing to give, as yet.
    size_t held; // Bytes in the pipe.
};

// The kernel refuses to splice to a descriptor with O_APPEND.
static bool flags_allow_splice(struct goro_fd *fd) {
    return fd->traits.kind == GORO_FD_FILE || (goro_socket_flags(fd) & (O_NONBLOCK | O_APPEND)) == O_NONBLOCK;
}

// Splices from the source into the pipe. Where that moves nothing it gives 0, and ordinary reads take over:
// only they can wait, tell a clean end from a reset, and get past urgent data.
static ssize_t attempt_fill(struct goro_operation *operation, void *argument) {
    struct relay *relay = argument;
    struct goro_fd *from = operation->fd;
    if (!flags_allow_splice(from))
        return 0;
    ssize_t count =
        goro_system(splice(from->number, NULL, relay->ends[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK));
    relay->dry = count == -EAGAIN && !load_relaxed(&from->record->irregular);
    return count == -EINVAL || count == -EAGAIN ? 0 : count;
}

static ssize_t splice_out(void *argument) {
    struct relay *relay = argument;
    return splice(relay->ends[0], NULL, relay->destination, NULL, relay->held, SPLICE_F_NONBLOCK);
}

// -EINVAL if the socket cannot be spliced to.
static ssize_t attempt_drain(struct goro_operation *operation, void *argument) {
    struct relay *relay = argument;
    relay->destination = operation->fd->number;
    if (!flags_allow_splice(operation->fd))
        return -EINVAL;
    return goro_without_sigpipe(splice_out, relay, relay->held);
}

// Writes the first `size` bytes of the buffer, which is one message even if that is none.
static int write_buffer(struct copy *copy, size_t size) {
    size_t done = 0;
    do {
        ssize_t count = goro_write(copy->to, NULL, copy->buffer + done, size - done, NULL);
        if (count < 0)
            return (int)count;
        done += (size_t)count;
        copy->copied += count;
    } while (done < size);
    return 0;
}

static int drain_through_buffer(struct copy *copy, struct relay *relay) {
    int error = 0;
    while (relay->held > 0 && !error) {
        ssize_t size = goro_system(read(relay->ends[0], copy->buffer, copy->capacity));
        if (size < 0)
            return (int)size;
        relay->held -= (size_t)size;
        error = write_buffer(copy, (size_t)size);
    }
    return error;
}

static int drain(struct copy *copy, struct relay *relay) {
    struct goro_operation operation;
    ssize_t count = goro_operation_begin(&operation, copy->to, GORO_WRITABLE, NULL);
    if (count)
        return (int)count;
    while (relay->held > 0 && (count = goro_operation_perform(&operation, attempt_drain, relay)) > 0) {
        relay->held -= (size_t)count;
        copy->copied += count;
    }
    goro_operation_end(&operation);
    if (count == 0)
        return -EIO;
    return count < 0 ? (int)count : 0;
}

// After true, the next attempt on `from` does not wait.
static bool has_more_soon(struct goro_fd *from) {
    go_case cases[] = {goro_fd_case(from, GORO_READABLE), go_on_timeout(IDLE_TIME)};
    return goro_select_with_sources(cases, 2) == 0;
}

// An error, or 0 for ordinary reads to carry on.
static int copy_through_pipe(struct copy *copy) {
    struct relay relay;
    if (goro_system(pipe2(relay.ends, O_CLOEXEC | O_NONBLOCK)) < 0)
        return 0;
    bool flowing = goro_move_above_stdio(&relay.ends[0]) && goro_move_above_stdio(&relay.ends[1]);
    goro_system(fcntl(relay.ends[0], F_SETPIPE_SZ, PIPE_SIZE));
    ssize_t result = 0;
    while (flowing) {
        relay.dry = false;
        result = goro_operate(copy->from, GORO_READABLE, NULL, attempt_fill, &relay);
        if (result > 0) {
            relay.held = (size_t)result;
            flowing = (result = drain(copy, &relay)) == 0;
            if (result == -EINVAL)
                result = drain_through_buffer(copy, &relay);
        } else {
            flowing = relay.dry && has_more_soon(copy->from);
        }
    }
    goro_close(relay.ends[0]);
    goro_close(relay.ends[1]);
    return (int)result;
}

static bool can_splice(struct goro_fd *fd) {
    if (goro_fd_begin_use(fd))
        return false;
    bool allowed = flags_allow_splice(fd);
    goro_fd_end_use(fd);
    return allowed;
}

static bool should_splice(struct goro_fd *to, struct goro_fd *from) {
    return (from->traits.kind == GORO_FD_FILE || goro_fd_is_connection(from)) && goro_fd_is_connection(to) &&
           can_splice(to) && can_splice(from) && has_more_soon(from);
}

static int replace_buffer(struct copy *copy, size_t capacity) {
    free(copy->buffer);
    copy->buffer = goro_malloc(capacity);
    copy->capacity = capacity;
    return copy->buffer ? 0 : -ENOMEM;
}

static int copy_all(struct copy *copy) {
    bool cuts_stream =
        copy->to->traits.kind == GORO_FD_MESSAGES && copy->from->traits.kind != GORO_FD_MESSAGES;
    int error = replace_buffer(copy, cuts_stream ? MESSAGE_SIZE : BUFFER_SIZE);
    for (bool grown = false; !error;) {
        struct goro_input input = {
            .buffer = copy->buffer, .size = copy->capacity, .whole = true, .carries_on = grown};
        ssize_t size = goro_read(copy->from, NULL, &input);
        if (size <= 0 && !input.empty)
            return (int)size;
        grown = (size_t)size > copy->capacity;
        if (grown)
            error = replace_buffer(copy, (size_t)size);
        else if (!(error = write_buffer(copy, (size_t)size)) && size == BUFFER_SIZE &&
                 should_splice(copy->to, copy->from))
            error = copy_through_pipe(copy);
    }
    return error;
}

int go_copy(go_fd *to, go_fd *from, int64_t *copied) {
    struct copy copy = {.to = goro_fd_of(to), .from = goro_fd_of(from)};
    int error = -EINVAL;
    if (to && from) {
        goro_fd_hold(copy.to);
        goro_fd_hold(copy.from);
        error = copy_all(&copy);
        free(copy.buffer);
        goro_fd_drop(copy.to);
        goro_fd_drop(copy.from);
    }
    if (copied)
        *copied = copy.copied;
    return error;
}
