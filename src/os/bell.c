// ThreadSanitizer takes libc's write and read of an eventfd for synchronisation, which would hide the
// program's races. So the eventfd is used through syscall().
#include "os/bell.h"

#include "base/spin.h"
#include "base/wheel.h"
#include "os/clock.h"
#include "os/errors.h"
#include "os/futex.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { QUIET, RUNG, IN_FUTEX, IN_POLL };

// Threads that are ringing a bell, and may yet write to its eventfd. goro_bell_close waits for them, or the
// write could reach another file that has taken the number.
static _Atomic(int) writers;

static bool ring_from(struct goro_bell *bell, uint32_t state) {
    if (!atomic_compare_exchange_strong(&bell->state, &(uint32_t){state}, RUNG))
        return false;
    if (state == QUIET || state == RUNG)
        return true;
    GORO_KEEP_ERRNO;
    if (state == IN_FUTEX)
        syscall(SYS_futex, &bell->state, GORO_FUTEX_WAKE | GORO_FUTEX_PRIVATE, 1);
    else
        syscall(SYS_write, bell->event_plus_one - 1, &(eventfd_t){1}, sizeof(eventfd_t));
    return true;
}

void goro_bell_ring(struct goro_bell *bell) {
    for (bool rung = false; !rung;) {
        uint32_t state = load_relaxed(&bell->state);
        if (state == IN_POLL)
            atomic_fetch_add(&writers, 1);
        rung = ring_from(bell, state);
        if (state == IN_POLL)
            atomic_fetch_sub(&writers, 1);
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

bool goro_bell_poll(struct goro_bell *bell, int64_t deadline, struct pollfd *polled, size_t count) {
    if (count == 0)
        return goro_bell_wait(bell, deadline);
    GORO_KEEP_ERRNO;
    if (!bell->event_plus_one)
        bell->event_plus_one = (int)syscall(SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK) + 1;
    bool audible = bell->event_plus_one != 0;
    if (!audible) // Out of descriptors: listen for the ring in short steps.
        deadline = goro_min(deadline, goro_clock() + GORO_MILLISECOND);
    if (begin_wait(bell, audible ? IN_POLL : QUIET)) {
        polled[count] = (struct pollfd){.fd = bell->event_plus_one - 1, .events = POLLIN};
        struct timespec left =
            goro_timespec(deadline == GORO_NEVER ? 0 : goro_max(deadline - goro_clock(), 0));
        if (ppoll(polled, count + audible, deadline == GORO_NEVER ? NULL : &left, NULL) < 0 && errno != EINTR)
            nanosleep(&(struct timespec){.tv_nsec = GORO_MILLISECOND}, NULL);
        if (polled[count].revents)
            syscall(SYS_read, polled[count].fd, &(eventfd_t){0}, sizeof(eventfd_t));
    }
    return end_wait(bell);
}

bool goro_bell_is_rung(struct goro_bell *bell) {
    return load_relaxed(&bell->state) == RUNG;
}

void goro_bell_close(struct goro_bell *bell) {
    GORO_KEEP_ERRNO;
    for (unsigned step = 0; bell->event_plus_one && atomic_load(&writers);)
        goro_backoff(&step);
    if (bell->event_plus_one)
        syscall(SYS_close, bell->event_plus_one - 1);
    bell->event_plus_one = 0;
}
