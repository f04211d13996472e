// A pthread lock belongs to a thread, so a goroutine that holds one must not move. These wrappers count the
// locks that a thread holds in its M's `pins`. They are goro's only interposition.
//
// Each finds the function that it stands in for at its first call, which may come before any constructor and
// from inside another malloc:
// - in a fully static program, libc's function under its internal name;
// - beside a sanitizer that is linked into the same file, the interceptor that the wrapper has displaced;
// - otherwise the next definition in the dynamic linker's order.
#include "base/print.h"
#include "core/machine.h"
#include "os/errors.h"
#include "os/thread_rwlock.h"

#include <dlfcn.h>
#include <threads.h>

// The runtime refers to this, which draws the file out of libgoro.a.
int goro_pthread_wrappers_linked;

typedef void function(void);

// libc's own names. No shared libc exports the timed one, so it tells a static program from a dynamic one.
extern function libc_mutex_lock __asm__("__pthread_mutex_lock") __attribute__((weak));
extern function libc_mutex_trylock __asm__("__pthread_mutex_trylock") __attribute__((weak));
extern function libc_mutex_clocklock __asm__("__pthread_mutex_clocklock") __attribute__((weak));
extern function libc_mutex_unlock __asm__("__pthread_mutex_unlock") __attribute__((weak));
extern int libc_mutex_timedlock(pthread_mutex_t *,
                                const struct timespec *) __asm__("__pthread_mutex_timedlock")
    __attribute__((weak));

// A weak reference does not make the linker take a function from libc.a. These C11 functions call the ones
// above, so naming them does.
__attribute__((used)) static function *const anchors[] = {
    (function *)mtx_lock,   (function *)mtx_trylock,   (function *)mtx_timedlock,
    (function *)mtx_unlock, (function *)cnd_timedwait,
};

// Nothing draws libc's try and timed read-write calls into a static program once their public names are
// taken. Such a program gets a lock of ours in their place.
#define STATIC_RWLOCK_CALLS(mode, write)                                                              \
    static int static_try##mode(struct goro_thread_rwlock *lock) {                                    \
        return goro_thread_rwlock_try(lock, write);                                                   \
    }                                                                                                 \
    static int static_timed##mode(struct goro_thread_rwlock *lock, const struct timespec *deadline) { \
        return goro_thread_rwlock_wait(lock, write, CLOCK_REALTIME, deadline);                        \
    }                                                                                                 \
    static int static_##mode(struct goro_thread_rwlock *lock) {                                       \
        return static_timed##mode(lock, NULL);                                                        \
    }                                                                                                 \
    [[maybe_unused]] static int static_clock##mode(struct goro_thread_rwlock *lock, clockid_t clock,  \
                                                   const struct timespec *deadline) {                 \
        return goro_thread_rwlock_wait(lock, write, clock, deadline);                                 \
    }

STATIC_RWLOCK_CALLS(rdlock, false)
STATIC_RWLOCK_CALLS(wrlock, true)

// In musl nothing draws in the untimed call, and the timed one takes a null deadline.
static int static_mutex_lock(pthread_mutex_t *mutex) {
    return libc_mutex_timedlock(mutex, NULL);
}

static bool in_this_file(function *other) {
    Dl_info ours, theirs;
    return dladdr((void *)in_this_file, &ours) && dladdr((void *)other, &theirs) &&
           ours.dli_fbase == theirs.dli_fbase;
}

static GORO_COLD function *find_original(const char *name, function *interceptor, function *when_static) {
    GORO_KEEP_ERRNO;
    if (libc_mutex_timedlock)
        return when_static;
    if (interceptor && in_this_file(interceptor))
        return interceptor;
    void *original = dlsym(RTLD_NEXT, name);
    if (!original) // libc was loaded ahead of this library.
        original = dlsym(RTLD_DEFAULT, name);
    if (!original)
        goro_fatal("cannot find libc's %s", name);
    return (function *)original;
}

static int count_lock(int result) {
    struct goro_machine *m = goro_machine();
    if (m && (result == 0 || result == EOWNERDEAD))
        m->pins++;
    return result;
}

