// A read-write lock for threads, which fits a zeroed pthread_rwlock_t. Like libc's default, it lets readers
// pass a writer. The calls return what pthread's would.
#pragma once

#include "base/compiler.h"

#include <time.h>

struct __attribute__((may_alias)) goro_thread_rwlock {
    _Atomic(uint32_t) state; // The number of readers, or WRITTEN; and AWAITED.
    _Atomic(int) writer;     // Its thread id.
};

int goro_thread_rwlock_try(struct goro_thread_rwlock *lock, bool write);

// `deadline` may be NULL.
int goro_thread_rwlock_wait(struct goro_thread_rwlock *lock, bool write, clockid_t clock,
                            const struct timespec *deadline);

int goro_thread_rwlock_unlock(struct goro_thread_rwlock *lock);
