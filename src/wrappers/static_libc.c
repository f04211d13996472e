// In a fully static program a wrapper that has libc's name leaves libc's function with only an internal one.
// The same objects go into dynamic programs, where most such names do not exist, so the references are weak.
// And a weak reference does not make the linker take a function from libc.a. So each original is one of:
// - libc's function, which one of the anchors below draws in;
// - a stand-in, where nothing would;
// - libc's function under the name that the linker gives it, if the wrapper is __wrap_NAME.
#include "wrappers/static_libc.h"

#include "os/signal.h"
#include "wrappers/static_locks.h"

#include <semaphore.h>

#if GORO_NAMES_MOST

#define INTERNAL(name) extern typeof(name) static_##name __asm__("__" #name) __attribute__((weak))
INTERNAL(pthread_mutex_trylock);
INTERNAL(pthread_mutex_unlock);
INTERNAL(pthread_setcancelstate);

extern typeof(uselocale) static_uselocale __asm__("__uselocale");

// In either libc it restores the mask if that was saved.
extern void static_siglongjmp(struct __jmp_buf_tag *, int) __asm__("_longjmp");

// libc keeps the first few real-time signals for itself, and lets nobody block them.
static int static_pthread_sigmask(int how, const sigset_t *set, sigset_t *earlier) {
    enum { FIRST_REAL_TIME_SIGNAL = 32 };
    union goro_signals allowed;
    if (set) {
        allowed.set = *set;
        for (int signo = FIRST_REAL_TIME_SIGNAL; signo < SIGRTMIN; signo++)
            allowed.bits &= ~((uint64_t)1 << (signo - 1));
    }
    return -goro_signal_mask(how, set ? &allowed.set : NULL, earlier);
}

static int static_sigprocmask(int how, const sigset_t *set, sigset_t *earlier) {
    int error = static_pthread_sigmask(how, set, earlier);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int change_one_signal(int how, int signo, sigset_t *earlier) {
    sigset_t set;
    sigemptyset(&set);
    return sigaddset(&set, signo) == 0 ? static_sigprocmask(how, &set, earlier) : -1;
}

static int static_sighold(int signo) {
    return change_one_signal(SIG_BLOCK, signo, NULL);
}

static int static_sigrelse(int signo) {
    return change_one_signal(SIG_UNBLOCK, signo, NULL);
}

static sig_t static_sigset(int signo, sig_t handler) {
    bool holds = handler == SIG_HOLD;
    struct sigaction earlier;
    sigset_t mask;
    if (sigaction(signo, holds ? NULL : &(struct sigaction){.sa_handler = handler}, &earlier) != 0 ||
        change_one_signal(holds ? SIG_BLOCK : SIG_UNBLOCK, signo, &mask) != 0)
        return SIG_ERR;
    return sigismember(&mask, signo) ? SIG_HOLD : earlier.sa_handler;
}

#ifdef __GLIBC__

#define RWLOCK_CALLS(mode, write)                                                               \
    static int static_pthread_rwlock_try##mode(void *lock) {                                    \
        return goro_static_rwlock_try(lock, write);                                             \
    }                                                                                           \
    static int static_pthread_rwlock_clock##mode(void *lock, clockid_t clock,                   \
                                                 const struct timespec *deadline) {             \
        return goro_static_rwlock_wait(lock, write, clock, deadline);                           \
    }                                                                                           \
    static int static_pthread_rwlock_timed##mode(void *lock, const struct timespec *deadline) { \
        return static_pthread_rwlock_clock##mode(lock, CLOCK_REALTIME, deadline);               \
    }                                                                                           \
    static int static_pthread_rwlock_##mode(void *lock) {                                       \
        return static_pthread_rwlock_timed##mode(lock, NULL);                                   \
    }
RWLOCK_CALLS(rdlock, false)
RWLOCK_CALLS(wrlock, true)
#define static_pthread_rwlock_unlock goro_static_rwlock_unlock

__attribute__((used)) static goro_any_function *const anchors[] = {
    (goro_any_function *)pthread_create, // The mutex's calls, apart from the timed ones.
    (goro_any_function *)sem_open,       // pthread_setcancelstate.
};

INTERNAL(pthread_mutex_lock);
extern typeof(flockfile) static_flockfile __asm__("_IO_flockfile");
extern typeof(ftrylockfile) static_ftrylockfile __asm__("_IO_ftrylockfile");
extern typeof(funlockfile) static_funlockfile __asm__("_IO_funlockfile");
#define static_longjmp static_siglongjmp
#define static___longjmp_chk static_siglongjmp

