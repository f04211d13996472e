// The scheduler in the child of a fork, whoever made it and whatever the parent was doing.
#include "fork/child.h"

#include "support/load.h"
#include "support/system.h"

#include <pthread.h>

static void fork_and_carry_on(void) {
    uint64_t id = go_id();
    use_goro();
    in_child({
        assert_int_equal(go_count(), id != 0);
        use_goro();
        assert_int_equal(go_id(), id);
        assert_eventually(go_count() == (id != 0));
    });
    use_goro();
}

TEST(the_main_goroutine_carries_on_in_the_child) {
    fork_and_carry_on();
}

TEST(so_does_another_goroutine, NATIVE_ONLY) {
    run_in_goroutine(fork_and_carry_on);
}

TEST(so_does_a_pinned_one, NATIVE_ONLY) {
    go_lock_thread();
    fork_and_carry_on();
}

static void fork_and_report(go_waitgroup *done) {
    fork_and_carry_on();
    go_wg_done(done);
}

TEST(so_does_one_on_a_thread_of_its_own, NATIVE_ONLY) {
    go_waitgroup done = {0};
    go_wg_add(&done, 1);
    go_with(&(go_options){.own_thread = true}, fork_and_report, &done);
    go_wg_wait(&done);
}

TEST(so_does_a_plain_thread, PLAIN_THREAD | NATIVE_ONLY) {
    fork_and_carry_on();
}

static void *run_use_goro(void *unused) {
    use_goro();
    return unused;
}

TEST(new_threads_of_the_child_may_call_first, NATIVE_ONLY) {
    use_goro();
    in_child({
        pthread_t threads[3];
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            assert_ok(pthread_create(&threads[i], NULL, run_use_goro, NULL));
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            assert_ok(pthread_join(threads[i], NULL));
        use_goro();
    });
}

static int run_as_main(int argc, char **argv) {
    (void)argc, (void)argv;
    use_goro();
    _exit(0);
}

TEST(the_child_of_a_plain_thread_can_shut_down_and_call_go_main, PLAIN_THREAD | NATIVE_ONLY) {
    struct load load = {0};
    start_load(&load, keep_talking, 1);
    in_child({
        assert_ok(go_shutdown(0));
        go_main(run_as_main, 0, NULL);
    });
    stop_load(&load);
}

TEST(the_child_starts_nothing_until_it_calls_and_may_close_everything_first, NATIVE_ONLY) {
    long descriptors = open_descriptor_count();
    use_goro();
    in_child({
        assert_int_equal(thread_count(), 1);
        assert_int_equal(open_descriptor_count(), descriptors);
        for (int number = 3; number < 100; number++)
            close(number);
        use_goro();
    });
}

TEST(a_daemon_forks_twice, NATIVE_ONLY) {
    use_goro();
    in_child(in_child(use_goro()));
    in_child({
        use_goro();
        in_child(use_goro());
        use_goro();
    });
}

TEST(the_child_preempts_and_hands_off, NATIVE_ONLY) {
    use_goro();
    in_child({
        struct load load = {0};
        go_maxprocs(1);
        start_load(&load, spin, 1);
        go_stats before, after;
        go_stats_read(&before);
        do { // The forker's own alarm must stop it, or it would never be listed.
            compute_for(GO_MS);
            go_stats_read(&after);
        } while (after.preemptions < before.preemptions + 2);
        stop_load(&load);
        int ends[2];
        assert_ok(pipe(ends));
        go(write, ends[1], "", 1);
        assert_int_equal(read(ends[0], &(char){0}, 1), 1);
    });
}

static void fork_and_return(void) {
    pid_t child = fork_child();
    if (child == 0)
        go(go_sleep, GO_HOUR);
    else
        assert_int_equal(status_of(child), 0);
}

CHILD(forks_in_a_goroutine_that_returns) {
    run_in_goroutine(fork_and_return);
}

TEST(the_child_ends_when_the_goroutine_that_forked_does, NATIVE_ONLY) {
    assert_outcome(run_child(forks_in_a_goroutine_that_returns), 0, "");
    assert_outcome(run_child(forks_in_a_goroutine_that_returns, "GORO_OWN_THREADS=1"), 0, "");
}

static void *fork_and_end_thread(void *unused) {
    pid_t child = fork_child();
    use_goro();
    if (child != 0)
        assert_int_equal(status_of(child), 0);
    return unused;
}

CHILD(forks_in_a_thread_that_returns, PLAIN_THREAD) {
    pthread_t thread;
    use_goro();
    assert_ok(pthread_create(&thread, NULL, fork_and_end_thread, NULL));
    assert_ok(pthread_join(thread, NULL));
}

TEST(the_child_ends_when_the_plain_thread_that_forked_does, NATIVE_ONLY) {
    assert_outcome(run_child(forks_in_a_thread_that_returns), 0, "");
}

static void wait_in_the_parent(void) {
    go_sleep(GO_HOUR);
}

CHILD(deadlocks_after_a_fork) {
    go_with(&(go_options){.name = "left behind"}, wait_in_the_parent);
    go_sleep(GO_MS);
    pid_t child = fork_child();
    if (child == 0)
        go_recv(go_chan_make(int, 0), NULL);
    _exit(status_of(child));
}

