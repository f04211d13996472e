// Channels, locks, timers and contexts in the child of a fork, where the parent's waiters do not exist.
#include "fork/child.h"

#include "support/system.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_int ran;
static go_waitgroup waiters;

static void receive(go_chan(int) ch) {
    go_recv(ch, NULL);
    ran++;
}

static void send_seven(go_chan(int) ch) {
    go_send(ch, 7);
    ran++;
}

static void *select_on(void *channel) {
    go_chan(int) ch = channel;
    go_select(go_on_recv(ch, NULL), go_on_timeout(GO_HOUR));
    ran++;
    return NULL;
}

static void *overwrite_stack(void *unused) {
    char bytes[32 << 10];
    explicit_bzero(bytes, sizeof bytes);
    return unused;
}

TEST(no_value_goes_to_or_comes_from_a_waiter_of_the_parent, NATIVE_ONLY) {
    go_chan(int) in = go_chan_make(int, 1);
    go_chan(int) out = go_chan_make(int, 0);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, select_on, in));
    go_wg_go(&waiters, receive, in);
    go_wg_go(&waiters, select_on, in);
    go_wg_go(&waiters, send_seven, out);
    assert_eventually(others_are_asleep());
    in_child({
        assert_ok(pthread_create(&thread, NULL, overwrite_stack, NULL)); // libc gives it the other's stack.
        assert_ok(pthread_join(thread, NULL));
        int value = 0;
        go_send(in, 1);
        assert_ok(go_try_recv(in, &value));
        assert_int_equal(value, 1);
        assert_int_equal(go_try_recv(out, &value), -EAGAIN);
        go_close(in);
        go_close(out);
        assert_stays(ran == 0);
    });
    go_close(in);
    go_recv(out, NULL);
    go_wg_wait(&waiters);
    assert_ok(pthread_join(thread, NULL));
    assert_int_equal(ran, 4);
}

static go_mutex mutex;
static go_rwmutex rwmutex;
static go_sema semaphore;
static go_waitgroup gate;

static void *wait_for_mutex(void *unused) {
    go_mutex_lock(&mutex);
    ran++;
    go_mutex_unlock(&mutex);
    return unused;
}

static void wait_to_write(void) {
    go_rwmutex_lock(&rwmutex);
    ran++;
    go_rwmutex_unlock(&rwmutex);
}

static void wait_for_units(void) {
    go_sema_acquire(&semaphore, 2);
    ran++;
}

static void wait_at_gate(void) {
    go_wg_wait(&gate);
    ran++;
}

static void let_all_go(void) {
    go_mutex_unlock(&mutex);
    go_rwmutex_runlock(&rwmutex);
    go_sema_release(&semaphore, 1);
    go_wg_done(&gate);
}

TEST(what_the_forker_holds_is_free_once_it_lets_go, NATIVE_ONLY) {
    go_mutex_lock(&mutex);
    go_rwmutex_rlock(&rwmutex);
    go_sema_release(&semaphore, 1);
    go_wg_add(&gate, 1);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, wait_for_mutex, NULL));
    go_wg_go(&waiters, wait_for_mutex, NULL);
    go_wg_go(&waiters, wait_to_write);
    go_wg_go(&waiters, wait_for_units);
    go_wg_go(&waiters, wait_at_gate);
    await_waiting(GORO_WAIT_MUTEX, 1);
    await_waiting(GORO_WAIT_WRITE_LOCK, 1);
    await_waiting(GORO_WAIT_SEMAPHORE, 1);
    await_waiting(GORO_WAIT_WAITGROUP, 1);
    assert_eventually(others_are_asleep());
    in_child({
        assert_true(go_sema_try_acquire(&semaphore, 1));
        let_all_go();
        assert_true(go_mutex_trylock(&mutex));
        assert_true(go_rwmutex_trylock(&rwmutex));
        assert_stays(ran == 0);
    });
    let_all_go();
    go_wg_wait(&waiters);
    assert_ok(pthread_join(thread, NULL));
    assert_int_equal(ran, 5);
}

TEST(a_writer_of_the_parent_holds_back_no_reader_of_the_child) {
    go_rwmutex_rlock(&rwmutex);
    go_wg_go(&waiters, wait_to_write);
    await_waiting(GORO_WAIT_WRITE_LOCK, 1);
    assert_false(go_rwmutex_tryrlock(&rwmutex));
    in_child({
        assert_true(go_rwmutex_tryrlock(&rwmutex));
        go_rwmutex_runlock(&rwmutex);
        assert_false(go_rwmutex_trylock(&rwmutex));
        go_rwmutex_runlock(&rwmutex);
        assert_true(go_rwmutex_trylock(&rwmutex));
    });
    go_rwmutex_runlock(&rwmutex);
    go_wg_wait(&waiters);
}

