#include "crowd.h"

#include <limits.h>
#include <stdlib.h>

static go_waitgroup tasks, waiters;
static atomic_int finished;

static void wait_for_three(void) {
    go_wg_wait(&tasks);
    assert_int_equal(finished, 3);
}

TEST(all_waiters_are_released_at_zero_never_early_and_again) {
    for (int use = 0; use < 3; use++) {
        finished = 0;
        go_wg_add(&tasks, 3);
        for (int i = 0; i < 16; i++)
            go_wg_go(&waiters, wait_for_three);
        for (int i = 0; i < 3; i++) {
            await_waiting(GORO_WAIT_WAITGROUP, 16);
            finished++;
            go_wg_done(&tasks);
        }
        go_wg_wait(&waiters);
    }
}

TEST(a_negative_count_panics_and_changes_nothing) {
    assert_panics("sync: negative WaitGroup counter", go_wg_done, &tasks);
    go_wg_add(&tasks, 1);
    assert_panics("sync: negative WaitGroup counter", go_wg_add, &tasks, -2);
    assert_panics("overflow", go_wg_add, &tasks, LONG_MAX);
    assert_blocked(&tasks);
    go_wg_done(&tasks);
    go_wg_wait(&tasks);
}

static void finish_later(bool by_exit) {
    go_sleep(GO_MS);
    finished++;
    if (by_exit)
        go_exit();
}

TEST(wg_go_counts_its_task_until_it_returns_or_exits, PLAIN_THREAD) {
    for (int i = 0; i < 100; i++)
        go_wg_go(&tasks, finish_later, i % 2);
    go_wg_wait(&tasks);
    assert_int_equal(finished, 100);
}

static void panic_slowly(void) {
    go_defer(go_sleep, 5 * GO_MS);
    go_panic("task failed");
}

FATAL_TEST(a_panic_in_wg_go_ends_the_process_before_wait_returns, "panic: task failed") {
    go_wg_go(&tasks, panic_slowly);
    go_wg_wait(&tasks);
    _Exit(0);
}

static void wait_on_fresh_groups(int index) {
    for (int i = 0; i < 100; i++) {
        go_waitgroup *brief = calloc(1, sizeof *brief);
        go_ctx *ctx = brief_context(i + index);
        go_wg_add(brief, 2);
        go(go_wg_done, brief);
        go(go_wg_done, brief);
        int error = go_wg_wait_ctx(brief, ctx);
        if (error) {
            assert_int_equal(error, -ETIMEDOUT);
            go_wg_wait(brief);
        }
        free(brief);
        go_ctx_release(ctx);
    }
}

TEST(a_timeout_and_the_last_done_resume_a_waiter_once) {
    run_crowd(wait_on_fresh_groups);
}
