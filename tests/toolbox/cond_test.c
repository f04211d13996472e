#include "crowd.h"

static go_mutex mutex;
static go_cond cond;
static go_waitgroup waiters;
static atomic_int woken;

static void wait_for_turn(int turn) {
    go_mutex_lock(&mutex);
    go_cond_wait(&cond, &mutex);
    assert_false(go_mutex_trylock(&mutex));
    if (turn >= 0)
        assert_int_equal(woken, turn);
    woken++;
    go_mutex_unlock(&mutex);
}

TEST(signal_wakes_one_waiter_the_oldest) {
    for (int i = 0; i < 8; i++) {
        go_wg_go(&waiters, wait_for_turn, i);
        await_waiting(GORO_WAIT_CONDITION, i + 1);
    }
    for (int i = 1; i <= 8; i++) {
        go_cond_signal(&cond);
        assert_eventually(woken == i);
        assert_int_equal(count_waiting(GORO_WAIT_CONDITION), 8 - i);
    }
}

TEST(a_signal_with_nobody_waiting_is_not_kept) {
    go_cond_signal(&cond);
    go_cond_broadcast(&cond);
    go_wg_go(&waiters, wait_for_turn, 0);
    assert_blocked(&waiters);
}

TEST(broadcast_wakes_each_waiter_once_and_no_newcomer) {
    for (int i = 0; i < 50; i++)
        go_wg_go(&waiters, wait_for_turn, -1);
    await_waiting(GORO_WAIT_CONDITION, 50);
    go_ctx *ctx = go_ctx_with_timeout(NULL, 5 * GO_MS);
    go_mutex_lock(&mutex);
    go_cond_broadcast(&cond);
    assert_int_equal(go_cond_wait_ctx(&cond, ctx, &mutex), -ETIMEDOUT);
    go_mutex_unlock(&mutex);
    go_wg_wait(&waiters);
    assert_int_equal(woken, 50);
    go_ctx_release(ctx);
}

static int turn;

static void pass_the_turn(int index) {
    go_mutex_lock(&mutex);
    for (int i = 0; i < 100; i++) {
        while (turn % CROWD != index)
            go_cond_wait(&cond, &mutex);
        turn++;
        go_cond_broadcast(&cond);
    }
    go_mutex_unlock(&mutex);
}

TEST(goroutines_and_threads_take_turns) {
    run_crowd(pass_the_turn);
    assert_int_equal(turn, 100 * CROWD);
}

static void wait_or_pass_the_signal_on(go_ctx *ctx) {
    go_mutex_lock(&mutex);
    int error = go_cond_wait_ctx(&cond, ctx, &mutex);
    assert_false(go_mutex_trylock(&mutex));
    if (!error)
        go_cond_signal(&cond);
    go_mutex_unlock(&mutex);
}

TEST(a_waiter_that_gives_up_uses_no_signal_and_holds_the_mutex) {
    for (int i = 0; i < 200; i++) {
        go_ctx *ctx = go_ctx_with_cancel(NULL);
        go_wg_go(&waiters, wait_or_pass_the_signal_on, ctx);
        while (count_waiting(GORO_WAIT_CONDITION) < 1)
            go_yield();
        go_wg_go(&waiters, wait_for_turn, i);
        while (count_waiting(GORO_WAIT_CONDITION) < 2)
            go_yield();
        go_wg_go(&waiters, go_cond_signal, &cond);
        go_wg_go(&waiters, go_ctx_cancel, ctx);
        if (i % 2)
            go_ctx_cancel(ctx);
        go_wg_wait(&waiters);
        go_ctx_release(ctx);
    }
    assert_int_equal(woken, 200);
}

static void release_under_the_mutex(go_ctx *ctx) {
    go_mutex_lock(&mutex);
    go_ctx_release(ctx);
    go_mutex_unlock(&mutex);
}

TEST(the_next_holder_of_the_mutex_may_release_the_waiter_s_context, PLAIN_THREAD) {
    go_mutex_lock(&mutex);
    for (int i = 0; i < 500; i++) {
        go_ctx *ctx = go_ctx_with_cancel(NULL);
        go(release_under_the_mutex, ctx);
        assert_int_equal(go_cond_wait_ctx(&cond, ctx, &mutex), -ECANCELED);
    }
}

FATAL_TEST(waiting_without_the_mutex_is_fatal, "sync: unlock of unlocked mutex", RUN_ONCE) {
    go_cond_wait(&cond, &mutex);
}
