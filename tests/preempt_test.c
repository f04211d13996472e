// Code that never calls the runtime loses its P, keeps its thread, and notices nothing.
#include "core/policy.h"
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void loop_for_ever(void) {
    for (;;)
        continue;
}

TEST(an_empty_loop_is_preempted_and_does_not_hold_up_exit) {
    for (int i = 0; i <= go_maxprocs(0); i++)
        go(loop_for_ever);
    assert_others_make_progress();
    assert_eventually(go_count() == go_maxprocs(0) + 2);
}

static void keep_using_libc(struct load *load) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static FILE *sink;
    static thread_local volatile uint64_t owner;
    pid_t thread = gettid();
    uint64_t id = owner = go_id();

    for (size_t i = 0; !load->stop; i++, load->rounds++) {
        char *block = malloc(2000 + i % 50000); // too large for malloc's lock-free caches
        block[snprintf(block, 100, "%zu %f", i, 1.0 / (double)(i + 1))] = '\0';
        pthread_mutex_lock(&mutex);
        sink = sink ? sink : fopen("/dev/null", "we");
        pthread_mutex_unlock(&mutex);
        fprintf(sink, "%s\n", block);
        free(block);
        assert_int_equal(owner, id);
    }
    assert_int_equal(gettid(), thread);
}

CHILD(preempts_loops_full_of_libc) {
    struct load load = {0};
    start_load(&load, keep_using_libc, 12);
    for (go_time end = go_now() + 200 * GO_MS; go_now() < end;) {
        struct load own = {.stop = true};
        keep_using_libc(&own);
        free(strdup("malloc's lock is not held for good"));
        assert_others_make_progress();
    }
    stop_load(&load);
}

TEST(loops_full_of_malloc_stdio_and_locks_keep_their_threads_and_never_deadlock) {
    assert_outcome(run_child(preempts_loops_full_of_libc, "MALLOC_ARENA_MAX=1"), 0, "");
}

typedef double lanes __attribute__((vector_size(64)));

// The sums live in vector registers throughout.
__attribute__((always_inline)) static inline void sum_vectors(struct load *load) {
    double seed = (double)go_id();
    long rounds = 0;
    lanes step = {1, 2, 3, 4, 5, 6, 7, 8}, sums = step * seed;
    for (; !atomic_load_explicit(&load->stop, memory_order_relaxed); rounds++)
        sums += step;
    for (int i = 0; i < 8; i++)
        assert_true(sums[i] == (seed + (double)rounds) * (i + 1));
}

#ifdef __x86_64__
__attribute__((target("avx512f"))) static void sum_with_avx512(struct load *load) {
    sum_vectors(load);
}

__attribute__((target("avx2"))) static void sum_with_avx2(struct load *load) {
    sum_vectors(load);
}
#endif

static void keep_summing(struct load *load) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        sum_with_avx512(load);
    else if (__builtin_cpu_supports("avx2"))
        sum_with_avx2(load);
    else
#endif
        sum_vectors(load);
}

TEST(wide_vector_registers_survive_preemption) {
    struct load load = {0};
    start_load(&load, keep_summing, go_maxprocs(0) + 2);
    go_sleep(80 * GO_MS);
    stop_load(&load);
}

static void compute_between_system_calls(struct load *load) {
    for (int i = 0; !load->stop; i++, load->rounds++) {
        compute_for(i % 8 * 100 * GO_US);
        assert_int_equal(nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL), 0);
        assert_int_equal(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, NULL), 0);
    }
}

TEST(preemption_never_makes_a_system_call_fail_with_eintr, NATIVE_ONLY) {
    struct load load = {0};
    start_load(&load, compute_between_system_calls, go_maxprocs(0) + 2);
    assert_eventually(load.rounds > 800);
    stop_load(&load);
}

// The usual way to wait for a signal without a race. None is ever sent.
static void work_masked_and_wait(void) {
    sigset_t all, none, earlier, pending;
    sigfillset(&all);
    sigemptyset(&none);
    struct load load = {0};
    start_load(&load, spin, 1);
    for (int i = 0; i < 8; i++) {
        compute_for(i * 2 * GO_MS); // So that the alarm is set before the mask closes, as well as after.
        pthread_sigmask(SIG_BLOCK, &all, &earlier);
        for (int wait = 0; wait < 2; wait++) { // The first loses it its P.
            compute_for(8 * GO_MS);
            sigpending(&pending);
            assert_false(sigismember(&pending, SIGURG));
            assert_int_equal(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 3 * GO_MS}, &none), 0);
        }
        pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    }
    stop_load(&load);
}

