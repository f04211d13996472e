#include "crowd.h"
#include "holds.h"
#include "sched/enter.h"
#include "support/system.h"

#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

// The result of `call`, and how many locks are counted after it.
#define assert_call(call, result, held)                       \
    do {                                                      \
        assert_int_equal(call, result);                       \
        assert_int_equal(goro_machine()->locks_held, (held)); \
    } while (0)

TEST(only_calls_that_succeed_are_counted, RUN_ONCE) {
    const struct timespec past = {1, 0};
    assert_call(pthread_mutex_lock(&mutex), 0, 1);
    assert_call(pthread_mutex_trylock(&mutex), EBUSY, 1);
    assert_call(pthread_mutex_timedlock(&mutex, &past), ETIMEDOUT, 1);
    assert_call(pthread_rwlock_rdlock(&rwlock), 0, 2);
    assert_call(pthread_rwlock_tryrdlock(&rwlock), 0, 3);
    assert_call(pthread_rwlock_timedrdlock(&rwlock, &past), 0, 4);
    assert_call(pthread_rwlock_trywrlock(&rwlock), EBUSY, 4);
    assert_call(pthread_rwlock_timedwrlock(&rwlock, &past), ETIMEDOUT, 4);
    for (int held = 3; held >= 1; held--)
        assert_call(pthread_rwlock_unlock(&rwlock), 0, held);
    assert_call(pthread_rwlock_wrlock(&rwlock), 0, 2);
    assert_call(pthread_rwlock_unlock(&rwlock), 0, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
}

TEST(a_lock_that_libc_takes_for_itself_leaves_the_count_as_it_was, RUN_ONCE) {
    pthread_key_t key;
    assert_call(pthread_key_create(&key, NULL), 0, 0);
    assert_call(pthread_key_delete(key), 0, 0);
}

static void *die_holding(void *lock) {
    assert_int_equal(pthread_mutex_lock(lock), 0);
    return NULL;
}

TEST(a_mutex_whose_owner_died_counts_as_held, RUN_ONCE | NATIVE_ONLY) {
    pthread_mutexattr_t attributes;
    pthread_t thread;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    assert_int_equal(pthread_create(&thread, NULL, die_holding, &mutex), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_call(pthread_mutex_lock(&mutex), EOWNERDEAD, 1);
    assert_call(pthread_mutex_consistent(&mutex), 0, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
    assert_call(pthread_mutex_unlock(&mutex), EPERM, 0);
}

TEST(a_condition_wait_leaves_the_count_as_it_was, RUN_ONCE) {
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    assert_call(pthread_mutex_lock(&mutex), 0, 1);
    assert_call(pthread_cond_timedwait(&cond, &mutex, &(struct timespec){1, 0}), ETIMEDOUT, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
}

static void *lock_and_leave(void *lock) {
    assert_int_equal(pthread_rwlock_rdlock(lock), 0);
    return NULL;
}

TEST(releasing_a_lock_that_another_thread_took_leaves_the_count_as_it_was, RUN_ONCE) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, lock_and_leave, &rwlock), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_call(pthread_mutex_lock(&mutex), 0, 1);
    assert_call(pthread_rwlock_unlock(&rwlock), 0, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
}

TEST(many_locks_can_be_released_in_any_order, RUN_ONCE) {
    enum { COUNT = 41 }; // A prime, so that each stride visits all.
    static pthread_mutex_t many[COUNT];
    for (int stride = 1; stride < COUNT; stride++) {
        for (int i = 0; i < COUNT; i++)
            assert_call(pthread_mutex_lock(&many[i]), 0, i + 1);
        for (int i = 1; i <= COUNT; i++)
            assert_call(pthread_mutex_unlock(&many[i * stride % COUNT]), 0, COUNT - i);
    }
}

TEST(a_recursive_mutex_counts_until_its_last_unlock, RUN_ONCE) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&mutex, &attributes);
    for (int held = 1; held <= 3; held++)
        assert_call(pthread_mutex_lock(&mutex), 0, held);
    for (int held = 2; held >= 0; held--)
        assert_call(pthread_mutex_unlock(&mutex), 0, held);
}

static void block_while_holding(int index) {
    for (int i = 0; i < 5; i++) {
        assert_int_equal(index % 2 ? pthread_mutex_lock(&mutex) : pthread_rwlock_rdlock(&rwlock), 0);
        long thread = syscall(SYS_gettid);
        go_sleep(100 * GO_US);
        go_yield();
        assert_int_equal(syscall(SYS_gettid), thread);
        assert_int_equal(index % 2 ? pthread_mutex_unlock(&mutex) : pthread_rwlock_unlock(&rwlock), 0);
    }
}

TEST(a_goroutine_that_blocks_with_a_lock_keeps_its_thread) {
    run_crowd(block_while_holding);
}

static void take_and_end(const struct hold *hold, pid_t *thread) {
    hold->take();
    *thread = gettid();
}

static void assert_elsewhere_than(pid_t thread) {
    assert_int_not_equal(gettid(), thread);
}

// The goroutines wait in a row, so that each would take over the stack and the thread of the one before.
static void check_ending_with(const char *name) {
    const struct hold *hold = holds;
    while (strcmp(hold->name, name) != 0)
        hold++;
    pid_t thread = 0;
    go_waitgroup all = {0};
    go_wg_go(&all, take_and_end, hold, &thread);
    go_wg_wait(&all);
    for (int i = 0; i < 10; i++)
        go_wg_go(&all, assert_elsewhere_than, thread);
    go_wg_wait(&all);
    assert_elsewhere_than(thread);
}

TEST(a_lock_that_a_goroutine_leaves_on_its_thread_reaches_no_other) {
    static const char *const names[] = {"mutex", "read", "c11"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check_ending_with(names[i]);
}

static void change_mask(int how, int signo) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    pthread_sigmask(how, &set, NULL);
}

static bool is_blocked(int signo) {
    sigset_t mask;
    assert_int_equal(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
    return sigismember(&mask, signo);
}

static void end_with_a_signal_pending(pid_t *thread) {
    change_mask(SIG_BLOCK, SIGPIPE);
    assert_int_equal(raise(SIGPIPE), 0);
    *thread = gettid();
}

TEST(a_signal_that_a_goroutine_kept_pending_ends_with_it, PLAIN_THREAD) {
    pid_t thread = 0;
    go_waitgroup one = {0};
    go_wg_go(&one, end_with_a_signal_pending, &thread);
    go_wg_wait(&one);
    assert_eventually(syscall(SYS_tgkill, getpid(), thread, 0) != 0);
}

static void use_traits_and_wait(go_waitgroup *gate) {
    assert_false(is_blocked(SIGPIPE));
    change_mask(SIG_BLOCK, SIGUSR1);
    change_mask(SIG_UNBLOCK, SIGUSR1);
    uselocale(LC_GLOBAL_LOCALE);
    go_wg_wait(gate);
    change_mask(SIG_UNBLOCK, SIGUSR1);
}

// One thread is the main goroutine's, and the other must serve the rest.
TEST(a_crowd_that_changes_nothing_holds_no_thread_beside_one_that_blocks_a_signal_for_good, RUN_ONCE) {
    enum { COUNT = 500 };
    go_maxprocs(1);
    go_max_threads(2);
    change_mask(SIG_BLOCK, SIGPIPE);
    go_waitgroup gate = {0}, all = {0};
    go_wg_add(&gate, 1);
    for (int i = 0; i < COUNT; i++)
        go_wg_go(&all, use_traits_and_wait, &gate);
    await_waiting(GORO_WAIT_WAITGROUP, COUNT);
    go_wg_done(&gate);
    go_wg_wait(&all);
    assert_true(is_blocked(SIGPIPE));
}

static int set_cancel_state(int state) {
    assert_int_equal(pthread_setcancelstate(state, &state), 0);
    return state;
}

static void change_traits_for_good(int index, locale_t locale, go_waitgroup *gate) {
    int own = index % 2 ? SIGPIPE : SIGURG, others = index % 2 ? SIGURG : SIGPIPE;
    assert_false(is_blocked(own));
    change_mask(SIG_BLOCK, own);
    assert_true(uselocale(locale) == LC_GLOBAL_LOCALE);
    assert_int_equal(set_cancel_state(PTHREAD_CANCEL_DISABLE), PTHREAD_CANCEL_ENABLE);
    go_wg_wait(gate);
    go_yield();
    assert_true(is_blocked(own) && !is_blocked(others));
    assert_true(uselocale((locale_t)0) == locale);
    assert_int_equal(set_cancel_state(PTHREAD_CANCEL_DISABLE), PTHREAD_CANCEL_DISABLE);
}

TEST(a_crowd_that_changes_traits_for_good_can_outnumber_the_threads) {
    enum { COUNT = 300 };
    go_max_threads(16);
    locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    go_waitgroup gate = {0}, all = {0};
    go_wg_add(&gate, 1);
    for (int i = 0; i < COUNT; i++)
        go_wg_go(&all, change_traits_for_good, i, locale, &gate);
    await_waiting(GORO_WAIT_WAITGROUP, COUNT);
    go_wg_done(&gate);
    go_wg_wait(&all);
    freelocale(locale);
}

static void end_with_changed_traits(locale_t locale, _Atomic(int) *threads) {
    static thread_local bool counted;
    *threads += !counted;
    counted = true;
    change_traits_for_good(1, locale, &(go_waitgroup){0});
}

TEST(goroutines_that_end_with_changed_traits_do_not_each_cost_a_thread, RUN_ONCE) {
    enum { COUNT = 200 };
    locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    _Atomic(int) threads = 0;
    for (int i = 0; i < COUNT; i++) {
        go_waitgroup one = {0};
        go_wg_go(&one, end_with_changed_traits, locale, &threads);
        go_wg_wait(&one);
    }
    assert_true(threads < COUNT / 2);
    freelocale(locale);
}

static void keep_a_signal_pending(go_waitgroup *gate) {
    change_mask(SIG_BLOCK, SIGPIPE);
    assert_int_equal(raise(SIGPIPE), 0);
    go_wg_wait(gate);
    sigset_t pending;
    assert_true(sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE));
}

TEST(a_pending_signal_keeps_its_goroutine_pinned_when_threads_are_short, RUN_ONCE) {
    enum { COUNT = 6 };
    go_max_threads(COUNT + 2);
    go_waitgroup gate = {0}, all = {0};
    go_wg_add(&gate, 1);
    for (int i = 0; i < COUNT; i++)
        go_wg_go(&all, keep_a_signal_pending, &gate);
    await_waiting(GORO_WAIT_WAITGROUP, COUNT);
    go_wg_done(&gate);
    go_wg_wait(&all);
}

static void assert_stays_on_its_thread(void) {
    pid_t thread = gettid();
    for (int i = 0; i < 3; i++)
        try_to_change_thread();
    assert_int_equal(gettid(), thread);
}

static void block_another(int signo) {
    change_mask(SIG_BLOCK, signo == SIGUSR1 ? SIGUSR2 : SIGUSR1);
}

static void unblock_both(int signo) {
    (void)signo;
    change_mask(SIG_UNBLOCK, SIGUSR1);
    change_mask(SIG_UNBLOCK, SIGUSR2);
}

TEST(what_a_handler_does_to_the_mask_ends_when_it_returns) {
    signal(SIGUSR1, block_another);
    raise(SIGUSR1);
    change_thread();

    signal(SIGUSR1, unblock_both);
    change_mask(SIG_BLOCK, SIGUSR2);
    raise(SIGUSR1);
    assert_stays_on_its_thread();
    assert_true(is_blocked(SIGUSR2));
}

#ifdef __GLIBC__

static jmp_buf out_of_handler;

static void jump_out(int signo) {
    longjmp(out_of_handler, signo);
}

TEST(a_jump_out_of_a_handler_leaves_its_signal_blocked_on_a_pinned_thread) {
    signal(SIGUSR1, jump_out);
    change_thread();
    if (!setjmp(out_of_handler))
        raise(SIGUSR1);
    assert_stays_on_its_thread();
    assert_true(is_blocked(SIGUSR1));
    change_mask(SIG_UNBLOCK, SIGUSR1);
    change_thread();
}

#endif

static int check_own_locale(int argc, char **argv) {
    (void)argc, (void)argv;
    assert_stays_on_its_thread();
    assert_true(uselocale(LC_GLOBAL_LOCALE) != LC_GLOBAL_LOCALE);
    change_thread();
    return 0;
}

CHILD(sets_a_locale_before_go_main, PLAIN_THREAD) {
    uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    go_main(check_own_locale, 0, NULL);
}

TEST(the_main_goroutine_keeps_the_locale_that_was_set_before_go_main) {
    assert_outcome(run_child(sets_a_locale_before_go_main), 0, "");
}
