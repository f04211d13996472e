// The number of Ps: what it bounds, and changing it.
#include "support/load.h"
#include "support/system.h"

#include <unistd.h>

TEST(maxprocs_returns_the_earlier_value_and_only_asks_below_one) {
    go_maxprocs(3);
    assert_int_equal(go_maxprocs(0), 3);
    assert_int_equal(go_maxprocs(-1), 3);
    assert_int_equal(go_maxprocs(5), 3);
    assert_int_equal(go_maxprocs(0), 5);
}

// A loaded machine can only make the use look smaller.
static void assert_one_cpu_is_used(load_worker *worker, int count) {
    if (go_num_cpu() < 2)
        skip_test("there is only one CPU");
    struct load load = {0};
    start_load(&load, worker, count);
    go_maxprocs(1);
    go_sleep(50 * GO_MS);

    go_time start = go_now();
    go_duration before = process_cpu_time();
    go_sleep(400 * GO_MS);
    go_duration used = process_cpu_time() - before;
    assert_in_range(used, 0, (go_now() - start) * 14 / 10);
    stop_load(&load);
}

TEST(one_p_bounds_the_cpu_that_preempted_goroutines_use, RUN_ONCE | RUN_ALONE | NATIVE_ONLY) {
    assert_one_cpu_is_used(spin, 6);
}

static void block_then_compute(struct load *load) {
    while (!load->stop) {
        usleep(2000);
        compute_for(40 * GO_MS);
    }
}

TEST(one_p_bounds_the_cpu_that_goroutines_use_after_blocking_calls, RUN_ONCE | RUN_ALONE | NATIVE_ONLY) {
    assert_one_cpu_is_used(block_then_compute, 4);
}

static void keep_changing_maxprocs(int stride) {
    for (int i = 0; i < 50; i++) {
        assert_in_range(go_maxprocs(1 + i * stride % 9), 1, 9);
        go_sleep(i % 5 * 100 * GO_US);
    }
}

TEST(several_goroutines_can_change_maxprocs_at_once_under_load) {
    struct load load = {0};
    start_load(&load, keep_talking, 2);
    start_load(&load, keep_yielding, 1);
    start_load(&load, spin, 1);
    go_waitgroup changers = {0};
    for (int stride = 1; stride <= 4; stride++)
        go_wg_go(&changers, keep_changing_maxprocs, stride);
    go_wg_wait(&changers);
    assert_others_make_progress();
    stop_load(&load);
}

static void sleep_then_count(atomic_int *count) {
    go_sleep(20 * GO_MS);
    ++*count;
}

TEST(going_to_1024_ps_and_back_loses_no_goroutine_or_timer, RUN_ONCE | SLOW) {
    struct load load = {0};
    start_load(&load, keep_talking, 2);
    go_maxprocs(1024);
    static atomic_int count;
    for (int i = 0; i < 5000; i++)
        go(sleep_then_count, &count);
    go_sleep(10 * GO_MS);
    assert_int_equal(go_maxprocs(1), 1024);
    assert_eventually(count == 5000);
    stop_load(&load);
}

CHILD(runs_on_1024_ps) {
    assert_int_equal(go_maxprocs(0), 1024);
    assert_others_make_progress();
}

TEST(a_program_can_start_with_1024_ps, RUN_ONCE) {
    assert_outcome(run_child(runs_on_1024_ps, "GORO_MAXPROCS=1024"), 0, "");
}
