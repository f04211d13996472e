#include "io/operation.h"

#include "chan/wait.h"
#include "core/cancellation.h"
#include "core/now.h"
#include "events/poller.h"
#include "sched/run.h"

#include <goro/goroutine.h>

// A goroutine whose peer is always ready never has to park, so it yields after this many system calls. Each
// STREAK_BYTES moved counts as one more, which also keeps a bulk sender from running far ahead of its reader.
enum { STREAK_LIMIT = 32, STREAK_BYTES = 4 << 10 };

const char goro_written_bytes;

static struct goro_side *side_of(struct goro_operation *operation) {
    return goro_fd_side(operation->fd, operation->target.events);
}

int goro_operation_interruption(struct goro_operation *operation) {
    if (unlikely(goro_fd_closed(operation->fd)))
        return -EBADF;
    go_time deadline = load_relaxed(&side_of(operation)->deadline);
    operation->expired = deadline && goro_now() >= deadline;
    int error = operation->expired ? -ETIMEDOUT : goro_done_error(operation->target.done);
    if (likely(!error)) {
        operation->in_time = true;
        operation->deadline = deadline;
    }
    return error;
}

void goro_operation_carry_on(struct goro_operation *operation) {
    operation->in_time = true;
    operation->deadline = load_relaxed(&side_of(operation)->deadline);
}

static bool is_owed_attempt(struct goro_operation *operation) {
    int error = goro_done_error(operation->target.done);
    return operation->in_time && (!error || error == -ETIMEDOUT) &&
           operation->deadline == load_relaxed(&side_of(operation)->deadline);
}

// A context may have its last release while a call waits on it, and the call looks at it again afterwards.
static void retain_done(struct goro_wait_target *target) {
    if (!target->retained)
        goro_done_retain(target->done);
    target->retained = true;
}

void goro_wait_target_end(struct goro_wait_target *target) {
    if (target->retained)
        goro_done_release(target->done);
}

// Releases the handle's lock and leaves the runtime. 0 with the side taken, or an error, or -EAGAIN to try
// again.
static GORO_COLD int await_side(struct goro_machine *m, struct goro_operation *operation) {
    struct goro_side *side = side_of(operation);
    int error = goro_operation_interruption(operation);
    if (error) {
        goro_unlock(m, &operation->fd->lock);
        goro_leave(m);
        return error;
    }
    struct goro_wait wait = {.lock = &operation->fd->lock,
                             .queue = &side->queue,
                             .reason = GORO_WAIT_IO,
                             .done = operation->target.done};
    return goro_wait(m, &wait) == 0 ? 0 : -EAGAIN;
}

static int take_side(struct goro_operation *operation) {
    struct goro_side *side = side_of(operation);
    int result;
    do {
        struct goro_machine *m = goro_enter_blocking();
        goro_ensure_started(m);
        goro_lock(m, &operation->fd->lock);
        if (likely(!side->taken)) {
            side->taken = true;
            goro_unlock(m, &operation->fd->lock);
            goro_leave(m);
            return 0;
        }
        retain_done(&operation->target);
        result = await_side(m, operation);
    } while (result == -EAGAIN);
    return result;
}

int goro_operation_begin(struct goro_operation *operation, struct goro_fd *fd, unsigned direction,
                         struct goro_channel *done) {
    if (unlikely(!fd))
        return -EINVAL;
    *operation =
        (struct goro_operation){.fd = fd, .target = {fd->record, fd->number, direction, done, false}};
    // The time is judged here, since taking the side may yield. A kept error comes before a timeout.
    if (unlikely(goro_operation_interruption(operation) == -EBADF)) // Its poll record may be gone.
        return -EBADF;
    goro_fd_hold(fd);
    int result = take_side(operation);
    if (unlikely(result)) {
        goro_fd_drop(fd);
        goro_wait_target_end(&operation->target);
        return result;
    }
    struct goro_side *side = side_of(operation);
    if (likely(!load_relaxed(&side->kept) && !(fd->traits.refused & direction)))
        return 0;
    result = atomic_exchange(&side->kept, 0);
    if (!result || goro_fd_closed(fd))
        result = -EBADF;
    goro_operation_end(operation);
    return result;
}

int goro_operation_check(struct goro_fd *fd, unsigned direction, struct goro_channel *done) {
    if (!fd)
        return -EINVAL;
    struct goro_operation operation = {.fd = fd, .target = {.events = direction, .done = done}};
    int error = goro_operation_interruption(&operation), kept = load_relaxed(&side_of(&operation)->kept);
    if (error == -EBADF || (fd->traits.refused & direction))
        return -EBADF;
    return kept < 0 && atomic_compare_exchange_strong(&side_of(&operation)->kept, &kept, 0) ? kept : error;
}

void goro_operation_end(struct goro_operation *operation) {
    struct goro_fd *fd = operation->fd;
    struct goro_side *side = side_of(operation);
    struct goro_machine *m = goro_enter();
    goro_lock(m, &fd->lock);
    struct goro_waiter *next = goro_claim_next(&side->queue);
    side->taken = next != NULL;
    goro_unlock(m, &fd->lock);
    if (unlikely(next))
        goro_wake(m, next->goroutine, 0);
    goro_leave(m);
    goro_fd_drop(fd);
    goro_wait_target_end(&operation->target);
}

