/**
 * @file
 * @brief Wait groups, locks, condition variables, once, semaphores and groups.
 *
 * Each type but #go_group is ready when zeroed (`go_mutex mu = {0};`), needs no destructor, and must not be
 * copied or moved while in use. Once the last unlock or done that you expected has taken effect, you may free
 * the object, though that call has yet to return.
 *
 * In optimised code the lock and unlock calls are also macros, which inline the uncontended case. Define
 * `GORO_NO_INLINE` to have only the functions.
 *
 * A `_ctx` call whose context is already done returns its error at once, even if it need not have waited.
 */
#ifndef GORO_SYNC_H
#define GORO_SYNC_H

#include "base.h"
#include "call.h"
#include "inline.h"

GORO_HIDE_EXPANSIONS
GORO_BEGIN_DECLS

/** A count of unfinished tasks. It must outlive every go_wg_done(), and can be used again. */
typedef struct go_waitgroup {
    uint64_t opaque[4]; /**< The runtime's. */
} go_waitgroup;

/** Adds `n`, which may be negative; at zero all waiters wake. Never blocks. Panics below zero. */
GO_API void go_wg_add(go_waitgroup *wg, long n);

/** Takes one from the count, as go_wg_add() does. */
GO_API void go_wg_done(go_waitgroup *wg);

/** Blocks until the count is zero. */
GO_API void go_wg_wait(go_waitgroup *wg);

/**
 * go_wg_wait() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error.
 */
GO_API int go_wg_wait_ctx(go_waitgroup *wg, go_ctx *ctx);

/**
 * `go_wg_go(wg, f, args...)` starts `f(args...)` as go() does, and counts it in `wg` until it ends. Never
 * blocks.
 */
#define go_wg_go(wg, ...) GORO_APPLY(go_wg_start, (wg), __VA_ARGS__)

/** The function behind go_wg_go(). It copies `*call`. */
GO_API void go_wg_start(go_waitgroup *wg, const go_call *call);

/** A lock that starves no waiter. It is not recursive, and any goroutine may unlock it. */
typedef struct go_mutex {
    uint64_t opaque[4]; /**< The runtime's. */
} go_mutex;

/** Takes the lock, blocking until it is free. */
GO_API void go_mutex_lock(go_mutex *mutex);

/**
 * go_mutex_lock() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with the lock not taken.
 */
GO_API int go_mutex_lock_ctx(go_mutex *mutex, go_ctx *ctx);

/** Takes the lock if it is free, and returns whether it did. Never blocks. */
GO_API bool go_mutex_trylock(go_mutex *mutex);

/** Releases the lock. Never blocks. It is fatal if the lock is not held. */
GO_API void go_mutex_unlock(go_mutex *mutex);

/** A lock for many readers or one writer. A waiting writer holds back new readers. */
typedef struct go_rwmutex {
    uint64_t opaque[10]; /**< The runtime's. */
} go_rwmutex;

/** Takes the lock for writing, blocking until nobody holds it. */
GO_API void go_rwmutex_lock(go_rwmutex *mutex);

/**
 * go_rwmutex_lock() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with the lock not taken.
 */
GO_API int go_rwmutex_lock_ctx(go_rwmutex *mutex, go_ctx *ctx);

/** Takes the lock for writing if that needs no wait, and returns whether it did. Never blocks. */
GO_API bool go_rwmutex_trylock(go_rwmutex *mutex);

/** Releases the write lock. Never blocks. It is fatal if no writer holds the lock. */
GO_API void go_rwmutex_unlock(go_rwmutex *mutex);

/** Takes the lock for reading, blocking while a writer holds it or waits for it. Not recursive. */
GO_API void go_rwmutex_rlock(go_rwmutex *mutex);

/**
 * go_rwmutex_rlock() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with the lock not taken.
 */
GO_API int go_rwmutex_rlock_ctx(go_rwmutex *mutex, go_ctx *ctx);

/** Takes the lock for reading if that needs no wait, and returns whether it did. Never blocks. */
GO_API bool go_rwmutex_tryrlock(go_rwmutex *mutex);

/** Releases one read lock. Never blocks. It is fatal if no reader holds the lock. */
GO_API void go_rwmutex_runlock(go_rwmutex *mutex);

/** A condition variable. */
typedef struct go_cond {
    uint64_t opaque[4]; /**< The runtime's. */
} go_cond;

/**
 * Unlocks `mutex`, which the caller holds, blocks until signalled, and takes it again. The condition may have
 * changed by then, so call it in a loop.
 */
GO_API void go_cond_wait(go_cond *cond, go_mutex *mutex);

/**
 * go_cond_wait() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with no signal used up. Either way `mutex` is held again.
 */
GO_API int go_cond_wait_ctx(go_cond *cond, go_ctx *ctx, go_mutex *mutex);

/** Wakes the oldest waiter, if there is one. Never blocks. */
GO_API void go_cond_signal(go_cond *cond);

/** Wakes every waiter. Never blocks. */
GO_API void go_cond_broadcast(go_cond *cond);

/** Lets one call run, however many are asked for. */
typedef struct go_once {
    uint32_t opaque; /**< The runtime's. */
} go_once;

/**
 * `go_once_do(once, f, args...)` calls `f(args...)` here if no call has been made on `once`, and otherwise
 * blocks until that call has ended. A panic counts as its end. The arguments follow the rules in call.h, and
 * are evaluated either way.
 */
#define go_once_do(once, ...) GORO_APPLY(goro_once_do, (once), __VA_ARGS__)

/**
 * `go_once_do_ctx(once, ctx, f, args...)` is go_once_do() that stops waiting for another's call when `ctx` is
 * done.
 *
 * @return 0, or the context's error.
 */
