#include "os/thread_rwlock.h"

#include "os/errors.h"
#include "os/futex.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WRITTEN = 1 << 29, AWAITED = 1 << 30 };

static int try_lock(struct goro_thread_rwlock *lock, bool write, uint32_t *state) {
    *state = load_relaxed(&lock->state);
    do {
        if (write ? *state != 0 : *state & WRITTEN)
            return EBUSY;
    } while (!atomic_compare_exchange_weak(&lock->state, state, *state + (write ? WRITTEN : 1)));
    if (write)
        store_relaxed(&lock->writer, (int)syscall(SYS_gettid));
    return 0;
}

int goro_thread_rwlock_try(struct goro_thread_rwlock *lock, bool write) {
    return try_lock(lock, write, &(uint32_t){0});
}

int goro_thread_rwlock_wait(struct goro_thread_rwlock *lock, bool write, clockid_t clock,
                            const struct timespec *deadline) {
    GORO_KEEP_ERRNO;
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
        return EINVAL;
    for (uint32_t state; try_lock(lock, write, &state) != 0;) {
        if (load_relaxed(&lock->writer) == syscall(SYS_gettid))
            return EDEADLK;
        if (deadline && deadline->tv_sec < 0)
            return ETIMEDOUT;
        int operation = GORO_FUTEX_WAIT_UNTIL | (clock == CLOCK_REALTIME ? GORO_FUTEX_ON_REAL_TIME : 0);
        if (atomic_compare_exchange_strong(&lock->state, &state, state | AWAITED) &&
            syscall(SYS_futex, &lock->state, operation, state | AWAITED, deadline, NULL, ~0U) != 0 &&
            (errno == ETIMEDOUT || errno == EINVAL))
            return errno;
    }
    return 0;
}

int goro_thread_rwlock_unlock(struct goro_thread_rwlock *lock) {
    GORO_KEEP_ERRNO;
    store_relaxed(&lock->writer, 0);
    uint32_t state = load_relaxed(&lock->state), readers;
    do {
        readers = state & (WRITTEN - 1);
    } while (!atomic_compare_exchange_weak(&lock->state, &state, readers > 1 ? state - 1 : 0));
    if (readers <= 1 && (state & AWAITED))
        syscall(SYS_futex, &lock->state, GORO_FUTEX_WAKE, INT_MAX);
    return 0;
}