// These have a bit for each of the first 32 signals.
static int change_first_signals(int how, int bits) {
    union goro_signals set = {}, earlier = {};
    set.bits = (uint32_t)bits;
    static_pthread_sigmask(how, &set.set, &earlier.set);
    return (int)earlier.bits;
}

static int static_sigblock(int bits) {
    return change_first_signals(SIG_BLOCK, bits);
}

static int static_sigsetmask(int bits) {
    return change_first_signals(SIG_SETMASK, bits);
}

// Only a flag draws in libc's own; see cmake/Wrappers.cmake.
extern typeof(pthread_mutex_clocklock) libc_mutex_clocklock __asm__("__pthread_mutex_clocklock")
    __attribute__((weak));

static int static_pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                          const struct timespec *deadline) {
    if (libc_mutex_clocklock)
        return libc_mutex_clocklock(mutex, clock, deadline);
    return goro_static_mutex_wait(mutex, static_pthread_mutex_trylock, clock, deadline);
}

static int static_pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
    return static_pthread_mutex_clocklock(mutex, CLOCK_REALTIME, deadline);
}

// <pthread.h> declares these only where exceptions are off. They do what the plain pair does, and also set
// the type of cancellation.
typedef void registration(__pthread_unwind_buf_t *);
extern registration register_and_defer __asm__("__pthread_register_cancel_defer");
extern registration unregister_and_restore __asm__("__pthread_unregister_cancel_restore");

static void keeping_cancel_type(registration *call, __pthread_unwind_buf_t *record) {
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    call(record);
    pthread_setcanceltype(type, NULL);
}

static void static___pthread_register_cancel(__pthread_unwind_buf_t *record) {
    keeping_cancel_type(register_and_defer, record);
}

static void static___pthread_unregister_cancel(__pthread_unwind_buf_t *record) {
    keeping_cancel_type(unregister_and_restore, record);
}

#else

// Where the linker leads such a name to its wrapper, it is told to take libc's function as well.
__attribute__((used)) static goro_any_function *const anchors[] = {
    (goro_any_function *)mtx_timedlock,      // The mutex's timed call, and through it the try.
    (goro_any_function *)pthread_key_create, // The read-write lock's calls.
    (goro_any_function *)cnd_timedwait,      // The rest.
};

INTERNAL(pthread_mutex_timedlock);

// musl's own read-write locks are tried through the wrappers and released past them, so no stand-in will do.
INTERNAL(pthread_rwlock_rdlock);
INTERNAL(pthread_rwlock_wrlock);
INTERNAL(pthread_rwlock_tryrdlock);
INTERNAL(pthread_rwlock_trywrlock);
INTERNAL(pthread_rwlock_timedrdlock);
INTERNAL(pthread_rwlock_timedwrlock);
INTERNAL(pthread_rwlock_unlock);

static int static_pthread_mutex_lock(pthread_mutex_t *mutex) {
    return static_pthread_mutex_timedlock(mutex, NULL);
}

#endif

// An mtx_t is a pthread mutex.
static int c11_result(int error) {
    return !error               ? thrd_success
           : error == EBUSY     ? thrd_busy
           : error == ETIMEDOUT ? thrd_timedout
                                : thrd_error;
}

static int static_mtx_lock(void *mutex) {
    return c11_result(static_pthread_mutex_lock(mutex));
}

static int static_mtx_trylock(void *mutex) {
    return c11_result(static_pthread_mutex_trylock(mutex));
}

static int static_mtx_unlock(void *mutex) {
    return c11_result(static_pthread_mutex_unlock(mutex));
}

#if GORO_NAMES_KEPT
static int static_mtx_timedlock(void *mutex, const struct timespec *deadline) {
    return c11_result(static_pthread_mutex_timedlock(mutex, deadline));
}
#endif

#endif

#define DECLARE(name, ...) \
    extern goro_any_function real_##name __asm__("__real_" #name) __attribute__((weak));
GORO_WRAPPED(DECLARE)

#if GORO_NAMES_MOST
#define ORIGINAL_FIRM(name) static_##name
#else
#define ORIGINAL_FIRM(name) real_##name
#endif
#define ORIGINAL_LOOSE ORIGINAL_FIRM
#if GORO_NAMES_KEPT
#define ORIGINAL_KEPT(name) static_##name
#else
#define ORIGINAL_KEPT(name) real_##name
#endif

#define ORIGINAL(name, group, ...) (goro_any_function *)ORIGINAL_##group(name),
goro_any_function *const goro_static_originals[] = {GORO_WRAPPED(ORIGINAL)};
