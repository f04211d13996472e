// Goroutines that stay on their thread: under go_lock_thread, or while they hold a pthread lock.
#include "core/scheduler.h"
#include "support/load.h"
#include "support/system.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void assert_pinned(void) {
    pid_t thread = gettid();
    go_yield();
    go_sleep(100 * GO_US);
    try_to_change_thread();
    assert_int_equal(gettid(), thread);
}

TEST(pinning_nests_and_a_pinned_goroutine_can_block_and_yield) {
    go_unlock_thread(); // nothing to undo
    go_lock_thread();
    go_lock_thread();
    assert_pinned();
    go_unlock_thread();
    assert_pinned();
    go_unlock_thread();
    change_thread();
}

static void assert_elsewhere_than(pid_t thread) {
    assert_int_not_equal(gettid(), thread);
}

TEST(a_pinned_thread_runs_no_other_goroutine) {
    go_lock_thread();
    go_waitgroup others = {0};
    for (int i = 0; i < 1000; i++)
        go_wg_go(&others, assert_elsewhere_than, gettid());
    go_wg_wait(&others);
    go_unlock_thread();
}

static void relay_pinned(go_chan(int) from, go_chan(int) to) {
    go_lock_thread();
    pid_t thread = gettid();
    go_range (value, from) {
        go_send(to, value + 1);
        assert_int_equal(gettid(), thread);
    }
    go_close(to);
    go_unlock_thread();
    go_chan_release(from);
}

TEST(more_pinned_goroutines_than_ps_all_run) {
    int count = go_maxprocs(0) + 1;
    go_chan(int) first = go_chan_make(int, 0), last = first;
    for (int i = 0; i < count; i++) {
        go_chan(int) next = go_chan_make(int, 0);
        go(relay_pinned, last, next);
        last = next;
    }
    for (int i = 0, value; i < 100; i++) {
        go_send(first, i);
        go_recv(last, &value);
        assert_int_equal(value, i + count);
    }
    go_close(first);
    assert_false(go_recv(last, NULL));
    go_chan_release(last);
}

CHILD(talks_pinned) {
    enum { TRIPS = 1000 };
    long threads = thread_count();
    go_chan(int) there = go_chan_make(int, 0), back = go_chan_make(int, 0);
    go(relay_pinned, go_chan_retain(there), back);
    go_lock_thread();
    int value = 0;
    for (int i = 0; i < TRIPS; i++) {
        go_send(there, value);
        go_recv(back, &value);
    }
    assert_int_equal(value, TRIPS);
    assert_int_equal(thread_count(), threads + 1);

    assert_eventually(others_are_asleep()); // No spin goes on.
    go_close(there);
    assert_false(go_recv(back, &value));
    go_chan_release(there);
    go_chan_release(back);
}

TEST(two_pinned_goroutines_need_no_third_thread, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(talks_pinned, "GORO_MAXPROCS=1"), 0, "");
}

CHILD(sleeps_pinned) {
    go_lock_thread();
    long threads = thread_count();
    for (int i = 0; i < 20; i++)
        go_sleep(100 * GO_US);
    assert_int_equal(thread_count(), threads);
}

TEST(a_pinned_sleeper_serves_its_own_timer, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(sleeps_pinned, "GORO_MAXPROCS=1"), 0, "");
}

static void set(atomic_bool *flag) {
    *flag = true;
}

// The monitor sets `goro_outside.now` at each look.
static int turns_until_the_monitor_looks(int most) {
    int64_t look = __atomic_load_n(&goro_outside.now, __ATOMIC_RELAXED);
    int turns = 0;
    for (; turns < most && __atomic_load_n(&goro_outside.now, __ATOMIC_RELAXED) == look; turns++)
        go_yield();
    return turns;
}

static void yield_pinned_while_threads_are_refused(void (*refuse)(bool)) {
    enum { TURNS = 10, RUNS = 1000 }; // The lanes' debts can give it a few runs with no wait.
    go_lock_thread();
    atomic_bool ran = false;
    go(set, &ran);
    refuse(true);
    go_time limit = go_now() + 20 * GO_SECOND;
    for (int runs = 0; runs < RUNS; runs += turns_until_the_monitor_looks(TURNS) == TURNS)
        assert_true(go_now() < limit);
    assert_false(ran);
    refuse(false);
    for (; !atomic_load(&ran); go_yield())
        assert_true(go_now() < limit);
}

static void refuse_by_cap(bool refuse) {
    go_max_threads(refuse ? 1 : 2);
}

// Not even the thread's record can be had.
static void refuse_by_memory(bool refuse) {
    static void *volatile taken;
    limit_address_space(refuse ? 0 : RLIM_INFINITY);
    for (void **block; refuse && (block = (void **)malloc(sizeof *block)); taken = (void *)block)
        *block = taken;
}

CHILD(yields_pinned_at_the_cap) {
    yield_pinned_while_threads_are_refused(refuse_by_cap);
}

CHILD(yields_pinned_out_of_memory) {
    yield_pinned_while_threads_are_refused(refuse_by_memory);
}

TEST(at_the_cap_pinned_turns_do_not_each_wait_for_the_monitor, RUN_ONCE) {
    assert_outcome(run_child(yields_pinned_at_the_cap, "GORO_MAXPROCS=1"), 0, "");
}