TEST(a_mutex_whose_woken_waiter_was_left_behind_wakes_others, RUN_ONCE | NATIVE_ONLY) {
    go_maxprocs(1);
    go_mutex_lock(&mutex);
    go_wg_go(&waiters, wait_for_mutex, NULL);
    assert_blocked(&waiters);
    go_mutex_unlock(&mutex);
    go_mutex_lock(&mutex);
    in_child({
        go_waitgroup own = {0};
        go_wg_go(&own, wait_for_mutex, NULL);
        assert_blocked(&own);
        go_mutex_unlock(&mutex);
        go_wg_wait(&own);
    });
    go_mutex_unlock(&mutex);
    go_wg_wait(&waiters);
}

static void count_run(void) {
    ran++;
}

static void expect_timers(go_timer *timer, go_timer *ticker, go_timer *stopped) {
    assert_eventually(ran > 0);
    go_recv(go_timer_chan(timer), NULL);
    for (int i = 0; i < 3; i++)
        go_recv(go_timer_chan(ticker), NULL);
    assert_false(go_timer_stop(stopped));
    assert_false(go_timer_stop(timer));
}

TEST(timers_go_on_in_both_processes) {
    go_timer *timer = go_timer_new(20 * GO_MS), *ticker = go_ticker_new(GO_MS);
    go_timer *stopped = go_timer_new(GO_HOUR), *distant = go_timer_new(GO_HOUR);
    go_timer *calling = go_after_func(20 * GO_MS, count_run);
    assert_true(go_timer_stop(stopped));
    // On a loaded machine the function may have been started, and not have run.
    in_child(go_timer_reset(calling, GO_MS); expect_timers(timer, ticker, stopped);
             assert_true(go_timer_stop(distant)));
    expect_timers(timer, ticker, stopped);
    go_timer *all[] = {timer, ticker, stopped, distant, calling};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        go_timer_free(all[i]);
}

TEST(an_after_func_is_pending_in_the_child_unless_it_is_detached, NATIVE_ONLY) {
    go_timer *held = go_after_func(GO_HOUR, count_run);
    go_timer_detach(go_after_func(5 * GO_MS, count_run));
    in_child({
        int before = ran;
        assert_true(go_timer_stop(held));
        assert_stays(ran == before);
    });
    assert_eventually(ran == 1);
    go_timer_free(held);
}

TEST(a_context_expires_for_a_child_that_only_asks, PLAIN_THREAD) {
    go_ctx *limited = go_ctx_with_timeout(NULL, 20 * GO_MS), *valued = go_ctx_with_value(limited, &ran, NULL);
    go_ctx *below = go_ctx_with_cancel(valued);
    go_ctx_release(limited);
    go_ctx_release(valued);
    in_child({
        while (!go_ctx_err(below))
            usleep(1000);
        assert_int_equal(go_ctx_err(below), -ETIMEDOUT);
        go_ctx_release(below);
    });
    go_ctx_release(below);
}

static void sleep_until_done(go_ctx *ctx) {
    go_sleep_ctx(ctx, GO_HOUR);
    ran++;
}

TEST(a_cancellation_in_the_child_wakes_nobody_of_the_parent, NATIVE_ONLY) {
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_wg_go(&waiters, sleep_until_done, ctx);
    assert_blocked(&waiters);
    in_child({
        go_ctx_cancel(ctx);
        assert_stays(ran == 0);
        assert_int_equal(go_count(), 1);
    });
    assert_ok(go_ctx_err(ctx));
    go_ctx_release(ctx);
    go_wg_wait(&waiters);
}

TEST(the_child_inherits_large_trees_that_are_done_or_overdue, PLAIN_THREAD) {
    go_ctx *roots[] = {go_ctx_with_cancel(NULL), go_ctx_with_timeout(NULL, 20 * GO_MS)};
    static go_ctx *leaves[4000];
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        leaves[i] = go_ctx_with_cancel(roots[i % 2]);
    go_ctx_cancel(roots[0]);
    in_child({
        usleep(20000);
        for (size_t i = 0; i < COUNT_OF(leaves); i++)
            assert_int_equal(go_ctx_err(leaves[i]), i % 2 ? -ETIMEDOUT : -ECANCELED);
    });
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        go_ctx_release(leaves[i]);
    go_ctx_release(roots[0]);
    go_ctx_release(roots[1]);
}
