#include "holds.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <threads.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static const struct timespec past = {1, 0};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t c11_mutex;
static cnd_t c11_condition;

__attribute__((constructor)) static void make_c11_objects(void) {
    CHECK(mtx_init(&c11_mutex, mtx_timed) == thrd_success && cnd_init(&c11_condition) == thrd_success);
}

static int (*volatile lock_by_pointer)(pthread_rwlock_t *) = pthread_rwlock_wrlock;

static void wait_on_condition(void) {
    CHECK(pthread_cond_timedwait(&condition, &mutex, &past) == ETIMEDOUT);
}

static void wait_on_c11_condition(void) {
    CHECK(cnd_timedwait(&c11_condition, &c11_mutex, &past) == thrd_timedout);
}

static void fail_to_lock(void) {
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY && pthread_mutex_timedlock(&mutex, &past) == ETIMEDOUT);
}

static void fail_to_write(void) {
    CHECK(pthread_rwlock_trywrlock(&rwlock) == EBUSY &&
          pthread_rwlock_timedwrlock(&rwlock, &past) == ETIMEDOUT);
}

static void fail_to_lock_c11(void) {
    CHECK(mtx_trylock(&c11_mutex) == thrd_busy && mtx_timedlock(&c11_mutex, &past) == thrd_timedout);
}

static void change_mask(int (*call)(int, const sigset_t *, sigset_t *), int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    CHECK(call(how, &set, NULL) == 0);
    CHECK(call(SIG_BLOCK, NULL, &set) == 0 && sigismember(&set, SIGUSR1) == (how == SIG_BLOCK));
}

static void set_cancel_state(int from, int to) {
    int earlier;
    CHECK(pthread_setcancelstate(to, &earlier) == 0 && earlier == from);
}

#define OK(call) CHECK((call) == 0)
#define UNLOCK OK(pthread_mutex_unlock(&mutex))
#define UNLOCK_RW OK(pthread_rwlock_unlock(&rwlock))
#define UNLOCK_C11 OK(mtx_unlock(&c11_mutex))

#define HOLDS(X)                                                                                            \
    X(mutex, OK(pthread_mutex_lock(&mutex)), UNLOCK)                                                        \
    X(tried_mutex, (OK(pthread_mutex_trylock(&mutex)), fail_to_lock()), UNLOCK)                             \
    X(timed_mutex, (OK(pthread_mutex_timedlock(&mutex, &past)), wait_on_condition()), UNLOCK)               \
    X(read, (OK(pthread_rwlock_rdlock(&rwlock)), fail_to_write()), UNLOCK_RW)                               \
    X(tried_read, OK(pthread_rwlock_tryrdlock(&rwlock)), UNLOCK_RW)                                         \
    X(timed_read, OK(pthread_rwlock_timedrdlock(&rwlock, &past)), UNLOCK_RW)                                \
    X(write, (OK(pthread_rwlock_wrlock(&rwlock)), CHECK(pthread_rwlock_tryrdlock(&rwlock))), UNLOCK_RW)     \
    X(tried_write, OK(pthread_rwlock_trywrlock(&rwlock)), UNLOCK_RW)                                        \
    X(timed_write, OK(pthread_rwlock_timedwrlock(&rwlock, &past)), UNLOCK_RW)                               \
    X(pointer_in_data, OK(lock_by_pointer(&rwlock)), UNLOCK_RW)                                             \
    X(c11, (OK(mtx_lock(&c11_mutex)), wait_on_c11_condition()), UNLOCK_C11)                                 \
    X(tried_c11, (OK(mtx_trylock(&c11_mutex)), fail_to_lock_c11()), UNLOCK_C11)                             \
    X(timed_c11, (OK(mtx_timedlock(&c11_mutex, &past)), wait_on_c11_condition()), UNLOCK_C11)               \
    X(file, flockfile(stdin), funlockfile(stdin))                                                           \
    X(tried_file, OK(ftrylockfile(stdin)), funlockfile(stdin))                                              \
    X(nested_file, (flockfile(stdin), flockfile(stdin), funlockfile(stdin)), funlockfile(stdin))            \
    X(locale, uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)), freelocale(uselocale(LC_GLOBAL_LOCALE))) \
    X(thread_mask, change_mask(pthread_sigmask, SIG_BLOCK), change_mask(pthread_sigmask, SIG_UNBLOCK))      \
    X(process_mask, change_mask(sigprocmask, SIG_BLOCK), change_mask(sigprocmask, SIG_UNBLOCK))             \
    X(held_signal, OK(sighold(SIGUSR1)), OK(sigrelse(SIGUSR1)))                                             \
    X(set_signal, CHECK(sigset(SIGUSR1, SIG_HOLD) == SIG_DFL), CHECK(sigset(SIGUSR1, SIG_DFL) == SIG_HOLD)) \
    BSD_HOLDS(X)                                                                                            \
    X(cancel_state, set_cancel_state(PTHREAD_CANCEL_ENABLE, PTHREAD_CANCEL_DISABLE),                        \
      set_cancel_state(PTHREAD_CANCEL_DISABLE, PTHREAD_CANCEL_ENABLE))                                      \
    CLOCKED_HOLDS(X)

#ifdef __GLIBC__
static int first_signals;
#define BSD_HOLDS(X)                                               \
    X(first_signals, first_signals = sigblock(1 << (SIGUSR1 - 1)), \
      CHECK(sigsetmask(first_signals) >> (SIGUSR1 - 1) & 1))
#else
#define BSD_HOLDS(X)
#endif

#if __GLIBC_MINOR__ >= 30
#define CLOCKED_HOLDS(X)                                                                        \
    X(clocked_mutex, OK(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &past)), UNLOCK)       \
    X(clocked_read, OK(pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &past)), UNLOCK_RW) \
    X(clocked_write, OK(pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &past)), UNLOCK_RW)
#else
#define CLOCKED_HOLDS(X)
#endif

#define DEFINE(name, take, release)    \
    static void take_##name(void) {    \
        take;                          \
    }                                  \
    static void release_##name(void) { \
        release;                       \
    }
HOLDS(DEFINE)

#define LIST(name, ...) {#name, take_##name, release_##name},
const struct hold holds[] = {HOLDS(LIST){}};

const struct hold *find_holds(void) {
    return holds;
}
