// A NULL where a function or an object is needed panics in the caller, and changes nothing.
#include "support/harness.h"

static int (*no_function)(int);

static void count(int *calls) {
    ++*calls;
}

// Defines name(), which makes the call.
#define MISTAKE(name, ...)   \
    static void name(void) { \
        __VA_ARGS__;         \
    }

static go_waitgroup wg;
static go_once once;
static go_group *group;

MISTAKE(start, go(no_function, 1))
MISTAKE(start_counted, go_wg_go(&wg, no_function, 1))
MISTAKE(start_in_group, go_group_go(group, no_function, 1))
MISTAKE(try_in_group, go_group_try_go(group, no_function, 1))
MISTAKE(start_in_group_until, go_group_go_ctx(group, NULL, no_function, 1))
MISTAKE(start_later, go_after_func(GO_HOUR, no_function, 1))
MISTAKE(defer, go_defer(no_function, 1))
MISTAKE(recover, go_recover(NULL, no_function, 1))
MISTAKE(do_once, go_once_do(&once, no_function, 1))
MISTAKE(do_once_until, go_once_do_ctx(&once, NULL, no_function, 1))

TEST(a_null_function_panics_in_the_caller, RUN_ONCE) {
    assert_panics("go of nil func value", start);
    assert_panics("go_spawn", go_spawn, NULL, NULL, NULL);
    assert_panics("go_after_func of nil func", start_later);
    assert_panics("go_defer of nil func", defer);
    assert_panics("go_recover of nil func", recover);
}

TEST(a_null_function_is_not_counted, RUN_ONCE) {
    assert_panics("go_wg_go of nil func", start_counted);
    go_wg_wait(&wg);

    group = go_group_new(NULL, 1);
    assert_panics("go_group_go of nil func", start_in_group);
    assert_panics("go_group_try_go of nil func", try_in_group);
    assert_panics("go_group_go_ctx of nil func", start_in_group_until);
    assert_int_equal(go_group_wait(group), 0);
}

TEST(a_null_function_does_not_use_up_a_once, RUN_ONCE) {
    int calls = 0;
    for (int round = 0; round < 2; round++) {
        assert_panics("go_once_do of nil func", do_once);
        assert_panics("go_once_do_ctx of nil func", do_once_until);
        go_once_do(&once, count, &calls);
        assert_int_equal(calls, 1);
    }
}

TEST(a_null_main_function_panics, PLAIN_THREAD | RUN_ONCE) {
    assert_panics("go_main of nil func", go_main, NULL, 0, NULL);
}

TEST(a_null_call_panics, RUN_ONCE) {
    go_deferred deferred;
    assert_panics("go: the go_call is NULL", go_start, NULL, NULL);
    assert_panics("go_wg_go: the go_call is NULL", go_wg_start, &wg, NULL);
    assert_panics("go_after_func: the go_call is NULL", go_after_call, GO_HOUR, NULL);
    assert_panics("go_defer: the go_call is NULL", go_defer_push, &deferred, NULL);
    assert_panics("go_recover: the go_call is NULL", go_recover_call, NULL, NULL);
    assert_panics("go_once_do: the go_call is NULL", go_once_call, &once, NULL);
}

MISTAKE(start_in_no_wait_group, go_wg_go(NULL, count, NULL))
MISTAKE(do_no_once, go_once_do(NULL, count, NULL))
MISTAKE(do_no_once_until, go_once_do_ctx(NULL, NULL, count, NULL))

TEST(a_null_wait_group_or_once_panics, RUN_ONCE) {
    assert_panics("go_wg_add: the wait group is NULL", go_wg_add, NULL, 1);
    assert_panics("go_wg_done: the wait group is NULL", go_wg_done, NULL);
    assert_panics("go_wg_wait: the wait group is NULL", go_wg_wait, NULL);
    assert_panics("go_wg_wait_ctx: the wait group is NULL", go_wg_wait_ctx, NULL, NULL);
    assert_panics("go_wg_go: the wait group is NULL", start_in_no_wait_group);
    assert_panics("go_once_do: the once is NULL", do_no_once);
    assert_panics("go_once_do_ctx: the once is NULL", do_no_once_until);
}

static go_mutex *no_mutex;

MISTAKE(lock_inline, go_mutex_lock(no_mutex))

TEST(a_null_lock_or_semaphore_panics, RUN_ONCE) {
    go_cond cond = {0};
    assert_panics("go_mutex_lock: the mutex is NULL", lock_inline);
    assert_panics("go_cond_wait: the mutex is NULL", go_cond_wait, &cond, NULL);
    assert_panics("go_mutex_lock: the mutex is NULL", go_mutex_lock, NULL);
    assert_panics("go_mutex_lock_ctx: the mutex is NULL", go_mutex_lock_ctx, NULL, NULL);
    assert_panics("go_mutex_trylock: the mutex is NULL", go_mutex_trylock, NULL);
    assert_panics("go_mutex_unlock: the mutex is NULL", go_mutex_unlock, NULL);
    assert_panics("go_rwmutex_rlock: the mutex is NULL", go_rwmutex_rlock, NULL);
    assert_panics("go_rwmutex_rlock_ctx: the mutex is NULL", go_rwmutex_rlock_ctx, NULL, NULL);
    assert_panics("go_rwmutex_tryrlock: the mutex is NULL", go_rwmutex_tryrlock, NULL);
    assert_panics("go_rwmutex_runlock: the mutex is NULL", go_rwmutex_runlock, NULL);
    assert_panics("go_rwmutex_lock: the mutex is NULL", go_rwmutex_lock, NULL);
    assert_panics("go_rwmutex_lock_ctx: the mutex is NULL", go_rwmutex_lock_ctx, NULL, NULL);
    assert_panics("go_rwmutex_trylock: the mutex is NULL", go_rwmutex_trylock, NULL);
    assert_panics("go_rwmutex_unlock: the mutex is NULL", go_rwmutex_unlock, NULL);
    assert_panics("go_cond_wait: the condition variable is NULL", go_cond_wait, NULL, NULL);
    assert_panics("go_cond_wait_ctx: the condition variable is NULL", go_cond_wait_ctx, NULL, NULL, NULL);
    assert_panics("go_cond_signal: the condition variable is NULL", go_cond_signal, NULL);
    assert_panics("go_cond_broadcast: the condition variable is NULL", go_cond_broadcast, NULL);
    assert_panics("go_sema_acquire: the semaphore is NULL", go_sema_acquire, NULL, 1);
    assert_panics("go_sema_acquire_ctx: the semaphore is NULL", go_sema_acquire_ctx, NULL, NULL, 1);
    assert_panics("go_sema_try_acquire: the semaphore is NULL", go_sema_try_acquire, NULL, 1);
    assert_panics("go_sema_release: the semaphore is NULL", go_sema_release, NULL, 1);
}

TEST(reading_statistics_into_null_panics, RUN_ONCE) {
    assert_panics("go_stats_read: the go_stats is NULL", go_stats_read, NULL);
}

static const char *no_format;

MISTAKE(panic_with_nothing, go_panic(no_format, 0))

TEST(a_panic_with_a_null_format_says_so, RUN_ONCE) {
    assert_panics("go_panic: the format is NULL", panic_with_nothing);
}
