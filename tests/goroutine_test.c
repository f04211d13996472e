// Starting and ending goroutines, and the state that belongs to each.
#include "support/load.h"
#include "support/system.h"

#include <fenv.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void wait_for_close(go_chan(char) ch) {
    go_recv(ch, NULL);
}

static int return_argument_count(int argc, char **argv) {
    assert_int_equal(gettid(), getpid());
    go(wait_for_close, NULL);
    printf("%s", argv[1]);
    return argc + 40;
}

CHILD(runs_main_beside_a_blocked_goroutine, PLAIN_THREAD) {
    go_main(return_argument_count, 2, (char *[]){"program", "flushed", NULL});
}

TEST(go_main_starts_on_the_calling_thread_and_exits_with_the_result) {
    struct outcome child = run_child(runs_main_beside_a_blocked_goroutine);
    assert_outcome(child, 42, "");
    assert_string_equal(child.out, "flushed");
}

static void count_one(void *counter) {
    ++*(atomic_int *)counter;
}

TEST(go_spawn_runs_the_function_with_its_argument) {
    static atomic_int counter;
    assert_int_equal(go_spawn(count_one, &counter, NULL), 0);
    assert_int_equal(go_spawn(count_one, &counter, &(go_options){.name = "named", .stack_size = 1 << 20}), 0);
    assert_eventually(counter == 2);
}

static void record_id(uint64_t *id) {
    *id = go_id();
    go_yield();
    assert_int_equal(go_id(), *id);
}

enum { PARENTS = 10, CHILDREN = 2000 };

static void record_children(uint64_t *ids) {
    go_waitgroup children = {0};
    for (int i = 0; i < CHILDREN; i++)
        go_wg_go(&children, record_id, &ids[i]);
    go_wg_wait(&children);
}

static int compare_ids(const void *left, const void *right) {
    return memcmp(left, right, sizeof(uint64_t));
}

