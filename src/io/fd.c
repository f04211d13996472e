#include "io/fd.h"

#include "base/fork.h"
#include "dispatch/preempt.h"
#include "events/poller.h"
#include "io/system.h"
#include "os/clock.h"
#include "sched/enter.h"

#include <goro/panic.h>

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOSE_PATIENCE GO_SECOND

struct goro_socket_file {
    dev_t device;
    ino_t inode;
    pid_t process; // The child of a fork leaves it to the parent, which may still be listening.
    char path[];
};

int goro_fd_new(struct goro_fd **out, int number, struct goro_fd_traits traits) {
    struct goro_poll_record *record = goro_poll_record_of(number);
    if (!record)
        return -ENOMEM;
    struct goro_machine *m = goro_enter();
    goro_pollers_begin_use(m);
    struct goro_fd *fd = goro_object_allocate(m, sizeof *fd, 0);
    if (fd) {
        uintptr_t seal = load_relaxed(&fd->seal);
        *fd = (struct goro_fd){.seal = seal,
                               .record = record,
                               .number = number,
                               .traits = traits,
                               .holds = 1,
                               .references = GORO_REFERENCE_OF_PROGRAM};
        goro_handle_begin(goro_handle_of(fd), GORO_HANDLE_DESCRIPTOR);
        goro_poll_record_own(m, record);
        // By its first wait there may be no descriptor left to open a poller with.
        if (traits.kind != GORO_FD_FILE)
            goro_poller_choose(m, &(struct goro_poller *){NULL});
    }
    goro_pollers_end_use(m);
    goro_leave(m);
    *out = fd;
    return fd ? 0 : -ENOMEM;
}

static int check_open(struct goro_fd *fd) {
    if (!fd)
        return -EINVAL;
    return goro_fd_closed(fd) ? -EBADF : 0;
}

int go_fd_raw(go_fd *handle) {
    struct goro_fd *fd = goro_fd_of(handle);
    int error = check_open(fd);
    if (error)
        return error;
    store_relaxed(&fd->exposed, true);
    store_relaxed(&fd->ever_exposed, true);
    return fd->number;
}

int goro_fd_own_path(struct goro_fd *fd, const char *path) {
    struct stat status;
    if (goro_system(lstat(path, &status)) < 0)
        return 0;
    size_t size = strlen(path) + 1;
    fd->file = goro_malloc(sizeof *fd->file + size);
    if (!fd->file) {
        goro_system(unlink(path));
        return -ENOMEM;
    }
    *fd->file = (struct goro_socket_file){status.st_dev, status.st_ino, getpid()};
    memcpy(fd->file->path, path, size);
    return 0;
}

// By now the path may name a successor's socket, or lie in another working directory.
static void remove_socket_file(struct goro_socket_file *file) {
    struct stat status;
    if (file->process == getpid() && goro_system(lstat(file->path, &status)) == 0 &&
        status.st_dev == file->device && status.st_ino == file->inode)
        goro_system(unlink(file->path));
    free(file);
}

int goro_fd_begin_use(struct goro_fd *fd) {
    if (unlikely(!fd))
        return -EINVAL;
    uint32_t uses = load_relaxed(&fd->uses);
    do {
        if (unlikely(uses & GORO_FD_CLOSED))
            return -EBADF;
    } while (!atomic_compare_exchange_weak(&fd->uses, &uses, uses + 1));
    return 0;
}

int goro_fd_end_use(struct goro_fd *fd) {
    int number = fd->number;
    goro_race_release(&fd->uses);
    if (likely(atomic_fetch_sub(&fd->uses, 1) != (GORO_FD_CLOSED | 1)))
        return 0;
    goro_race_acquire(&fd->uses);
    return goro_close(number);
}

// The caller may bind the same port next, so a socket should be closed on return, which takes the end of
// other threads' system calls on it. Those do not block, unless another holder clears O_NONBLOCK at the last
// moment; so the wait has a limit.
static void await_other_uses(struct goro_fd *fd) {
    int64_t limit = 0;
    for (unsigned step = 0; load_acquire(&fd->uses) != (GORO_FD_CLOSED | 1); goro_backoff(&step)) {
        limit = limit ? limit : goro_clock() + CLOSE_PATIENCE;
        if (!goro_fd_is_socket(fd) || goro_clock() > limit)
            return;
    }
}

// Closing a number does not end an accept on it, and shutdown(2) would end the other holders' too. But a
// signal makes the call start again and look the number up, by when it stands for something that is no
// socket.
static void interrupt_acceptor(struct goro_fd *fd, struct goro_poller *stand_in) {
    struct goro_machine *acceptor = fd->accept->machine;
    goro_system(syscall(SYS_dup3, goro_poller_descriptor(stand_in), fd->number, O_CLOEXEC));
    goro_interrupt(acceptor);
}

// The handle is closed, so an acceptor that has yet to take the lock makes no call and keeps no result. True
// if one is still running.
static GORO_COLD bool end_accepts(struct goro_fd *fd) {
    struct goro_poller *poller;
    struct goro_machine *m = goro_enter();
    goro_pollers_begin_use(m);
    int error = goro_poller_choose(m, &poller);
    goro_lock(m, &fd->lock);
    bool running = load_relaxed(&fd->accept_state) == GORO_ACCEPT_RUNNING;
    if (fd->accept->machine && !error)
        interrupt_acceptor(fd, poller);
    goro_unlock(m, &fd->lock);
    goro_pollers_end_use(m);
    goro_leave(m);
    if (goro_fd_take_accepted(fd) && fd->accept->number >= 0)
        goro_close(fd->accept->number);
    return running;
}

