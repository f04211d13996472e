#include "crowd.h"

static atomic_int runs, running;
static go_waitgroup gate;

static int give(int result) {
    runs++;
    return result;
}

static int fail_after(go_ctx *ctx, int result) {
    go_recv(go_ctx_done(ctx), NULL);
    return give(result);
}

static int pass_gate(void) {
    go_wg_wait(&gate);
    return give(0);
}

TEST(an_empty_group_succeeds, PLAIN_THREAD | RUN_ONCE) {
    assert_int_equal(go_group_wait(go_group_new(NULL, 0)), 0);
}

TEST(the_first_error_is_the_result_and_cancels_the_rest) {
    go_group *group = go_group_new(NULL, 0);
    for (int i = 0; i < 20; i++)
        go_group_go(group, fail_after, go_group_ctx(group), -EIO);
    go_group_go(group, give, 0);
    go_group_go(group, give, 42);
    assert_int_equal(go_group_wait(group), 42);
    assert_int_equal(runs, 22);
}

TEST(a_function_runs_even_after_the_group_is_cancelled) {
    go_ctx *parent = go_ctx_with_cancel(NULL);
    go_group *group = go_group_new(parent, 1);
    go_ctx_cancel(parent);
    assert_int_equal(go_ctx_err(go_group_ctx(group)), -ECANCELED);
    for (int i = 0; i < 5; i++)
        go_group_go(group, give, 0);
    assert_int_equal(go_group_wait(group), 0);
    assert_int_equal(runs, 5);
    go_ctx_release(parent);
}

TEST(the_end_of_the_wait_cancels_the_context) {
    go_group *group = go_group_new(NULL, 0);
    go_ctx *ctx = go_ctx_retain(go_group_ctx(group));
    go_group_go(group, give, 0);
    assert_int_equal(go_group_wait_ctx(group, NULL), 0);
    assert_int_equal(go_ctx_err(ctx), 0);
    assert_int_equal(go_group_wait(group), 0);
    assert_int_equal(go_ctx_err(ctx), -ECANCELED);
    go_ctx_release(ctx);
}

static int run_among_three(void) {
    assert_true(++running <= 3);
    go_yield();
    running--;
    return give(0);
}

static go_group *shared;

static void start_many(int index) {
    (void)index;
    for (int i = 0; i < 300; i++)
        go_group_go(shared, run_among_three);
}

TEST(no_more_than_the_limit_run_at_once) {
    shared = go_group_new(NULL, 3);
    run_crowd(start_many);
    assert_int_equal(go_group_wait(shared), 0);
    assert_int_equal(runs, CROWD * 300);
}

TEST(at_the_limit_the_try_and_context_forms_start_nothing) {
    go_group *group = go_group_new(NULL, 1);
    go_ctx *first = go_ctx_with_timeout(NULL, GO_MS), *second = go_ctx_with_timeout(NULL, 5 * GO_MS);
    go_wg_add(&gate, 1);
    assert_true(go_group_try_go(group, pass_gate));
    assert_false(go_group_try_go(group, give, 1));
    assert_int_equal(go_group_go_ctx(group, first, give, 1), -ETIMEDOUT);
    assert_int_equal(go_group_wait_ctx(group, second), -ETIMEDOUT);
    go_wg_done(&gate);
    assert_int_equal(go_group_go_ctx(group, NULL, give, 0), 0);
    assert_int_equal(go_group_wait(group), 0);
    assert_int_equal(runs, 2);
    go_ctx_release(first);
    go_ctx_release(second);
}

static int branch(go_group *group, int depth) {
    for (int i = 0; depth > 0 && i < 2; i++)
        go_group_go(group, branch, group, depth - 1);
    if (give(0) == 0 && depth == 0)
        go_exit();
    return 0;
}

TEST(tasks_may_start_tasks_and_may_exit, PLAIN_THREAD) {
    go_group *group = go_group_new(NULL, 0);
    go_group_go(group, branch, group, 9);
    assert_int_equal(go_group_wait(group), 0);
    assert_int_equal(runs, 1023);
}