TEST(ids_are_never_zero_and_never_reused) {
    static uint64_t ids[PARENTS * CHILDREN + 2]; // the last two are this goroutine's and a zero
    go_waitgroup parents = {0};
    for (size_t i = 0; i < PARENTS; i++)
        go_wg_go(&parents, record_children, &ids[i * CHILDREN]);
    go_wg_wait(&parents);
    ids[COUNT_OF(ids) - 2] = go_id();

    qsort(ids, COUNT_OF(ids), sizeof ids[0], compare_ids);
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        assert_int_not_equal(ids[i], ids[i - 1]);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Goroutines that are alike share one entry.
static long goroutines_in_dump(void) {
    FILE *dump = tmpfile();
    go_dump(fileno(dump));
    assert_int_equal(fseek(dump, 0, SEEK_SET), 0);
    long count = 0;
    for (char line[1024]; fgets(line, sizeof line, dump);) {
        char *rest;
        long alike = strtol(line, &rest, 10);
        count += starts_with(line, "goroutine ") ? 1 : starts_with(rest, " goroutines [") ? alike : 0;
    }
    fclose(dump);
    return count;
}

TEST(the_count_omits_the_runtimes_own_and_agrees_with_the_dump) {
    go_sleep(GO_MS);
    assert_int_equal(go_count(), 1);
    go_chan(char) gate = go_chan_make(char, 0);
    for (int i = 0; i < 100; i++)
        go(wait_for_close, gate);
    assert_eventually(go_count() == 101 && goroutines_in_dump() == 101);
    go_close(gate);
    assert_eventually(go_count() == 1);
    assert_int_equal(goroutines_in_dump(), 1);
    go_chan_release(gate);
}

static void exit_early(atomic_int *deferred_calls) {
    go_defer(count_one, deferred_calls);
    go_exit();
    fail();
}

TEST(go_exit_runs_deferred_calls_and_ends_only_its_goroutine) {
    static atomic_int deferred_calls;
    for (int i = 0; i < 100; i++)
        go(exit_early, &deferred_calls);
    assert_eventually(go_count() == 1);
    assert_int_equal(deferred_calls, 100);
}

static void add_to_parents_local(long *local, go_chan(char) turn) {
    go_recv(turn, NULL);
    assert_int_equal(*local, 1000);
    *local += 1;
}

static void lend_a_local(void) {
    long local = 0;
    go_chan(char) turn = go_chan_make(char, 0);
    go_waitgroup child = {0};
    go_wg_go(&child, add_to_parents_local, &local, turn);
    go_yield();
    local = 1000;
    go_close(turn);
    go_wg_wait(&child);
    assert_int_equal(local, 1001);
    go_chan_release(turn);
}

TEST(a_pointer_to_a_parents_local_stays_good) {
    go_waitgroup parents = {0};
    for (int i = 0; i < 1000; i++)
        go_wg_go(&parents, lend_a_local);
    go_wg_wait(&parents);
}

static void block_with_a_pattern_on_the_stack(void *finished) {
    volatile uint64_t pattern[64];
    for (size_t i = 0; i < COUNT_OF(pattern); i++)
        pattern[i] = go_id() + i;
    go_sleep(100 * GO_US);
    go_yield();
    for (size_t i = 0; i < COUNT_OF(pattern); i++)
        assert_int_equal(pattern[i], go_id() + i);
    count_one(finished);
}

static void block_while_ending(go_key key, atomic_int *finished, bool early) {
    go_local_set(key, finished);
    go_defer(block_with_a_pattern_on_the_stack, finished);
    if (early)
        go_exit();
}

TEST(a_destructor_or_deferred_call_that_blocks_keeps_its_stack_to_itself) {
    static atomic_int finished;
    go_key key = go_key_new(block_with_a_pattern_on_the_stack);
    for (int i = 0; i < 2000; i++)
        go(block_while_ending, key, &finished, i % 2);
    assert_eventually(go_count() == 1);
    assert_int_equal(finished, 4000);
}

static int change_thread_and_return(int value) {
    change_thread();
    return value;
}

static void keep_errno(int own) {
    for (int i = 0; i < 5; i++) {
        errno = own;
        change_thread();
        assert_int_equal(errno, own);

        errno = change_thread_and_return(own + 1);
        assert_int_equal(errno, own + 1);

        change_thread();
        assert_int_equal(close(-1), -1);
        assert_int_equal(errno, EBADF);
    }
}

TEST(errno_follows_the_goroutine_to_another_thread) {
    go_waitgroup all = {0};
    for (int i = 0; i < 4; i++)
        go_wg_go(&all, keep_errno, 1000 + 2 * i);
    go_wg_wait(&all);
}

static void send_later(go_chan(int) ch) {
    go_sleep(GO_MS);
    errno = EINVAL;
    go_send(ch, 1);
}

static void make_calls_that_leave_errno_alone(void) {
    errno = EDOM;
    go_chan(int) ch = go_chan_make(int, 0);
    go(send_later, ch);
    go_recv(ch, NULL);
    go_select(go_on_recv(ch, NULL), go_on_timeout(GO_MS));
    go_sleep(GO_MS);
    go_yield();
    go_maxprocs(3);
    go_num_cpu();
    go_close(ch);
    go_chan_release(ch);
    compute_for(30 * GO_MS);
    assert_int_equal(errno, EDOM);
}

TEST(no_call_changes_errno, PLAIN_THREAD) {
    make_calls_that_leave_errno_alone();
    run_in_goroutine(make_calls_that_leave_errno_alone);
}

static void keep_rounding_mode(int mode) {
    static volatile double one = 1, three = 3;
    fesetround(mode);
    volatile double third = one / three;
    for (int i = 0; i < 200; i++) {
        if (i % 100 == 0)
            change_thread();
        go_yield();
        assert_int_equal(fegetround(), mode);
        assert_true(one / three == third);
    }
}

static void expect_default_rounding(void) {
    assert_int_equal(fegetround(), FE_TONEAREST);
    fesetround(FE_UPWARD); // and leaves it for the next user of its stack and thread
}

TEST(the_rounding_mode_follows_the_goroutine_and_does_not_leak) {
    go_waitgroup all = {0};
    go_wg_go(&all, keep_rounding_mode, FE_UPWARD);
    go_wg_go(&all, keep_rounding_mode, FE_DOWNWARD);
    go_wg_go(&all, keep_rounding_mode, FE_TOWARDZERO);
    for (int i = 0; i < 1000; i++)
        go_wg_go(&all, expect_default_rounding);
    keep_rounding_mode(FE_TONEAREST);
    go_wg_wait(&all);
}

static void do_nothing(void) {}

TEST(calls_that_cannot_block_never_change_thread) {
    struct load load = {0};
    start_load(&load, keep_yielding, 4);

    pid_t thread = gettid();
    for (go_time end = go_now() + 60 * GO_MS; go_now() < end;) { // several time slices
        go_chan(char) ch = go_chan_make(char, 1);
        go_wg_add(&load.workers, 1);
        go(do_nothing);
        go_try_send(ch, 1);
        go_try_recv(ch, NULL);
        go_select(go_on_recv(ch, NULL), go_on_default());
        go_close(ch);
        go_chan_release(ch);
        go_mutex mutex = {0};
        assert_true(go_mutex_trylock(&mutex));
        go_mutex_unlock(&mutex);
        go_ctx *ctx = go_ctx_with_cancel(NULL);
        go_ctx_cancel(ctx);
        go_ctx_release(ctx);
        go_wg_done(&load.workers);
        assert_int_equal(gettid(), thread);
    }
    stop_load(&load);
}