TEST(out_of_memory_pinned_turns_do_not_each_wait_for_the_monitor, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(yields_pinned_out_of_memory, "GORO_MAXPROCS=1", "MALLOC_ARENA_MAX=1"), 0, "");
}

static void receive_with_timeouts(go_chan(int) values, go_duration limit, long *sum) {
    go_lock_thread();
    pid_t thread = gettid();
    for (int value = 1; value;) {
        if (go_select(go_on_recv(values, &value), go_on_timeout(limit)) == 0)
            *sum += value;
        assert_int_equal(gettid(), thread);
    }
    go_unlock_thread();
}

// Each receiver's timer makes its thread sleep with a P, while the sender's P may be the one to pick it.
TEST(a_pinned_goroutine_that_sleeps_with_one_p_can_be_picked_by_another) {
    enum { RECEIVERS = 3, VALUES = 600 };
    const go_duration limits[RECEIVERS] = {20 * GO_US, 200 * GO_US, 1000 * GO_SECOND};
    long sums[RECEIVERS] = {0};
    go_chan(int) values = go_chan_make(int, 0);
    go_waitgroup receivers = {0};
    for (int i = 0; i < RECEIVERS; i++)
        go_wg_go(&receivers, receive_with_timeouts, values, limits[i], &sums[i]);
    for (int value = 1; value <= VALUES; value++) {
        go_send(values, value);
        go_yield();
        compute_for(value % 8 * 20 * GO_US);
    }
    go_close(values);
    go_wg_wait(&receivers);
    assert_int_equal(sums[0] + sums[1] + sums[2], VALUES * (VALUES + 1) / 2);
    go_chan_release(values);
}

// A blocked signal stands for any state that a thread passes on to the threads that it creates.
static void taint_thread_and_end(pid_t *thread) {
    go_lock_thread();
    sigset_t taint;
    sigemptyset(&taint);
    sigaddset(&taint, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &taint, NULL);
    *thread = gettid();
    assert_pinned(); // needs another thread while this one is tainted
}

static void assert_untainted(void) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_false(sigismember(&mask, SIGUSR1));
    usleep(1000);
}

TEST(ending_while_pinned_retires_the_thread_and_its_state_never_spreads) {
    for (int round = 0; round < 5; round++) {
        pid_t thread = 0;
        go_waitgroup all = {0};
        go_wg_go(&all, taint_thread_and_end, &thread);
        go_wg_wait(&all);
        for (int i = 0; i < 20; i++)
            go_wg_go(&all, assert_untainted);
        go_wg_wait(&all);
        if (thread != getpid()) // the process's first thread can only be left asleep
            assert_eventually(syscall(SYS_tgkill, getpid(), thread, 0) != 0);
    }
}

#if GORO_PTHREAD_WRAPPERS

TEST(every_way_of_taking_a_pthread_lock_pins_until_it_is_released) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    const struct timespec later = {.tv_sec = time(NULL) + 3600};

#define assert_pins(take, release) \
    (assert_int_equal(take, 0), assert_pinned(), assert_int_equal(release, 0), change_thread())
    assert_pins(pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex));
    assert_pins(pthread_mutex_trylock(&mutex), pthread_mutex_unlock(&mutex));
    assert_pins(pthread_mutex_timedlock(&mutex, &later), pthread_mutex_unlock(&mutex));
    assert_pins(pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock));
    assert_pins(pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock));
    assert_pins(pthread_rwlock_tryrdlock(&rwlock), pthread_rwlock_unlock(&rwlock));
    assert_pins(pthread_rwlock_trywrlock(&rwlock), pthread_rwlock_unlock(&rwlock));
    assert_pins(pthread_rwlock_timedrdlock(&rwlock, &later), pthread_rwlock_unlock(&rwlock));
    assert_pins(pthread_rwlock_timedwrlock(&rwlock, &later), pthread_rwlock_unlock(&rwlock));
}

TEST(a_failed_lock_or_unlock_and_a_condition_wait_keep_the_count_right) {
    pthread_mutexattr_t checking;
    pthread_mutexattr_init(&checking);
    pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_t mutex, unheld;
    pthread_mutex_init(&mutex, &checking);
    pthread_mutex_init(&unheld, &checking);
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

    assert_int_equal(pthread_mutex_lock(&mutex), 0);
    assert_int_equal(pthread_mutex_lock(&mutex), EDEADLK);
    assert_int_equal(pthread_mutex_trylock(&mutex), EBUSY);
    assert_int_equal(pthread_mutex_unlock(&unheld), EPERM);
    assert_int_equal(pthread_cond_timedwait(&condition, &mutex, &(struct timespec){0}), ETIMEDOUT);
    assert_pinned();
    assert_int_equal(pthread_mutex_unlock(&mutex), 0);
    change_thread();
}

static void park_holding(pthread_mutex_t *mutex, int *total) {
    pthread_mutex_lock(mutex);
    pid_t thread = gettid();
    int seen = *total;
    go_sleep(200 * GO_US);
    *total = seen + 1;
    assert_int_equal(gettid(), thread);
    pthread_mutex_unlock(mutex);
}

TEST(workers_that_all_block_on_a_pthread_mutex_whose_holder_is_parked_still_finish) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int total = 0;
    go_waitgroup all = {0};
    for (int i = 0; i < 100; i++)
        go_wg_go(&all, park_holding, &mutex, &total);
    go_wg_wait(&all);
    assert_int_equal(total, 100);
}

#endif
