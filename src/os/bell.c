// A sleeper says in the bell's state what it sleeps on, and so how it must be woken.
//
// One eventfd serves all who sleep on descriptors. The caller of goro_bell_poll waits for it to be readable,
// and is woken by a write. It is always writable, so any one queue can be made to report it without
// disturbing the others.
//
// ThreadSanitizer takes libc's write and read of an eventfd for synchronisation, which would hide the
// program's races. So the eventfd is used through syscall().
#include "os/bell.h"

#include "base/cancellation.h"
#include "base/fork.h"
#include "base/spin.h"
#include "base/wheel.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/epoll.h"
#include "os/errors.h"
#include "os/futex.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { QUIET, RUNG, IN_FUTEX, IN_POLL, ON_QUEUE /* plus its descriptor */ };

static _Atomic(int) event = -1; // Negative while it is not open.

// Threads that are ringing a bell, and may yet use a descriptor. goro_bells_disconnect waits for them, or
// they could reach another file that has taken its number.
static _Atomic(int) ringers;

int goro_bells_connect(int queue) {
    GORO_KEEP_ERRNO;
    if (atomic_load(&event) < 0)
        atomic_store(&event, goro_own_descriptor(syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK)));
    if (atomic_load(&event) < 0)
        return atomic_load(&event);
    return goro_epoll_add_silent(queue, atomic_load(&event));
}

void goro_bells_disconnect(void) {
    GORO_KEEP_ERRNO;
    for (unsigned step = 0; atomic_load(&ringers);)
        goro_backoff(&step);
    int descriptor = atomic_exchange(&event, -1);
    if (descriptor >= 0)
        syscall(SYS_close, descriptor);
}

void goro_bell_ring_queue(int queue) {
    goro_epoll_report_once(queue, atomic_load(&event));
}

static bool ring_from(struct goro_bell *bell, uint32_t state) {
    if (!atomic_compare_exchange_strong(&bell->state, &(uint32_t){state}, RUNG))
        return false;
    if (state == QUIET || state == RUNG)
        return true;
    GORO_KEEP_ERRNO;
    if (state == IN_FUTEX)
        syscall(SYS_futex, &bell->state, GORO_FUTEX_WAKE | GORO_FUTEX_PRIVATE, 1);
    else if (state == IN_POLL)
        syscall(SYS_write, atomic_load(&event), &(eventfd_t){1}, sizeof(eventfd_t));
    else
        goro_bell_ring_queue((int)(state - ON_QUEUE));
    return true;
}

void goro_bell_ring(struct goro_bell *bell) {
    for (bool rung = false; !rung;) {
        uint32_t state = load_relaxed(&bell->state);
        if (state >= IN_POLL)
            atomic_fetch_add(&ringers, 1);
        rung = ring_from(bell, state);
        if (state >= IN_POLL)
            atomic_fetch_sub(&ringers, 1);
    }
}

static bool begin_wait(struct goro_bell *bell, uint32_t state) {
    return atomic_compare_exchange_strong(&bell->state, &(uint32_t){QUIET}, state);
}

static bool end_wait(struct goro_bell *bell) {
    return atomic_exchange(&bell->state, QUIET) == RUNG;
}

bool goro_bell_wait(struct goro_bell *bell, int64_t deadline) {
    if (begin_wait(bell, IN_FUTEX)) {
        GORO_KEEP_ERRNO;
        struct timespec until = goro_timespec(goro_max(deadline, 0));
        syscall(SYS_futex, &bell->state, GORO_FUTEX_WAIT_UNTIL | GORO_FUTEX_PRIVATE, IN_FUTEX,
                deadline == GORO_NEVER ? NULL : &until, NULL, ~0U);
    }
    return end_wait(bell);
}

static void poll_until(int64_t deadline, struct pollfd *polled, size_t count) {
    GORO_FORBID_CANCELLATION;
    GORO_KEEP_ERRNO;
    struct timespec left = goro_timespec(deadline == GORO_NEVER ? 0 : goro_max(deadline - goro_clock(), 0));
    if (ppoll(polled, count, deadline == GORO_NEVER ? NULL : &left, NULL) < 0 && errno != EINTR)
        nanosleep(&(struct timespec){.tv_nsec = GORO_MILLISECOND}, NULL);
}

bool goro_bell_wait_on_queue(struct goro_bell *bell, int64_t deadline, int queue) {
    if (queue == GORO_NO_QUEUE)
        return goro_bell_wait(bell, deadline);
    if (begin_wait(bell, ON_QUEUE + (uint32_t)queue))
        poll_until(deadline, &(struct pollfd){.fd = queue, .events = POLLIN}, 1);
    return end_wait(bell);
}

bool goro_bell_poll(struct goro_bell *bell, int64_t deadline, struct pollfd *polled, size_t count) {
    if (count == 0)
        return goro_bell_wait(bell, deadline);
    if (begin_wait(bell, IN_POLL)) {
        GORO_KEEP_ERRNO;
        polled[count] = (struct pollfd){.fd = atomic_load(&event), .events = POLLIN};
        poll_until(deadline, polled, count + 1);
        if (polled[count].revents)
            syscall(SYS_read, polled[count].fd, &(eventfd_t){0}, sizeof(eventfd_t));
    }
    return end_wait(bell);
}

bool goro_bell_is_rung(struct goro_bell *bell) {
    return load_relaxed(&bell->state) == RUNG;
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    atomic_store(&ringers, 0);
    goro_bells_disconnect();
}
