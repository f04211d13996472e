// The functions of libc that take or release a lock of the thread's, or change one of its traits. Each has a
// wrapper that tells core/pins.h. They are goro's only interposition.
//
// A call reaches the wrapper in one of three ways:
// - The wrapper has libc's name, and comes first in the link. That is the usual case.
// - It comes too late, or has no such name, so goro redirects the calls as it is loaded; see redirect.h.
// - In a fully static program, taking a name can put libc's own function out of reach. Such a wrapper is
//   called __wrap_NAME instead, and the linker is told to use it; see cmake/Wrappers.cmake.
//
// A spin lock is not here, since it belongs to no thread. Nor are setcontext and swapcontext, since a static
// program could then not reach libc's swapcontext.
#pragma once

#include "base/compiler.h"

#include <locale.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <threads.h>

// A row has the name, its group, the result's type, the effect (see wrappers.c), and the parameters' types.
// cmake/Wrappers.cmake reads the first two.
#define GORO_WRAPPED(X)                                                                             \
    X(pthread_mutex_lock, FIRM, int, MAY_RELOCK, pthread_mutex_t *)                                 \
    X(pthread_mutex_trylock, FIRM, int, MAY_LOCK, pthread_mutex_t *)                                \
    X(pthread_mutex_timedlock, FIRM, int, MAY_LOCK, pthread_mutex_t *, const struct timespec *)     \
    X(pthread_mutex_unlock, FIRM, int, MAY_UNLOCK, pthread_mutex_t *)                               \
    X(pthread_rwlock_rdlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *)                               \
    X(pthread_rwlock_wrlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *)                               \
    X(pthread_rwlock_tryrdlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *)                            \
    X(pthread_rwlock_trywrlock, FIRM, int, MAY_TRY, pthread_rwlock_t *)                             \
    X(pthread_rwlock_timedrdlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *, const struct timespec *) \
    X(pthread_rwlock_timedwrlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *, const struct timespec *) \
    X(pthread_rwlock_unlock, FIRM, int, MAY_UNLOCK, pthread_rwlock_t *)                             \
    X(mtx_lock, LOOSE, int, MAY_LOCK, mtx_t *)                                                      \
    X(mtx_trylock, LOOSE, int, MAY_LOCK, mtx_t *)                                                   \
    X(mtx_timedlock, KEPT, int, MAY_LOCK, mtx_t *, const struct timespec *)                         \
    X(mtx_unlock, LOOSE, int, MAY_UNLOCK, mtx_t *)                                                  \
    X(flockfile, KEPT, void, LOCKS, FILE *)                                                         \
    X(ftrylockfile, KEPT, int, MAY_LOCK, FILE *)                                                    \
    X(funlockfile, KEPT, void, UNLOCKS, FILE *)                                                     \
    X(uselocale, FIRM, locale_t, CHANGES_LOCALE, locale_t)                                          \
    X(pthread_setcancelstate, FIRM, int, CHANGES_CANCEL_STATE, int, int *)                          \
    X(pthread_sigmask, FIRM, int, SETS_MASK, int, const sigset_t *, sigset_t *)                     \
    X(sigprocmask, FIRM, int, SETS_MASK, int, const sigset_t *, sigset_t *)                         \
    X(sighold, LOOSE, int, CHANGES_MASK, int)                                                       \
    X(sigrelse, LOOSE, int, CHANGES_MASK, int)                                                      \
    X(sigset, LOOSE, sig_t, CHANGES_MASK, int, sig_t)                                               \
    X(siglongjmp, FIRM, void, CHANGES_MASK, struct __jmp_buf_tag *, int)                            \
    GORO_WRAPPED_IN_THIS_LIBC(X)

// pthread_cleanup_push links a record into a list of the thread's, so it counts as a lock.
#ifdef __GLIBC__
// A longjmp out of a handler leaves its signal blocked. _FORTIFY_SOURCE turns both jumps into __longjmp_chk.
#define GORO_WRAPPED_IN_THIS_LIBC(X)                                                                       \
    X(pthread_mutex_clocklock, FIRM, int, MAY_LOCK, pthread_mutex_t *, clockid_t, const struct timespec *) \
    X(pthread_rwlock_clockrdlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *, clockid_t,                      \
      const struct timespec *)                                                                             \
    X(pthread_rwlock_clockwrlock, FIRM, int, MAY_LOCK, pthread_rwlock_t *, clockid_t,                      \
      const struct timespec *)                                                                             \
    X(__pthread_register_cancel, FIRM, void, LOCKS, __pthread_unwind_buf_t *)                              \
    X(__pthread_unregister_cancel, FIRM, void, UNLOCKS, __pthread_unwind_buf_t *)                          \
    X(sigblock, LOOSE, int, CHANGES_MASK, int)                                                             \
    X(sigsetmask, LOOSE, int, CHANGES_MASK, int)                                                           \
    X(longjmp, FIRM, void, CHANGES_MASK, struct __jmp_buf_tag *, int)                                      \
    X(__longjmp_chk, FIRM, void, CHANGES_MASK, struct __jmp_buf_tag *, int)
#else
#define GORO_WRAPPED_IN_THIS_LIBC(X)                                                     \
    X(_pthread_cleanup_push, KEPT, void, LOCKS, struct __ptcb *, goro_cleanup *, void *) \
    X(_pthread_cleanup_pop, KEPT, void, UNLOCKS, struct __ptcb *, int)
typedef void goro_cleanup(void *);
#endif

// Whether a group's wrappers have libc's names. A FIRM name displaces a sanitizer's, in the same link. A
// LOOSE one gives way to the program's own, such as its stand-in for <threads.h>. A KEPT one is loose too,
// but musl has to keep it: static_libc.c could neither reach its function otherwise nor stand in for it.
#ifndef __GLIBC__
#define GORO_NAMES_MOST 1
#define GORO_NAMES_KEPT 0
#elif __GLIBC_PREREQ(2, 34)
#define GORO_NAMES_MOST 1
#define GORO_NAMES_KEPT 1
#else // libpthread.a may be a single object, which defines them all.
#define GORO_NAMES_MOST 0
#define GORO_NAMES_KEPT 0
#endif

enum goro_wrapped {
#define GORO_ROW(name, ...) GORO_WRAPPED_##name,
    GORO_WRAPPED(GORO_ROW)
#undef GORO_ROW
        GORO_WRAPPED_COUNT
};

typedef void goro_any_function(void);

struct goro_wrapper {
    const char *name;
    goro_any_function *function;
    goro_any_function *interceptor; // A sanitizer's, or NULL.
};

extern GORO_HIDDEN const struct goro_wrapper goro_wrappers[GORO_WRAPPED_COUNT];
