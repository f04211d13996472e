#include "crowd.h"

#include <limits.h>

static go_sema sema;
static go_waitgroup waiters;

TEST(it_starts_empty_and_counts_weights, PLAIN_THREAD | RUN_ONCE) {
    assert_false(go_sema_try_acquire(&sema, 1));
    go_sema_release(&sema, 5);
    go_sema_acquire(&sema, 3);
    assert_false(go_sema_try_acquire(&sema, 3));
    assert_true(go_sema_try_acquire(&sema, 2));
    go_sema_acquire(&sema, 0);
}

TEST(a_small_request_does_not_pass_a_large_one) {
    go_waitgroup large = {0};
    go_wg_go(&large, go_sema_acquire, &sema, 3);
    await_waiting(GORO_WAIT_SEMAPHORE, 1);
    go_sema_release(&sema, 2);
    assert_false(go_sema_try_acquire(&sema, 1));
    go_wg_go(&waiters, go_sema_acquire, &sema, 1);
    await_waiting(GORO_WAIT_SEMAPHORE, 2);
    go_sema_release(&sema, 1);
    go_wg_wait(&large);
    assert_blocked(&waiters);
    go_sema_release(&sema, 1);
    go_wg_wait(&waiters);
}

static void expect_cancelled_acquire(go_ctx *ctx) {
    assert_int_equal(go_sema_acquire_ctx(&sema, ctx, 10), -ECANCELED);
}

TEST(a_request_that_gives_up_lets_those_behind_it_through) {
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_sema_release(&sema, 3);
    go_wg_go(&waiters, expect_cancelled_acquire, ctx);
    await_waiting(GORO_WAIT_SEMAPHORE, 1);
    for (int i = 0; i < 3; i++)
        go_wg_go(&waiters, go_sema_acquire, &sema, 1);
    await_waiting(GORO_WAIT_SEMAPHORE, 4);
    go_ctx_release(ctx);
    go_wg_wait(&waiters);
    assert_false(go_sema_try_acquire(&sema, 1));
}

static atomic_long in_use;

static void borrow_units(int index) {
    for (int i = 0; i < 500; i++) {
        go_ctx *ctx = index % 2 ? brief_context(i) : NULL;
        long weight = 1 + (i + index) % 4;
        if (go_sema_acquire_ctx(&sema, ctx, weight) == 0) {
            assert_true(atomic_fetch_add(&in_use, weight) + weight <= 5);
            if (i % 4 == 0)
                go_yield();
            in_use -= weight;
            go_sema_release(&sema, weight);
        }
        go_ctx_release(ctx);
    }
}

TEST(timeouts_neither_lose_nor_double_a_unit) {
    go_sema_release(&sema, 5);
    run_crowd(borrow_units);
    assert_true(go_sema_try_acquire(&sema, 5));
    assert_false(go_sema_try_acquire(&sema, 1));
}

TEST(a_negative_weight_or_an_overflow_panics, RUN_ONCE) {
    assert_panics("negative weight -1", go_sema_acquire, &sema, -1);
    assert_panics("negative weight -2", go_sema_release, &sema, -2);
    go_sema_release(&sema, LONG_MAX);
    assert_panics("too many units", go_sema_release, &sema, 1);
}
