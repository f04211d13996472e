#include "crowd.h"

#include <stdlib.h>

static go_mutex mutex;
static long counter;

static void increment_slowly(int round) {
    long seen = counter;
    if (round % 64 == 0)
        go_yield();
    counter = seen + 1;
}

static void count_under_lock(int index) {
    (void)index;
    for (int i = 0; i < 5000; i++) {
        go_mutex_lock(&mutex);
        increment_slowly(i);
        go_mutex_unlock(&mutex);
    }
}

TEST(a_zeroed_mutex_excludes_goroutines_and_threads) {
    run_crowd(count_under_lock);
    assert_int_equal(counter, CROWD * 5000);
}

TEST(trylock_fails_only_on_a_held_mutex, PLAIN_THREAD | RUN_ONCE) {
    for (int i = 0; i < 1000; i++) {
        assert_true(go_mutex_trylock(&mutex));
        assert_false(go_mutex_trylock(&mutex));
        go_mutex_unlock(&mutex);
    }
}

TEST(another_goroutine_may_unlock_it) {
    go_mutex_lock(&mutex);
    go(go_mutex_unlock, &mutex);
    go_mutex_lock(&mutex);
    assert_false(go_mutex_trylock(&mutex));
}

static atomic_bool stop;

static void keep_relocking(void) {
    while (!stop) {
        go_mutex_lock(&mutex);
        go_sleep(100 * GO_US);
        go_mutex_unlock(&mutex);
    }
}

static void lock_twice(int index) {
    (void)index;
    for (int i = 0; i < 2; i++) {
        go_sleep(100 * GO_US);
        go_mutex_lock(&mutex);
        counter++;
        go_mutex_unlock(&mutex);
    }
}

TEST(a_goroutine_that_keeps_relocking_starves_nobody) {
    go_waitgroup hog = {0};
    go_wg_go(&hog, keep_relocking);
    run_crowd(lock_twice);
    assert_int_equal(counter, 2 * CROWD);
    stop = true;
    go_wg_wait(&hog);
}

static void unlock_free_mutex(void) {
    go_mutex_unlock(&mutex);
}

FATAL_TEST(unlocking_a_free_mutex_is_fatal_and_not_recoverable,
           "fatal error: sync: unlock of unlocked mutex") {
    go_recover(NULL, unlock_free_mutex);
}

TEST(a_lock_that_gives_up_returns_the_error_of_its_context) {
    go_ctx *ctx = go_ctx_with_timeout(NULL, GO_MS);
    go_mutex_lock(&mutex);
    assert_int_equal(go_mutex_lock_ctx(&mutex, ctx), -ETIMEDOUT);
    go_mutex_unlock(&mutex);
    assert_int_equal(go_mutex_lock_ctx(&mutex, ctx), -ETIMEDOUT);
    assert_int_equal(go_mutex_lock_ctx(&mutex, NULL), 0);
    go_ctx_release(ctx);
}

static void expect_cancelled_lock(go_ctx *ctx) {
    assert_int_equal(go_mutex_lock_ctx(&mutex, ctx), -ECANCELED);
}

TEST(releasing_the_context_ends_a_blocked_lock) {
    go_waitgroup waiter = {0};
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_mutex_lock(&mutex);
    go_wg_go(&waiter, expect_cancelled_lock, ctx);
    await_waiting(GORO_WAIT_MUTEX, 1);
    go_ctx_release(ctx);
    go_wg_wait(&waiter);
}

static atomic_long successes;

static void count_or_give_up(int index) {
    for (int i = 0; i < 1000; i++) {
        go_ctx *ctx = index % 3 ? brief_context(i) : NULL;
        if (go_mutex_lock_ctx(&mutex, ctx) == 0) {
            increment_slowly(i * 16);
            successes++;
            go_mutex_unlock(&mutex);
        }
        go_ctx_release(ctx);
    }
}

TEST(timeouts_that_race_with_unlocks_lose_no_wake_up) {
    run_crowd(count_or_give_up);
    assert_int_equal(counter, successes);
    assert_true(go_mutex_trylock(&mutex));
}

TEST(a_mutex_may_be_freed_once_the_unlock_has_taken_effect) {
    for (int i = 0; i < 5000; i++) {
        go_mutex *brief = calloc(1, sizeof *brief);
        go_mutex_lock(brief);
        go(go_mutex_unlock, brief);
        go_mutex_lock(brief);
        assert_false(go_mutex_trylock(brief));
        free(brief);
    }
}

static void count_once(void) {
    go_mutex_lock(&mutex);
    counter++;
    go_mutex_unlock(&mutex);
}

TEST(ten_thousand_waiters_all_get_the_lock, RUN_ONCE) {
    go_waitgroup waiters = {0};
    go_mutex_lock(&mutex);
    for (int i = 0; i < 10000; i++)
        go_wg_go(&waiters, count_once);
    await_waiting(GORO_WAIT_MUTEX, 10000);
    go_mutex_unlock(&mutex);
    go_wg_wait(&waiters);
    assert_int_equal(counter, 10000);
}