TEST(a_deadlock_in_the_child_is_reported_without_the_parents_goroutines, RUN_ONCE | NATIVE_ONLY) {
    struct outcome outcome = run_child(deadlocks_after_a_fork);
    assert_outcome(outcome, FATAL_STATUS, "all goroutines are asleep");
    assert_contains(outcome.err, "main");
    assert_null(strstr(outcome.err, "left behind"));
}

CHILD(forks_while_traced) {
    go_with(&(go_options){.name = "of the parent"}, go_yield);
    use_goro();
    pid_t child = fork_child();
    if (child == 0)
        go_with(&(go_options){.name = "of the child"}, go_yield);
    use_goro();
    if (child != 0)
        assert_int_equal(status_of(child), 0);
}

TEST(the_trace_stays_the_parents, RUN_ONCE | NATIVE_ONLY) {
    struct outcome outcome = run_child(forks_while_traced, "GORO_TRACE=/dev/stdout");
    assert_outcome(outcome, 0, "");
    assert_contains(outcome.out, "of the parent");
    assert_null(strstr(outcome.out, "of the child"));
}

CHILD(forks_before_its_first_call, PLAIN_THREAD) {
    int turn[2];
    assert_ok(pipe(turn));
    pid_t child = fork_child();
    if (child == 0)
        assert_int_equal(read(turn[0], &(char){0}, 1), 1);
    go_with(&(go_options){.name = child ? "of the parent" : "of the child"}, go_yield);
    use_goro();
    if (child != 0) {
        assert_int_equal(write(turn[1], "", 1), 1);
        assert_int_equal(status_of(child), 0);
    }
}

TEST(only_the_first_process_to_start_writes_the_trace, RUN_ONCE | NATIVE_ONLY) {
    char setting[] = "GORO_TRACE=/tmp/goro-trace-XXXXXX", *path = strchr(setting, '/');
    assert_ok(close(mkstemp(path)));
    struct outcome outcome = run_child(forks_before_its_first_call, setting);
    const char *trace = run_program((const char *[]){"cat", path, NULL}, NULL).out;
    assert_ok(unlink(path));
    assert_outcome(outcome, 0, "another process is writing");
    assert_contains(trace, "of the parent");
    assert_null(strstr(trace, "of the child"));
}

TEST(the_child_of_a_seeded_run_works, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(forks_while_traced, "GORO_SEED=1"), 0, "");
}

// What the busy goroutines share with the one that forks.
static go_mutex mutex;
static go_ctx *root;

static void keep_spawning(struct load *load) {
    for (; !load->stop; load->rounds++)
        use_goro();
}

static void keep_locking(struct load *load) {
    for (; !load->stop; load->rounds++) {
        go_mutex_lock(&mutex);
        go_yield();
        go_mutex_unlock(&mutex);
    }
}

static void keep_deriving(struct load *load) {
    for (; !load->stop; load->rounds++) {
        go_ctx *ctx = go_ctx_with_timeout(root, load->rounds % 50 * GO_US);
        go_ctx *below = go_ctx_with_cancel(ctx);
        go_timer *timer = go_timer_new(GO_HOUR);
        if (load->rounds % 64 == 0)
            go_select(go_on_recv(go_ctx_done(below), NULL), go_on_recv(go_ctx_done(root), NULL));
        go_timer_free(timer);
        go_ctx_release(ctx);
        go_ctx_release(below);
    }
}

static void lock_and_unlock(void) {
    go_mutex_lock(&mutex);
    go_yield();
    go_mutex_unlock(&mutex);
}

static void fork_repeatedly(int count) {
    go_timer *ticker = go_ticker_new(50 * GO_US);
    for (int i = 0; i < count; i++) {
        go_ctx *brief = go_ctx_with_timeout(root, i % 8 * 100 * GO_US), *lasting = go_ctx_with_cancel(root);
        go_recv(go_timer_chan(ticker), NULL);
        go_mutex_lock(&mutex);
        pid_t child = fork_child();
        go_mutex_unlock(&mutex);
        if (child == 0) {
            go_waitgroup all = {0};
            for (int k = 0; k < 3; k++) {
                go_wg_go(&all, lock_and_unlock);
                go_recv(go_timer_chan(ticker), NULL);
            }
            go_wg_wait(&all);
            go_recv(go_ctx_done(brief), NULL);
            go_ctx_cancel(root);
            assert_int_equal(go_ctx_err(lasting), -ECANCELED);
            use_goro();
        }
        go_ctx_release(brief);
        go_ctx_release(lasting);
        if (child == 0)
            _exit(0);
        assert_int_equal(status_of(child), 0);
    }
    go_timer_free(ticker);
}

static void *fork_from_plain_thread(void *count) {
    fork_repeatedly(*(int *)count);
    return NULL;
}

static void fork_beside_busy_goroutines(int count) {
    struct load load = {0};
    root = go_ctx_with_cancel(NULL);
    start_load(&load, keep_spawning, 1);
    start_load(&load, keep_locking, 2);
    start_load(&load, keep_deriving, 2);
    start_load(&load, keep_talking, 1);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, fork_from_plain_thread, &count));
    fork_repeatedly(count);
    assert_ok(pthread_join(thread, NULL));
    stop_load(&load);
    go_ctx_release(root);
}

TEST(children_forked_beside_busy_goroutines_all_work, NATIVE_ONLY) {
    const char *count = getenv("FORKS");
    fork_beside_busy_goroutines(count ? (int)strtol(count, NULL, 10) : 15);
}