TEST(the_signal_is_not_left_pending_where_the_program_started_masked, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    go_maxprocs(1);
    run_in_goroutine(work_masked_and_wait);
}

TEST(the_signal_is_not_left_pending_where_a_goroutine_masks_it, RUN_ONCE | NATIVE_ONLY) {
    if (!GORO_PTHREAD_WRAPPERS)
        skip_test("only the wrappers see the mask change");
    go_maxprocs(1);
    work_masked_and_wait();
}

static void keep_masking(struct load *load) {
    sigset_t all, earlier;
    sigfillset(&all);
    while (!load->stop) {
        pthread_sigmask(SIG_BLOCK, &all, &earlier);
        compute_for(GO_MS);
        pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    }
}

TEST(a_goroutine_that_is_nearly_always_masked_is_stopped_when_it_unmasks, RUN_ONCE | NATIVE_ONLY) {
    go_maxprocs(1);
    struct load load = {0};
    start_load(&load, keep_masking, 1);
    assert_eventually(stats().preempted_threads == 1 && others_are_asleep());
    stop_load(&load);
}

static void assert_spinners_lose_their_ps(void) {
    struct load load = {0};
    start_load(&load, spin, go_maxprocs(0) + 1);
    assert_others_make_progress();
    stop_load(&load);
}

static atomic_int signals_seen;

static void count_signal(int number) {
    (void)number;
    signals_seen++;
}

TEST(a_goroutine_still_loses_its_p_if_the_program_masks_every_signal, PLAIN_THREAD) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    run_in_goroutine(assert_spinners_lose_their_ps);
}

TEST(a_goroutine_still_loses_its_p_if_the_program_takes_the_signal) {
    signal(SIGURG, count_signal);
    assert_spinners_lose_their_ps();
    int before = signals_seen;
    raise(SIGURG);
    assert_true(signals_seen > before);
}

CHILD(spins_without_a_signal) {
    signal(SIGURG, count_signal);
    assert_spinners_lose_their_ps();
    assert_int_equal(signals_seen, 0);
}

TEST(with_goro_preempt_0_no_signal_is_sent_and_others_still_run) {
    assert_outcome(run_child(spins_without_a_signal, "GORO_PREEMPT=0"), 0, "");
}

static void assert_blocked_signals(void) {
    for (int i = 0; i < 4; i++, change_thread()) {
        sigset_t mask;
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        assert_true(sigismember(&mask, SIGUSR1));
        assert_false(sigismember(&mask, SIGUSR2));
    }
}

TEST(the_runtimes_threads_leave_blocked_what_the_program_had_blocked, PLAIN_THREAD) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    run_in_goroutine(assert_blocked_signals);

    kill(getpid(), SIGUSR1); // fatal if any thread accepts it
    usleep(10 * 1000);
    assert_int_equal(sigwaitinfo(&blocked, NULL), SIGUSR1);
}

TEST(a_signal_in_the_middle_of_a_switch_does_no_harm) {
    signal(SIGALRM, count_signal);
    struct load load = {0};
    start_load(&load, keep_talking, 2);
    start_load(&load, keep_yielding, 2);
    suseconds_t period = is_emulated() ? 1000 : 100;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period}, {0, period}}, NULL);
    assert_eventually(signals_seen > 1000 && load.rounds > 100000);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    stop_load(&load);
}

enum { LONG_JOBS = 300, SLICES_EACH = 3 };

static atomic_long jobs_started, most_threads;

// On one P, the count moves only when this job is preempted. So its length in slices does not depend on how
// much CPU the machine gives it.
static void compute_and_count_threads(void) {
    jobs_started++;
    for (int slice = 0; slice < SLICES_EACH; slice++)
        for (uint64_t before = stats().preemptions;
             stats().preemptions == before && jobs_started < LONG_JOBS;)
            compute_for(GO_MS / 4);
    long threads = thread_count();
    if (threads > most_threads)
        most_threads = threads;
}

// A scheduler that started them as fast as it served the preempted ones would need threads for half of them.
TEST(many_goroutines_that_outlast_a_time_slice_need_few_threads, RUN_ONCE | SLOW | NATIVE_ONLY) {
    go_maxprocs(1);
    go_waitgroup all = {0};
    for (int i = 0; i < LONG_JOBS; i++)
        go_wg_go(&all, compute_and_count_threads);
    go_wg_wait(&all);
    print_message("%d goroutines used at most %ld threads\n", LONG_JOBS, (long)most_threads);
    assert_in_range(most_threads, 1, 2 * SLICES_EACH * GORO_THREADS_PER_SLICE);
}
