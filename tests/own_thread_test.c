// Goroutines with a thread of their own: go_options.own_thread and GORO_OWN_THREADS.
#include "support/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OWN (&(go_options){.own_thread = true})
#define EVERYWHERE "GORO_OWN_THREADS=1"

enum { MIB = 1 << 20 };

static thread_local int mark;
static pthread_key_t key;
static atomic_int destroyed;
static go_waitgroup running;

// The size of the thread's real stack, on which the caller must be.
static size_t real_stack_size(void) {
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    assert_int_equal(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    assert_true((uintptr_t)__builtin_frame_address(0) - (uintptr_t)bottom < size);
    return size;
}

static void count_destroyed(void *value) {
    assert_ptr_equal(value, &mark);
    destroyed++;
}

static void check_thread(size_t stack_size) {
    go_defer(go_wg_done, &running);
    assert_int_equal(mark++, 0);
    assert_int_not_equal(go_id(), 0);
    assert_true(real_stack_size() - stack_size < MIB / 2);
    pthread_setspecific(key, &mark);
    pid_t thread = gettid();
    go_lock_thread();
    go_unlock_thread();
    go_unlock_thread();
    go_yield();
    go_sleep(100 * GO_US);
    assert_int_equal(gettid(), thread);
    assert_int_equal(mark, 1);
}

static void start_and_check(int count, const go_options *options, size_t stack_size) {
    pthread_key_create(&key, count_destroyed);
    destroyed = 0;
    go_wg_add(&running, count);
    for (int i = 0; i < count; i++)
        go_with(options, check_thread, stack_size);
    go_wg_wait(&running);
    assert_eventually(destroyed == count);
}

TEST(each_runs_on_the_real_stack_of_a_new_thread_which_ends_with_it) {
    start_and_check(20, OWN, (size_t)8 * MIB);
    start_and_check(2, &(go_options){.own_thread = true, .stack_size = MIB / 4}, MIB / 4);
    start_and_check(2, &(go_options){.own_thread = true, .stack_size = (size_t)20 * MIB}, (size_t)20 * MIB);
    assert_eventually(go_count() == 1);
}

static void end_in_every_way(long a, long b, long c, long d, long e, long f, long g, double half,
                             go_chan(long) out) {
    go_defer(go_wg_done, &running);
    assert_panics("deliberate", go_panic, "deliberate");
    go_send(out, a + b + c + d + e + f + g + (long)(2 * half));
    go_exit();
}

TEST(it_takes_any_arguments_and_can_recover_and_exit) {
    go_chan(long) out = go_chan_make(long, 1);
    go_wg_add(&running, 1);
    go_with(OWN, end_in_every_way, 0, 1, 2, 3, 4, 5, 6, 150.0, out);
    go_wg_wait(&running);
    long sum;
    go_recv(out, &sum);
    assert_int_equal(sum, 321);
    go_chan_release(out);
}

static void spin_until(atomic_bool *stop) {
    while (!*stop) {
    }
    go_wg_done(&running);
}

TEST(an_endless_loop_loses_its_p) {
    atomic_bool stop = false;
    int count = go_maxprocs(0) + 1;
    go_wg_add(&running, count);
    for (int i = 0; i < count; i++)
        go_with(OWN, spin_until, &stop);
    go_sleep(GO_MS);
    stop = true;
    go_wg_wait(&running);
}

static void finish(void) {
    go_wg_done(&running);
}

static void run_some(int count) {
    go_wg_add(&running, count);
    for (int i = 0; i < count; i++)
        go_with(OWN, finish);
    go_wg_wait(&running);
}

TEST(a_thousand_leave_no_thread_or_stack_behind, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    run_some(10);
    assert_int_equal(go_shutdown(20 * GO_SECOND), 0);
    long before = mapped_bytes();
    run_some(1000);
    assert_eventually(mapped_bytes() < before + 200L * MIB);
    assert_int_equal(go_shutdown(20 * GO_SECOND), 0);
    assert_eventually(thread_count() == 1);
}

static void wait_in_destructor(void *value) {
    go_wg_done(value);
    go_wg_wait(&running);
    destroyed++;
}

static void set_key(void *value) {
    pthread_setspecific(key, value);
}

TEST(a_destructor_can_wait_for_a_goroutine_that_needs_another_thread) {
    go_waitgroup destroying = {0};
    pthread_key_create(&key, wait_in_destructor);
    go_wg_add(&destroying, 1);
    go_wg_add(&running, 1);
    go_with(OWN, set_key, &destroying);
    go_wg_wait(&destroying);
    go_sleep(GO_MS);
    go_with(OWN, finish);
    assert_eventually(destroyed == 1);
}

static void count_company(atomic_int *present, int most) {
    assert_true(++*present <= most);
    go_sleep(100 * GO_US);
    --*present;
    go_wg_done(&running);
}

static void keep_thread_for_a_moment(void) {
    usleep(5000);
}

TEST(at_the_cap_they_wait_their_turn_and_idle_threads_make_room) {
    enum { CAP = 3, COUNT = 20 };
    go_max_threads(CAP);
    for (int i = 0; i < CAP; i++)
        go_wg_go(&running, keep_thread_for_a_moment);
    go_wg_wait(&running);
    atomic_int present = 0;
    go_wg_add(&running, COUNT);
    for (int i = 0; i < COUNT; i++)
        go_with(OWN, count_company, &present, CAP - 1);
    go_wg_wait(&running);
}

TEST(one_that_is_refused_a_thread_waits_and_holds_up_no_other, RUN_ONCE | NATIVE_ONLY) {
    limit_address_space((rlim_t)mapped_bytes() + (rlim_t)512 * MIB);
    go_waitgroup refused = {0};
    go_wg_add(&refused, 1);
    go_with((&(go_options){.own_thread = true, .stack_size = (size_t)1024 * MIB}), go_wg_done, &refused);
    run_some(3);
    assert_blocked(&refused);
    limit_address_space(RLIM_INFINITY);
    go_wg_wait(&refused);
}

__attribute__((noinline)) static int recurse(int depth) { // NOLINT(misc-no-recursion)
    volatile char frame[512];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

CHILD(overflows) {
    go_with((&(go_options){.name = "deep", .own_thread = true, .stack_size = MIB}), recurse, 0);
    go_sleep(20 * GO_SECOND);
}

CHILD(overflows_the_least_stack) {
    go_with((&(go_options){.own_thread = true, .stack_size = 1}), recurse, 0);
    go_sleep(20 * GO_SECOND);
}

CHILD(overflows_in_main) {
    recurse(0);
}

TEST(an_overflow_names_the_goroutine, RUN_ONCE | NATIVE_ONLY) {
    struct outcome outcome = run_child(overflows);
    assert_outcome(outcome, FATAL_STATUS, "stack overflow in goroutine");
    assert_contains(outcome.err, "its stack is 1024 KiB");
    assert_contains(outcome.err, "deep");
    assert_outcome(run_child(overflows_the_least_stack), FATAL_STATUS, "its stack is 128 KiB");
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = MIB;
    assert_int_equal(setrlimit(RLIMIT_STACK, &limit), 0);
    assert_outcome(run_child(overflows_in_main, EVERYWHERE), FATAL_STATUS, "1024 KiB; raise ulimit -s");
}

CHILD(deadlocks) {
    run_some(2);
    go_wg_add(&running, 1);
    go_with((&(go_options){.name = "stuck", .own_thread = true}), go_wg_wait, &running);
    go_wg_wait(&running);
}

TEST(a_deadlock_is_reported, RUN_ONCE | NATIVE_ONLY) {
    struct outcome outcome = run_child(deadlocks);
    assert_outcome(outcome, FATAL_STATUS, "all goroutines are asleep");
    assert_contains(outcome.err, "stuck");
    assert_contains(outcome.err, "locked to thread");
    assert_outcome(run_child(deadlocks, EVERYWHERE), FATAL_STATUS, "all goroutines are asleep");
}

static void check_timers_thread(void *unused) {
    (void)unused;
    check_thread((size_t)8 * MIB);
}

CHILD(checks_every_kind) {
    assert_true(real_stack_size() > 0);
    assert_int_equal(gettid(), getpid());
    start_and_check(10, NULL, (size_t)8 * MIB);
    start_and_check(1, &(go_options){.stack_size = MIB / 4}, MIB / 4);
    go_wg_add(&running, 1);
    go_timer *timer = go_after_func(GO_MS, check_timers_thread, NULL);
    go_wg_wait(&running);
    go_timer_free(timer);
    assert_int_equal(gettid(), getpid());
}

TEST(the_setting_covers_every_goroutine) {
    assert_outcome(run_child(checks_every_kind, EVERYWHERE), 0, "");
}

static void take_turns(int name) {
    for (int i = 0; i < 3; i++) {
        printf("%d ", name);
        go_sleep((name % 3) * 50 * GO_US);
    }
}

CHILD(prints_its_order) {
    go_time start = go_now();
    for (int i = 0; i < 10; i++)
        go_wg_go(&running, take_turns, i);
    go_wg_wait(&running);
    go_sleep(GO_US);
    printf("%lld", (long long)(go_now() - start));
}

TEST(a_seeded_run_repeats, RUN_ONCE | NATIVE_ONLY) {
    const char *first = run_child(prints_its_order, EVERYWHERE, "GORO_SEED=7").out;
    assert_true(strlen(first) > 60);
    for (int i = 0; i < 3; i++)
        assert_string_equal(run_child(prints_its_order, EVERYWHERE, "GORO_SEED=7").out, first);
    assert_string_not_equal(run_child(prints_its_order, EVERYWHERE, "GORO_SEED=8").out, first);
}
