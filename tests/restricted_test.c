// The runtime in a strict container, where calls that it would like to make fail.
#include "support/load.h"
#include "support/system.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Needs stealing, timers, preemption and the hand-off from a blocked thread.
static void use_every_mechanism(void) {
    struct load load = {0};
    start_load(&load, keep_talking, 4);
    start_load(&load, spin, go_maxprocs(0));
    for (int i = 0; i < 3; i++)
        change_thread();
    assert_others_make_progress();
    assert_eventually(load.rounds > 1000);
    stop_load(&load);
}

TEST(it_works_without_membarrier, PLAIN_THREAD | NATIVE_ONLY) {
    refuse_system_call(SYS_membarrier, ENOSYS);
    run_in_goroutine(use_every_mechanism);
}

TEST(it_works_without_proc, PLAIN_THREAD | NATIVE_ONLY) {
    refuse_system_call(SYS_openat, ENOENT);
#ifdef SYS_open
    refuse_system_call(SYS_open, ENOENT);
#endif
    run_in_goroutine(use_every_mechanism);
}

TEST(it_works_without_cpu_timers, PLAIN_THREAD | NATIVE_ONLY) {
    refuse_system_call(SYS_timer_create, EAGAIN);
    run_in_goroutine(use_every_mechanism);
}

static void refuse_new_threads(void) {
    refuse_system_call(SYS_clone3, EAGAIN);
    refuse_system_call(SYS_clone, EAGAIN);
}

static void block_and_compute(atomic_int *finished, go_duration cpu_time) {
    usleep(2000);
    compute_for(cpu_time);
    go_yield();
    ++*finished;
}

TEST(a_failing_pthread_create_slows_the_program_and_does_not_stop_it, NATIVE_ONLY) {
    go_sleep(GO_MS);
    refuse_new_threads();
    static atomic_int finished;
    for (int i = 0; i < 40; i++)
        go(block_and_compute, &finished, i % 10 ? 0 : 25 * GO_MS);
    assert_eventually(finished == 40);
}

// This stands in for libc's function. Each reading of the wall clock is an hour before the last.
int clock_gettime(clockid_t clock, struct timespec *time) {
    static atomic_long hours;
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        time->tv_sec -= 3600 * ++hours;
    return result;
}

static go_time true_now(void) {
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return time.tv_sec * GO_SECOND + time.tv_nsec;
}

TEST(a_sleep_ignores_the_wall_clock_and_never_trusts_a_cached_time) {
    for (int i = 0; i < 10; i++) {
        compute_for(2 * GO_MS);
        go_time start = true_now();
        go_sleep(2 * GO_MS);
        assert_true(true_now() - start >= 2 * GO_MS);
    }
}