int goro_await_edge(struct goro_wait_target *target, uint32_t edges, go_time deadline) {
    struct goro_poll_record *record = target->record;
    struct goro_poller *poller;
    struct goro_machine *m = goro_enter();
    goro_pollers_begin_use(m);
    retain_done(target);
    goro_lock_outer(m, &record->lock);
    int error = goro_poll_record_prepare(m, record, target->number, target->events, edges, &poller);
    goro_pollers_end_use(m);
    if (unlikely(error)) {
        goro_unlock(m, &record->lock);
        goro_leave(m);
        return error == -EAGAIN ? 0 : error;
    }
    struct goro_wait wait = {.lock = &record->lock,
                             .queue = goro_poll_record_waiters(record, target->events),
                             .reason = GORO_WAIT_IO,
                             .done = target->done,
                             .deadline = deadline};
    error = goro_wait(m, &wait);
    goro_poller_remove_waiter(poller);
    return error == -EBADF ? error : 0;
}

// The kernel reports a broken connection to one call, after which reads see what looks like a clean end.
static bool breaks_connection(struct goro_fd *fd, ssize_t result) {
    if (fd->traits.kind == GORO_FD_MESSAGES) // The others may concern one datagram alone.
        return result == -ECONNRESET;
    return goro_fd_is_connection(fd) &&
           (result == -ECONNRESET || result == -ETIMEDOUT || result == -ECONNABORTED ||
            result == -ECONNREFUSED || result == -EHOSTUNREACH || result == -ENETUNREACH);
}

// The sooner of two deadlines, either of which may be 0 for none.
static go_time sooner(go_time one, go_time other) {
    return one && other ? goro_min(one, other) : one + other;
}

static void yield_after_streak(struct goro_fd *fd) {
    if (likely(load_relaxed(&fd->streak) < STREAK_LIMIT))
        return;
    store_relaxed(&fd->streak, 0);
    if (goro_on_goroutine())
        go_yield();
}

// Waits until the side may have something to give or take.
static int await_chance(struct goro_operation *operation) {
    struct goro_fd *fd = operation->fd;
    struct goro_side *side = side_of(operation);
    for (;;) {
        // Whoever closes the handle or moves its deadline counts an edge afterwards, so read the count first.
        uint32_t edges = goro_poll_record_edges(fd->record, operation->target.events);
        bool guessing = side->drained && !load_relaxed(&fd->exposed);
        bool hopeful = side->edges != edges || !(guessing || operation->must_wait) ||
                       (unlikely(operation->retry_time) && goro_now() >= operation->retry_time);
        int error = hopeful && is_owed_attempt(operation) ? 0 : goro_operation_interruption(operation);
        if (unlikely(error) && !(guessing && is_owed_attempt(operation)))
            return error;
        if (hopeful || error) {
            side->edges = edges;
            return 0;
        }
        goro_racy_point();
        store_relaxed(&fd->streak, 0);
        error = goro_await_edge(&operation->target, edges,
                                sooner(load_relaxed(&side->deadline), operation->retry_time));
        if (unlikely(error))
            return error;
    }
}

int goro_attempt_begin(struct goro_operation *operation) {
    struct goro_fd *fd = operation->fd;
    yield_after_streak(fd);
    int error = await_chance(operation);
    if (unlikely(error || (error = goro_fd_begin_use(fd))))
        return error;
    if (operation->target.events == GORO_WRITABLE) {
        goro_race_release(&goro_written_bytes);
        // A reader that sees the end of the stream must learn that this write may have taken the error. The
        // kernel's lock on the socket orders this store before that.
        add_relaxed(&fd->write_phase, 1);
    }
    operation->retry_time = 0;
    operation->in_time = operation->expired = operation->drained = false;
    return 0;
}

void goro_attempt_end(struct goro_operation *operation, ssize_t result) {
    struct goro_fd *fd = operation->fd;
    if (unlikely(result < 0) && breaks_connection(fd, result))
        store_relaxed(&fd->broken, (int)result);
    if (operation->target.events == GORO_WRITABLE) // Pairs with the loads in goro_end_of_stream.
        store_release(&fd->write_phase, load_relaxed(&fd->write_phase) + 1);
    else if (result >= 0)
        goro_race_acquire(&goro_written_bytes);
    goro_fd_end_use(fd);
    side_of(operation)->drained = operation->drained;
    operation->must_wait = result == -EAGAIN;
    add_relaxed(&fd->streak, 1 + (uint32_t)(goro_max(result, 0) / STREAK_BYTES));
}

void goro_operation_pause(struct goro_operation *operation, go_duration duration) {
    // A close or a moved deadline comes as an edge. So does a failed send, which must not end the pause.
    for (go_time end = goro_now() + duration; goro_now() < end;) {
        uint32_t edges = goro_poll_record_edges(operation->target.record, operation->target.events);
        if (goro_operation_interruption(operation))
            return;
        go_time deadline = load_relaxed(&side_of(operation)->deadline);
        int error = goro_await_edge(&operation->target, edges, sooner(deadline, end));
        if (error && error != -EBADF) {
            GORO_POSTPONE_CANCELLATION;
            go_sleep(end - goro_now());
        }
    }
}

void goro_operation_keep(struct goro_operation *operation, int cause) {
    // An expired deadline fails the next call anyway, unless it is moved.
    if (!(operation->expired && cause == -ETIMEDOUT))
        store_relaxed(&side_of(operation)->kept, cause ? cause : GORO_KEPT_END);
}

int goro_end_of_stream(struct goro_fd *fd) {
    uint32_t phase = load_acquire(&fd->write_phase);
    for (unsigned step = 0; phase % 2 && load_acquire(&fd->write_phase) == phase;)
        goro_backoff(&step);
    return load_relaxed(&fd->broken);
}
