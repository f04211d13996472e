#include "crowd.h"

#include <stdlib.h>
#include <string.h>

static go_rwmutex lock;
static go_waitgroup others;

// Enough reads for each P that takes part to count its readers apart.
static void read_a_lot(int index) {
    (void)index;
    for (int i = 0; i < 1000; i++) {
        go_rwmutex_rlock(&lock);
        go_rwmutex_runlock(&lock);
    }
}

static void write_once(void) {
    go_rwmutex_lock(&lock);
    go_rwmutex_unlock(&lock);
}

static void read_once(void) {
    go_rwmutex_rlock(&lock);
    go_rwmutex_runlock(&lock);
}

static go_waitgroup all_inside;

static void read_with_the_rest(int index) {
    (void)index;
    go_rwmutex_rlock(&lock);
    go_wg_done(&all_inside);
    go_wg_wait(&all_inside);
    go_rwmutex_runlock(&lock);
}

TEST(readers_overlap) {
    go_wg_add(&all_inside, CROWD);
    run_crowd(read_with_the_rest);
    assert_true(go_rwmutex_trylock(&lock));
}

static atomic_int readers_inside, writers_inside;

// Three in four of the crowd may give up. Writes come in bursts, so the lock is spread and gathered often.
static void read_and_write(int index, bool may_give_up) {
    for (int i = 0; i < 3000; i++) {
        go_ctx *ctx = may_give_up && index % 4 ? brief_context(i) : NULL;
        bool writes = i % 1000 < 100 && i % 3 == 0;
        if ((writes ? go_rwmutex_lock_ctx : go_rwmutex_rlock_ctx)(&lock, ctx) == 0) {
            atomic_int *inside = writes ? &writers_inside : &readers_inside;
            ++*inside;
            if (i % 21 == 0)
                go_yield();
            assert_int_equal(writers_inside, writes);
            assert_true(!writes || readers_inside == 0);
            --*inside;
            (writes ? go_rwmutex_unlock : go_rwmutex_runlock)(&lock);
        }
        go_ctx_release(ctx);
    }
}

static void use_patiently(int index) {
    read_and_write(index, false);
}

static void use_impatiently(int index) {
    read_and_write(index, true);
}

TEST(a_writer_is_alone) {
    run_crowd(use_patiently);
}

TEST(timeouts_on_both_sides_leave_the_lock_free) {
    run_crowd(use_impatiently);
    assert_true(go_rwmutex_trylock(&lock));
}

static void check_try_forms(void) {
    assert_true(go_rwmutex_tryrlock(&lock));
    assert_true(go_rwmutex_tryrlock(&lock));
    assert_false(go_rwmutex_trylock(&lock));
    go_rwmutex_runlock(&lock);
    assert_false(go_rwmutex_trylock(&lock));
    go_rwmutex_runlock(&lock);
    assert_true(go_rwmutex_trylock(&lock));
    assert_false(go_rwmutex_trylock(&lock));
    assert_false(go_rwmutex_tryrlock(&lock));
    go_rwmutex_unlock(&lock);
}

TEST(the_try_forms_agree_with_who_holds_it) {
    check_try_forms();
    run_crowd(read_a_lot);
    check_try_forms();
}

TEST(a_waiting_writer_holds_back_new_readers) {
    run_crowd(read_a_lot);
    go_rwmutex_rlock(&lock);
    go_wg_go(&others, write_once);
    await_waiting(GORO_WAIT_WRITE_LOCK, 1);
    assert_false(go_rwmutex_tryrlock(&lock));
    go_wg_go(&others, read_once);
    await_waiting(GORO_WAIT_READ_LOCK, 1);
    go_rwmutex_runlock(&lock);
    go_wg_wait(&others);
}

static void *read_lock_on_thread(void *unused) {
    read_a_lot(0);
    go_rwmutex_rlock(&lock);
    return unused;
}

TEST(a_read_lock_may_be_released_elsewhere) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, read_lock_on_thread, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    go_rwmutex_runlock(&lock);
    assert_true(go_rwmutex_trylock(&lock));
}

TEST(a_reader_that_timed_out_does_not_lock_writers_out) {
    go_ctx *ctx = go_ctx_with_timeout(NULL, GO_MS);
    go_rwmutex_lock(&lock);
    assert_int_equal(go_rwmutex_rlock_ctx(&lock, ctx), -ETIMEDOUT);
    go_rwmutex_unlock(&lock);
    assert_true(go_rwmutex_trylock(&lock));
    go_ctx_release(ctx);
}

static void expect_cancelled_write(go_ctx *ctx) {
    assert_int_equal(go_rwmutex_lock_ctx(&lock, ctx), -ECANCELED);
}

TEST(no_reader_stays_behind_writers_that_left) {
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    go_rwmutex_rlock(&lock);
    for (int i = 0; i < 2; i++)
        go_wg_go(&others, expect_cancelled_write, ctx);
    await_waiting(GORO_WAIT_WRITE_LOCK, 2);
    go_wg_go(&others, read_once);
    await_waiting(GORO_WAIT_READ_LOCK, 1);
    go_ctx_cancel(ctx);
    go_wg_wait(&others);
    go_rwmutex_runlock(&lock);
    assert_true(go_rwmutex_trylock(&lock));
    go_ctx_release(ctx);
}

TEST(a_lock_dropped_while_read_does_not_haunt_its_address) {
    run_crowd(read_a_lot);
    go_rwmutex_rlock(&lock);
    memset(&lock, 0, sizeof lock);
    run_crowd(read_a_lot);
    assert_true(go_rwmutex_trylock(&lock));
}

static go_rwmutex many[40];

static void read_all_at_once(int index) {
    for (int round = 0; round < 100; round++) {
        for (size_t i = 0; i < 40; i++)
            go_rwmutex_rlock(&many[i]);
        if (round % 10 == index)
            go_yield();
        for (size_t i = 0; i < 40; i++)
            go_rwmutex_runlock(&many[i]);
    }
}

TEST(many_locks_read_at_once_keep_their_counts_apart) {
    go_rwmutex_rlock(&many[7]);
    run_crowd(read_all_at_once);
    for (size_t i = 0; i < 40; i++)
        assert_int_equal(go_rwmutex_trylock(&many[i]), i != 7);
}

FATAL_TEST(unlocking_a_free_lock_is_fatal, "fatal error: sync: Unlock of unlocked RWMutex", RUN_ONCE) {
    go_recover(NULL, go_rwmutex_unlock, &lock);
}

FATAL_TEST(unlocking_a_read_lock_as_a_writer_is_fatal, "sync: Unlock of unlocked RWMutex", RUN_ONCE) {
    go_rwmutex_rlock(&lock);
    go_rwmutex_unlock(&lock);
}

FATAL_TEST(unlocking_a_write_lock_as_a_reader_is_fatal, "sync: RUnlock of unlocked RWMutex", RUN_ONCE) {
    go_rwmutex_lock(&lock);
    go_rwmutex_runlock(&lock);
}

FATAL_TEST(one_read_unlock_too_many_is_fatal_on_a_busy_lock, "sync: RUnlock of unlocked RWMutex") {
    run_crowd(read_a_lot);
    go_recover(NULL, go_rwmutex_runlock, &lock);
}
