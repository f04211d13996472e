#include "wrappers/static_locks.h"

#include "os/clock.h"
#include "os/errors.h"
#include "os/futex.h"

#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WRITTEN = 1 << 29, AWAITED = 1 << 30 };

static bool can_time_locks(clockid_t clock) {
    return clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC;
}

// 0 if it is worth trying the lock again.
static int wait_while(void *word, uint32_t value, int flags, clockid_t clock,
                      const struct timespec *deadline) {
    GORO_KEEP_ERRNO;
    if (deadline && deadline->tv_sec < 0)
        return ETIMEDOUT;
    flags |= clock == CLOCK_REALTIME ? GORO_FUTEX_ON_REAL_TIME : 0;
    bool failed = syscall(SYS_futex, word, GORO_FUTEX_WAIT_UNTIL | flags, value, deadline, NULL, ~0U) != 0;
    return failed && (errno == ETIMEDOUT || errno == EINVAL) ? errno : 0;
}

static int try_lock(struct goro_static_rwlock *lock, bool write, uint32_t *state) {
    *state = load_relaxed(&lock->state);
    do {
        if (write ? *state != 0 : *state & WRITTEN)
            return EBUSY;
    } while (!atomic_compare_exchange_weak(&lock->state, state, *state + (write ? WRITTEN : 1)));
    if (write)
        store_relaxed(&lock->writer, (int)syscall(SYS_gettid));
    return 0;
}

int goro_static_rwlock_try(struct goro_static_rwlock *lock, bool write) {
    return try_lock(lock, write, &(uint32_t){0});
}

int goro_static_rwlock_wait(struct goro_static_rwlock *lock, bool write, clockid_t clock,
                            const struct timespec *deadline) {
    if (!can_time_locks(clock))
        return EINVAL;
    int error = 0;
    for (uint32_t state; !error && try_lock(lock, write, &state) != 0;) {
        if (load_relaxed(&lock->writer) == syscall(SYS_gettid))
            return EDEADLK;
        if (atomic_compare_exchange_strong(&lock->state, &state, state | AWAITED))
            error = wait_while(&lock->state, state | AWAITED, 0, clock, deadline);
    }
    return error;
}

int goro_static_rwlock_unlock(struct goro_static_rwlock *lock) {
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

#ifdef __GLIBC__

// The values in a pthread_mutex_t. Processes can share one, so they do not change between versions.
enum { TYPE_BITS = 3, ROBUST_OR_PRIORITY_BITS = 0x70, SHARED_BIT = 0x80 };
enum { LOCKED = 1, CONTENDED = 2 };

// The kernel takes part in a robust mutex or one with a priority protocol, so such a one is only polled.
static int wait_a_moment(clockid_t clock, const struct timespec *deadline) {
    struct timespec now;
    clock_gettime(clock, &now);
    struct timespec soon = goro_timespec(now.tv_sec * GORO_SECOND + now.tv_nsec + GORO_MILLISECOND);
    bool is_last = deadline && (deadline->tv_sec < soon.tv_sec ||
                                (deadline->tv_sec == soon.tv_sec && deadline->tv_nsec <= soon.tv_nsec));
    int error = wait_while(&(uint32_t){0}, 0, GORO_FUTEX_PRIVATE, clock, is_last ? deadline : &soon);
    return is_last ? error : 0;
}

// An unlock wakes one waiter, and only if the mutex is marked as contended. So whoever has waited marks it
// again, for those that may remain.
int goro_static_mutex_wait(pthread_mutex_t *mutex, int (*try)(pthread_mutex_t *), clockid_t clock,
                           const struct timespec *deadline) {
    if (!can_time_locks(clock))
        return EINVAL;
    int kind = __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED), *word = &mutex->__data.__lock;
    bool has_waited = false;
    int result;
    while ((result = try(mutex)) == EBUSY) {
        if ((kind & TYPE_BITS) == PTHREAD_MUTEX_ERRORCHECK &&
            __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED) == syscall(SYS_gettid))
            return EDEADLK;
        if (kind & ROBUST_OR_PRIORITY_BITS) {
            result = wait_a_moment(clock, deadline);
        } else {
            __atomic_compare_exchange_n(word, &(int){LOCKED}, CONTENDED, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST);
            result = wait_while(word, CONTENDED, kind & SHARED_BIT ? 0 : GORO_FUTEX_PRIVATE, clock, deadline);
            has_waited = true;
        }
        if (result)
            return result;
    }
    if (has_waited && result == 0)
        __atomic_store_n(word, CONTENDED, __ATOMIC_RELAXED);
    return result;
}

#endif