static int close_fd(struct goro_fd *fd) {
    int error = goro_fd_begin_use(fd);
    if (error)
        return error;
    goro_fd_hold(fd); // A call that this wakes may make the last release.
    if (atomic_fetch_or(&fd->uses, GORO_FD_CLOSED) & GORO_FD_CLOSED) {
        goro_fd_end_use(fd);
        goro_fd_drop(fd);
        return -EBADF;
    }
    if (fd->file)
        remove_socket_file(fd->file);

    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    goro_lock(m, &fd->lock);
    goro_claim_all(&fd->reading.queue, &claimed);
    goro_claim_all(&fd->writing.queue, &claimed);
    bool accepting = load_acquire(&fd->accept_state) != GORO_ACCEPT_IDLE;
    goro_unlock(m, &fd->lock);
    goro_wake_all(m, &claimed, -EAGAIN);
    goro_poll_record_disown(m, fd->record, fd->number);
    goro_leave(m);

    if (likely(!accepting) || !end_accepts(fd))
        await_other_uses(fd);
    error = goro_fd_end_use(fd);
    goro_fd_drop(fd);
    return error;
}

int go_fd_close(go_fd *fd) {
    return close_fd(goro_fd_of(fd));
}

void goro_fd_drop(struct goro_fd *fd) {
    goro_race_release(&fd->holds);
    if (likely(atomic_fetch_sub_explicit(&fd->holds, 1, memory_order_acq_rel) != 1))
        return;
    goro_race_acquire(&fd->holds);
    if (unlikely(fd->accept))
        free(fd->accept);
    struct goro_machine *m = goro_enter();
    goro_object_free(m, fd, sizeof *fd);
    goro_leave(m);
}

go_fd *go_fd_retain(go_fd *handle) {
    struct goro_fd *fd = goro_fd_of(handle);
    if (fd)
        goro_reference_add(&fd->references, GORO_REFERENCE_OF_PROGRAM);
    return handle;
}

void goro_fd_release(struct goro_fd *fd, uint64_t reference) {
    if (!fd)
        return;
    goro_recover_if_forked();
    goro_race_release(&fd->references);
    if (goro_reference_drop(&fd->references, reference)) {
        goro_race_acquire(&fd->references);
        goro_handle_end(fd);
        close_fd(fd);
        goro_fd_drop(fd);
    }
}

void go_fd_release(go_fd *handle) {
    struct goro_fd *fd = goro_fd_of(handle);
    if (fd)
        goro_reference_check(&fd->references, handle, GORO_HANDLE_DESCRIPTOR, __func__);
    goro_fd_release(fd, GORO_REFERENCE_OF_PROGRAM);
}

// Whether the call that has the side must look again. If it wakes too early, it will do so anyway.
static bool move_deadline(struct goro_side *side, go_time deadline) {
    go_time earlier = load_relaxed(&side->deadline);
    store_relaxed(&side->deadline, goro_min(deadline, GORO_NEVER - 1));
    return side->taken && deadline && (!earlier || deadline < earlier);
}

static int set_deadlines(struct goro_fd *fd, unsigned directions, go_time deadline) {
    int error = check_open(fd);
    if (error)
        return error;
    struct goro_poll_record *record = fd->record; // Once it is unlocked, the handle may be gone.
    unsigned to_wake = 0;
    struct goro_machine *m = goro_enter();
    goro_lock(m, &fd->lock);
    for (unsigned direction = GORO_READABLE; direction <= GORO_WRITABLE; direction <<= 1)
        if ((directions & direction) && move_deadline(goro_fd_side(fd, direction), deadline))
            to_wake |= direction;
    goro_unlock(m, &fd->lock);
    if (to_wake)
        goro_poll_record_notify(m, record, to_wake);
    goro_leave(m);
    return 0;
}

int go_set_deadline(go_fd *fd, go_time deadline) {
    return set_deadlines(goro_fd_of(fd), GORO_READABLE | GORO_WRITABLE, deadline);
}

int go_set_read_deadline(go_fd *fd, go_time deadline) {
    return set_deadlines(goro_fd_of(fd), GORO_READABLE, deadline);
}

int go_set_write_deadline(go_fd *fd, go_time deadline) {
    return set_deadlines(goro_fd_of(fd), GORO_WRITABLE, deadline);
}

// The calls that were under way are the parent's, and so is a connection that was kept for the next accept.
static void forget_calls(void *object) {
    struct goro_fd *fd = object;
    fd->reading.queue = fd->writing.queue = (struct goro_list){0};
    fd->reading.taken = fd->writing.taken = false;
    fd->reading.drained = fd->writing.drained = false;
    atomic_fetch_and(&fd->uses, GORO_FD_CLOSED);
    store_relaxed(&fd->write_phase, 0);
    if (atomic_exchange(&fd->accept_state, GORO_ACCEPT_IDLE) != GORO_ACCEPT_IDLE)
        fd->accept->machine = NULL;
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    goro_each_object(GORO_HANDLE_DESCRIPTOR, forget_calls);
}