// The lock may have been taken before the thread had an M, and go_lock_thread's pin is not ours to remove.
static int count_unlock(int result) {
    struct goro_machine *m = goro_machine();
    if (m && result == 0 && m->pins > (m->thread_locks > 0))
        m->pins--;
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
#define WRAP(name, count, when_static, parameters, arguments)                               \
    extern function intercept_##name __asm__("__interceptor_" #name) __attribute__((weak)); \
    __attribute__((visibility("default"), used)) int name parameters {                      \
        static _Atomic(function *) known;                                                   \
        function *original = load_relaxed(&known);                                          \
        if (unlikely(!original)) {                                                          \
            original = find_original(#name, intercept_##name, (function *)(when_static));   \
            store_relaxed(&known, original);                                                \
        }                                                                                   \
        return count(((int(*) parameters)original)arguments);                               \
    }

#define WRAP_PLAIN(type, name, count, when_static) WRAP(name, count, when_static, (type * lock), (lock))
#define WRAP_TIMED(type, name, when_static) \
    WRAP(name, count_lock, when_static, (type * lock, const struct timespec *deadline), (lock, deadline))
#define WRAP_CLOCKED(type, name, when_static)                                                            \
    WRAP(name, count_lock, when_static, (type * lock, clockid_t clock, const struct timespec *deadline), \
         (lock, clock, deadline))

WRAP_PLAIN(pthread_mutex_t, pthread_mutex_lock, count_lock,
           libc_mutex_lock ? libc_mutex_lock : (function *)static_mutex_lock)
WRAP_PLAIN(pthread_mutex_t, pthread_mutex_trylock, count_lock, libc_mutex_trylock)
WRAP_TIMED(pthread_mutex_t, pthread_mutex_timedlock, libc_mutex_timedlock)
WRAP_PLAIN(pthread_mutex_t, pthread_mutex_unlock, count_unlock, libc_mutex_unlock)

WRAP_PLAIN(pthread_rwlock_t, pthread_rwlock_rdlock, count_lock, static_rdlock)
WRAP_PLAIN(pthread_rwlock_t, pthread_rwlock_wrlock, count_lock, static_wrlock)
WRAP_PLAIN(pthread_rwlock_t, pthread_rwlock_tryrdlock, count_lock, static_tryrdlock)
WRAP_PLAIN(pthread_rwlock_t, pthread_rwlock_trywrlock, count_lock, static_trywrlock)
WRAP_TIMED(pthread_rwlock_t, pthread_rwlock_timedrdlock, static_timedrdlock)
WRAP_TIMED(pthread_rwlock_t, pthread_rwlock_timedwrlock, static_timedwrlock)
WRAP_PLAIN(pthread_rwlock_t, pthread_rwlock_unlock, count_unlock, goro_thread_rwlock_unlock)

#ifdef __GLIBC__
WRAP_CLOCKED(pthread_mutex_t, pthread_mutex_clocklock, libc_mutex_clocklock)
WRAP_CLOCKED(pthread_rwlock_t, pthread_rwlock_clockrdlock, static_clockrdlock)
WRAP_CLOCKED(pthread_rwlock_t, pthread_rwlock_clockwrlock, static_clockwrlock)
#else
// musl's condition wait unlocks by the internal name. Linked statically, it locks again through our wrapper.
extern int libc_cond_timedwait(pthread_cond_t *, pthread_mutex_t *,
                               const struct timespec *) __asm__("__pthread_cond_timedwait")
    __attribute__((weak));

static int static_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                                 const struct timespec *deadline) {
    struct goro_machine *m = goro_machine();
    uint32_t pins = m ? m->pins : 0;
    int result = libc_cond_timedwait(cond, mutex, deadline);
    if (m)
        m->pins = pins;
    return result;
}

WRAP(pthread_cond_timedwait, (int), static_cond_timedwait,
     (pthread_cond_t * cond, pthread_mutex_t *mutex, const struct timespec *deadline),
     (cond, mutex, deadline))
#endif
// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
