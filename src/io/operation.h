// One call on one side of a go_fd: take the side, repeat a system call until it no longer has to wait, and
// pass the side on. Deadlines, contexts, closing and fairness are dealt with here and nowhere else.
//
// A time limit is judged before a call waits or yields. If it expires meanwhile, the call is still owed one
// attempt, unless the kernel has said that it would block and no edge has come since. So a busy P never makes
// a call time out on input that was there. A close, a cancellation or a moved deadline allows no such
// attempt: whoever ended the call may count on it to take nothing that arrives afterwards.
#pragma once

#include "context/context.h"
#include "io/fd.h"

// What a call may come to wait for.
struct goro_wait_target {
    struct goro_poll_record *record;
    int number;
    unsigned events;
    struct goro_channel *done; // The context's, or NULL.
    bool retained;             // It has waited, and so keeps the memory of `done` alive.
};

struct goro_operation {
    struct goro_fd *fd;
    struct goro_wait_target target; // Its events are the direction: GORO_READABLE or GORO_WRITABLE.
    go_time deadline;               // The handle's, when the operation last found itself in time.
    go_time retry_time; // Set by an attempt that would block: when to try again even without an edge.
    bool in_time;       // It has done so since its last attempt.
    bool expired;       // The handle's deadline has passed.
    bool must_wait;     // Its last attempt would have blocked.
    bool drained;       // Set by an attempt that took all there was, so that the next need not ask.
};

// For the race detector. As in Go, one object stands for all descriptors, since what is written to one may be
// read from any other.
extern GORO_HIDDEN const char goro_written_bytes;

// A system call on `operation->fd->number`, outside the runtime. -EAGAIN asks to wait for an edge.
typedef ssize_t goro_attempt(struct goro_operation *operation, void *argument);

// Waits until it has the side. 0, after which the caller must end the operation; a negative error, which may
// be the one that the last call kept; or GORO_KEPT_END.
int goro_operation_begin(struct goro_operation *operation, struct goro_fd *fd, unsigned direction,
                         struct goro_channel *done);
void goro_operation_end(struct goro_operation *operation);

// What an operation that moves no bytes gives: 0, or the error that a real one would meet before its first
// attempt. It does not wait for the side.
int goro_operation_check(struct goro_fd *fd, unsigned direction, struct goro_channel *done);

// Why the operation must stop now, or 0.
int goro_operation_interruption(struct goro_operation *operation);

// The operation carries on the work of one that was in time, and so is owed an attempt however late it is.
void goro_operation_carry_on(struct goro_operation *operation);

// Bracket an attempt. The first waits until one is worth making: 0, or what ended the wait.
int goro_attempt_begin(struct goro_operation *operation);
void goro_attempt_end(struct goro_operation *operation, ssize_t result);

// The first result of `attempt` other than -EAGAIN, or what ended the wait. It is inline because, after a
// system call, the CPU mispredicts the return from each function that was under way.
GORO_INLINE ssize_t goro_operation_perform(struct goro_operation *operation, goro_attempt *attempt,
                                           void *argument) {
    ssize_t result;
    do {
        if (unlikely(result = goro_attempt_begin(operation)))
            return result;
        result = attempt(operation, argument);
        goro_attempt_end(operation, result);
    } while (result == -EAGAIN);
    return result;
}

// Begin, perform and end.
GORO_INLINE ssize_t goro_operate(struct goro_fd *fd, unsigned direction, struct goro_channel *done,
                                 goro_attempt *attempt, void *argument) {
    struct goro_operation operation;
    int error = goro_operation_begin(&operation, fd, direction, done);
    if (unlikely(error))
        return error == GORO_KEPT_END ? 0 : error;
    ssize_t result = goro_operation_perform(&operation, attempt, argument);
    goro_operation_end(&operation);
    return result;
}

// Sleeps before another attempt, when what is lacking will bring no edge: a free descriptor number, for one.
// The deadline, the context and a close cut it short.
void goro_operation_pause(struct goro_operation *operation, go_duration duration);

// Keeps `cause`, a negative error or 0 for the end of the stream, for the next call.
void goro_operation_keep(struct goro_operation *operation, int cause);

// What a read of 0 bytes from a connection means: 0 for a clean end, or the error that broke it.
int goro_end_of_stream(struct goro_fd *fd);

// Parks until the count of edges moves on from `edges`, or the context or `deadline` ends the wait, or for no
// reason: 0. -EBADF if the go_fd of that number was closed, or why the descriptor cannot be registered.
int goro_await_edge(struct goro_wait_target *target, uint32_t edges, go_time deadline);

// After the last wait.
void goro_wait_target_end(struct goro_wait_target *target);
