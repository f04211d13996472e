#include "crowd.h"

static go_once once;
static go_waitgroup others, gate;
static int calls;

static void call_slowly(int amount) {
    go_sleep(2 * GO_MS);
    calls += amount;
}

static void call_and_look(int index) {
    (void)index;
    go_once_do(&once, call_slowly, 1);
    assert_int_equal(calls, 1);
}

TEST(one_call_runs_and_all_callers_wait_for_it) {
    run_crowd(call_and_look);
    call_and_look(0);
}

static void panic_when_awaited(void) {
    go_wg_go(&others, call_and_look, 0);
    await_waiting(GORO_WAIT_ONCE, 1);
    calls++;
    go_panic("first call failed");
}

static void call_the_panicking_one(void) {
    go_once_do(&once, panic_when_awaited);
}

TEST(a_panic_counts_as_done) {
    assert_panics("first call failed", call_the_panicking_one);
    go_wg_wait(&others);
    call_and_look(0);
}

static void call_the_gated_one(void) {
    go_once_do(&once, go_wg_wait, &gate);
}

TEST(a_caller_can_give_up_waiting) {
    go_wg_add(&gate, 1);
    go_wg_go(&others, call_the_gated_one);
    await_waiting(GORO_WAIT_WAITGROUP, 1);
    go_ctx *ctx = go_ctx_with_timeout(NULL, GO_MS);
    assert_int_equal(go_once_do_ctx(&once, ctx, call_slowly, 1), -ETIMEDOUT);
    go_wg_done(&gate);
    assert_int_equal(go_once_do_ctx(&once, NULL, call_slowly, 1), 0);
    assert_int_equal(calls, 0);
    go_ctx_release(ctx);
}