#define go_once_do_ctx(once, ctx, ...) GORO_APPLY(go_once_call_ctx, (once, ctx), __VA_ARGS__)

/** The function behind go_once_do(). */
GO_API void go_once_call(go_once *once, const go_call *call);

/** @cond INTERNAL */
#define GORO_ONCE_ENDED 1

// A NULL once or function goes on to the library, which panics. The record is shorter than a go_call, so its
// function is read as a word.
GORO_INLINE void goro_once_do(go_once *once, const go_call *call) {
    bool ended = once && __atomic_load_n(&once->opaque, __ATOMIC_ACQUIRE) == GORO_ONCE_ENDED;
    if (__builtin_expect(!ended || !*(const uint64_t *)(const void *)call, 0))
        go_once_call(once, call);
}
/** @endcond */

/** The function behind go_once_do_ctx(). */
GO_API int go_once_call_ctx(go_once *once, go_ctx *ctx, const go_call *call);

/** A counting semaphore. It starts empty, and serves waiters in the order they came. */
typedef struct go_sema {
    uint64_t opaque[4]; /**< The runtime's. */
} go_sema;

/** Takes `n` units, blocking until earlier waiters are served and there are enough. Panics if `n < 0`. */
GO_API void go_sema_acquire(go_sema *sema, long n);

/**
 * go_sema_acquire() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with nothing taken.
 */
GO_API int go_sema_acquire_ctx(go_sema *sema, go_ctx *ctx, long n);

/** Takes `n` units if that needs no wait, and returns whether it did. Never blocks. */
GO_API bool go_sema_try_acquire(go_sema *sema, long n);

/** Adds `n` units. Never blocks. Panics if `n < 0`. */
GO_API void go_sema_release(go_sema *sema, long n);

/** Goroutines that work on one task and stop at its first error: Go's `errgroup`. */
typedef struct go_group go_group;

/**
 * Makes a group that runs at most `limit` functions at once, or any number if it is 0. go_group_wait() frees
 * it. Never blocks.
 */
GO_API go_group *go_group_new(go_ctx *parent, int limit);

/**
 * Returns the group's context, a child of `parent` that is cancelled by the first error or the end of
 * go_group_wait(). It is borrowed from the group: release it only if you have retained it. Never blocks.
 */
GO_API go_ctx *go_group_ctx(go_group *group);

/**
 * `go_group_go(group, f, args...)` starts `f(args...)` as go() does, even if the group is cancelled. `f`
 * returns an `int`, 0 for success. Blocks while the group is at its limit.
 */
#define go_group_go(group, ...) GORO_APPLY_INT(go_group_start, (group), __VA_ARGS__)

/**
 * `go_group_try_go(group, f, args...)` is go_group_go() that never blocks.
 *
 * @return False, with nothing started, if the group is at its limit.
 */
#define go_group_try_go(group, ...) GORO_APPLY_INT(go_group_try_start, (group), __VA_ARGS__)

/** The function behind go_group_go(). It copies `*call`, whose function returns an `int`. */
GO_API void go_group_start(go_group *group, const go_call *call);

/**
 * `go_group_go_ctx(group, ctx, f, args...)` is go_group_go() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error with nothing started.
 */
#define go_group_go_ctx(group, ctx, ...) GORO_APPLY_INT(go_group_start_ctx, (group, ctx), __VA_ARGS__)

/** The function behind go_group_go_ctx(). */
GO_API int go_group_start_ctx(go_group *group, go_ctx *ctx, const go_call *call);

/** The function behind go_group_try_go(). */
GO_API bool go_group_try_start(go_group *group, const go_call *call);

/**
 * Blocks until every function has returned, then frees the group. A later call on it panics, and so does a
 * second go_group_wait() meanwhile.
 *
 * @return The first result that was not 0, or 0.
 */
GO_API int go_group_wait(go_group *group);

/**
 * Blocks until every function has returned or `ctx` is done. Either way the group remains, and
 * go_group_wait() gives its result and frees it.
 *
 * @return 0, or the context's error.
 */
GO_API int go_group_wait_ctx(go_group *group, go_ctx *ctx);

GORO_END_DECLS

/** @cond INTERNAL */
#ifndef GORO_NO_INLINE
#define GORO_INLINE_STEP(type, name, step)                                    \
    GORO_INLINE void goro_inline_##name(type *mutex) {                        \
        if (__builtin_expect(!mutex || !goro_step_privately(mutex, step), 0)) \
            go_##name(mutex);                                                 \
    }
GORO_INLINE_STEP(go_mutex, mutex_lock, GORO_LOCK)
GORO_INLINE_STEP(go_mutex, mutex_unlock, GORO_UNLOCK)
GORO_INLINE_STEP(go_rwmutex, rwmutex_lock, GORO_WRITE_LOCK)
GORO_INLINE_STEP(go_rwmutex, rwmutex_unlock, GORO_WRITE_UNLOCK)
GORO_INLINE_STEP(go_rwmutex, rwmutex_rlock, GORO_READ_LOCK)
GORO_INLINE_STEP(go_rwmutex, rwmutex_runlock, GORO_READ_UNLOCK)
#define go_mutex_lock(...) goro_inline_mutex_lock(__VA_ARGS__)
#define go_mutex_unlock(...) goro_inline_mutex_unlock(__VA_ARGS__)
#define go_rwmutex_lock(...) goro_inline_rwmutex_lock(__VA_ARGS__)
#define go_rwmutex_unlock(...) goro_inline_rwmutex_unlock(__VA_ARGS__)
#define go_rwmutex_rlock(...) goro_inline_rwmutex_rlock(__VA_ARGS__)
#define go_rwmutex_runlock(...) goro_inline_rwmutex_runlock(__VA_ARGS__)
#endif
/** @endcond */

#endif
