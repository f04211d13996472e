// Stand-ins for the locking calls that a fully static program cannot get from libc. They return what
// pthread's would, and a `deadline` may be NULL.
#pragma once

#include "base/compiler.h"

#include <pthread.h>
#include <time.h>

// It fits a zeroed pthread_rwlock_t. Like libc's default, it lets readers pass a writer.
struct __attribute__((may_alias)) goro_static_rwlock {
    _Atomic(uint32_t) state; // The number of readers, or WRITTEN; and AWAITED.
    _Atomic(int) writer;     // Its thread id.
};

int goro_static_rwlock_try(struct goro_static_rwlock *lock, bool write);
int goro_static_rwlock_wait(struct goro_static_rwlock *lock, bool write, clockid_t clock,
                            const struct timespec *deadline);
int goro_static_rwlock_unlock(struct goro_static_rwlock *lock);

#ifdef __GLIBC__
// Takes one of glibc's mutexes by glibc's own `try`, waiting between tries.
int goro_static_mutex_wait(pthread_mutex_t *mutex, int (*try)(pthread_mutex_t *), clockid_t clock,
                           const struct timespec *deadline);
#endif
