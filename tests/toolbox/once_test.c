#include "crowd.h"

#include <stdlib.h>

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

enum { STUCK_ONCES = 1000, STUCK_CALLERS = 100000 };

static void call_gated(go_once *which) {
    go_once_do(which, go_wg_wait, &gate);
}

static void call_and_count(go_once *which, go_waitgroup *finished) {
    go_once_do(which, abort);
    calls++;
    go_wg_done(finished);
}

static void let_a_caller_queue(go_once *which, go_waitgroup *finished) {
    go_wg_add(finished, 1);
    go(call_and_count, which, finished);
    go_yield();
}

// It could not finish if each end looked at even a hundredth of the other onces' callers.
TEST(the_end_of_a_call_costs_nothing_for_callers_of_other_onces, RUN_ONCE | NATIVE_ONLY) {
    enum { CALLS = 4000000 };
    static go_once stuck[STUCK_ONCES], passing[100];
    go_maxprocs(1);
    go_wg_add(&gate, 1);
    for (int i = 0; i < STUCK_CALLERS; i++)
        go_wg_go(&others, call_gated, &stuck[i % STUCK_ONCES]);
    await_waiting(GORO_WAIT_ONCE, STUCK_CALLERS - STUCK_ONCES);
    for (int i = 0; i < CALLS; i++) {
        go_waitgroup finished = {0};
        go_once *which = &passing[i % 100];
        *which = (go_once){0};
        go_once_do(which, let_a_caller_queue, which, &finished);
        go_wg_wait(&finished);
    }
    assert_int_equal(calls, CALLS);
    assert_int_equal(count_waiting(GORO_WAIT_ONCE), STUCK_CALLERS - STUCK_ONCES);
    go_wg_done(&gate);
    go_wg_wait(&others);
}

static void give_up_or_stay(go_once *which, int round) {
    go_ctx *ctx = round % 3 ? brief_context(round) : NULL;
    int error = go_once_do_ctx(which, ctx, abort);
    assert_true(error == 0 || (ctx && error == -ETIMEDOUT));
    go_ctx_release(ctx);
}

static void gather_callers(go_once *which, go_waitgroup *callers, int round) {
    for (int i = 0; i < 3; i++)
        go_wg_go(callers, give_up_or_stay, which, round + i * (round % 2));
    go_sleep(round % 5 * 10 * GO_US);
}

static void end_calls_beside_callers(int index) {
    for (int round = index; round < 300; round++) {
        go_once own = {0};
        go_waitgroup callers = {0};
        go_once_do(&own, gather_callers, &own, &callers, round);
        go_wg_wait(&callers);
    }
}

TEST(callers_may_give_up_as_the_call_ends) {
    run_crowd(end_calls_beside_callers);
}
