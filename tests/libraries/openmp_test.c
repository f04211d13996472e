// OpenMP keeps a thread's team, and its share of a loop, for each thread.
#include "callers.h"

enum { TERMS = 300 };

// The goroutine is its team's master. The team's other threads call goro too.
static void sum_multiples(int factor, void (*wait)(void)) {
    long sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
    {
#pragma omp masked
        wait();
#pragma omp for schedule(dynamic, 10)
        for (long i = 1; i <= TERMS; i++) {
            if (i % 50 == 0)
                go_sleep(GO_MS / 10);
            sum += i * factor;
        }
    }
    assert_int_equal(sum, factor * TERMS * (TERMS + 1) / 2);
}

static void sum_among_others(int index) {
    sum_multiples(index + 1, meet_other_callers);
}

TEST(reductions_that_wait_come_out_right) {
    run_callers(sum_among_others);
}

static void run_tasks(int index) {
    int squares[8] = {0};
#pragma omp parallel num_threads(2)
#pragma omp masked
    {
        meet_other_callers();
        for (int i = 0; i < 8; i++) {
#pragma omp task
            {
                go_sleep(GO_MS / 10);
                squares[i] = (index + i) * (index + i);
            }
        }
#pragma omp taskwait
        for (int i = 0; i < 8; i++)
            assert_int_equal(squares[i], (index + i) * (index + i));
    }
}

TEST(a_region_waits_for_its_own_tasks) {
    run_callers(run_tasks);
}

static void run_region(void) {
#pragma omp parallel num_threads(1)
    wait_and_keep_thread();
}

TEST(a_finished_region_holds_no_thread, RUN_ONCE) {
    assert_holds_no_thread_after(run_region);
}
