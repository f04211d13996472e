// The settings that a goroutine takes from the program, and that its children and threads take from it.
#include "support/system.h"

#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static void flush_to_zero(void) { // As the start-up code of -ffast-math does.
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 1U << 15);
#else
    __asm__ volatile("mrs x0, fpcr\n\torr x0, x0, 1 << 24\n\tmsr fpcr, x0" ::: "x0");
#endif
}

static int trapped_exceptions(void) {
#ifdef __GLIBC__
    return fegetexcept();
#else
    return 0;
#endif
}

static int traps;

static void set_unusual_float_mode(void) {
    fesetround(FE_UPWARD);
    flush_to_zero();
#ifdef __GLIBC__
    feenableexcept(FE_DIVBYZERO); // Most AArch64 CPUs cannot trap.
#endif
    traps = trapped_exceptions();
}

static void expect_unusual_float_mode(void) {
    static volatile double least = DBL_MIN, one = 1;
    assert_int_equal(fegetround(), FE_UPWARD);
    assert_true(one + least > one);
    assert_true(least / 4 == 0);
    assert_int_equal(trapped_exceptions(), traps);
    fesetenv(FE_DFL_ENV); // Left for the next user of its stack and thread.
}

static void expect_it_in_new_goroutines(void) {
    go_waitgroup all = {0};
    for (int i = 0; i < 200; i++)
        go_wg_go(&all, expect_unusual_float_mode);
    go_wg_wait(&all);
}

static int check_float_mode(int, char **) {
    assert_true(fetestexcept(FE_INEXACT));
    expect_unusual_float_mode();
    expect_it_in_new_goroutines();
    return 0;
}

CHILD(sets_a_float_mode_before_go_main, PLAIN_THREAD) {
    static volatile double third = 1;
    set_unusual_float_mode();
    third = third / 3;
    go_main(check_float_mode, 0, NULL);
}

TEST(go_main_keeps_the_floating_point_environment) {
    assert_outcome(run_child(sets_a_float_mode_before_go_main), 0, "");
}

TEST(goroutines_start_in_the_floating_point_mode_that_started_the_runtime, PLAIN_THREAD) {
    go_num_cpu();
    set_unusual_float_mode();
    expect_it_in_new_goroutines();
}

static void divide_by_zero_unpunished(void) {
    static volatile long double one = 1, quotient; // On x86-64, this type has a unit of its own.
    quotient = one + one;
    fesetenv(FE_DFL_ENV);
    quotient = one / (quotient - 2);
    assert_true(quotient > one);
}

static int compute_among_others(int, char **) {
    static volatile long double sum;
    go_waitgroup all = {0};
    for (int i = 0; i < 20; i++)
        go_wg_go(&all, divide_by_zero_unpunished);
    go_wg_wait(&all);
    sum = sum + 1;
    return 0;
}

CHILD(traps_division_by_zero, PLAIN_THREAD) {
    set_unusual_float_mode();
    go_main(compute_among_others, 0, NULL);
}

TEST(an_exception_that_one_goroutine_has_masked_does_not_trap_in_another) {
    assert_outcome(run_child(traps_division_by_zero), 0, "");
}

enum { SLACK = 70000 };

static void *expect_the_programs_settings(void *) {
    char name[16];
    sigset_t mask;
    prctl(PR_GET_NAME, name);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_string_equal(name, "the-program");
    assert_int_equal(prctl(PR_GET_TIMERSLACK), SLACK);
    for (int signo = 1; signo <= SIGSYS; signo++)
        assert_int_equal(sigismember(&mask, signo), signo == SIGUSR1);
    return NULL;
}

CHILD(prints_its_timer_slack, PLAIN_THREAD) {
    printf("%d", prctl(PR_GET_TIMERSLACK));
}

// A child of fork starts as a copy of its thread, so what holds for that holds for it.
static int check_settings(int, char **) {
    for (int i = 0; i < 3; i++, change_thread()) {
        go_sleep(GO_MS);
        expect_the_programs_settings(NULL);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, expect_the_programs_settings, NULL), 0);
        pthread_join(thread, NULL);
        assert_int_equal(strtol(run_child(prints_its_timer_slack).out, NULL, 10), SLACK);
    }
    return 0;
}

CHILD(has_settings_of_its_own, PLAIN_THREAD) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    prctl(PR_SET_NAME, "the-program");
    prctl(PR_SET_TIMERSLACK, (long)SLACK);
    if (prctl(PR_GET_TIMERSLACK) != SLACK)
        skip_test("this thread can have no timer slack");
    go_main(check_settings, 0, NULL);
}

TEST(children_and_threads_inherit_the_programs_settings_and_none_of_goros, NATIVE_ONLY) {
    assert_outcome(run_child(has_settings_of_its_own), 0, "");
}
