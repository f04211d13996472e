// go_defer, go_panic, go_recover, go_exit and go_at.
#include "support/harness.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static char trail[64];

static void note(char step) {
    trail[strlen(trail)] = step;
}

static void panic_with(const char *message) {
    go_panic("%s", message);
}

static void run_goroutine(void (*body)(void)) {
    go_waitgroup wg = {0};
    go_wg_go(&wg, body);
    go_wg_wait(&wg);
}

static int leave_blocks(void) {
    go_defer(note, 'z');
    char step = 'y';
    go_defer(note, step);
    for (step = 'a';; step++) {
        go_defer(note, step);
        if (step == 'a')
            continue;
        break;
    }
    {
        go_defer(note, 'c');
        goto out;
    }
out:
    return (int)strlen(trail);
}

TEST(deferred_calls_run_last_first_however_the_block_is_left) {
    assert_int_equal(leave_blocks(), 3);
    assert_string_equal(trail, "abcyz");
}

static void panic_inside(void) {
    go_defer(note, 'a');
    go_panic("code %d", 7);
}

static void panic_two_deep(void) {
    go_defer(note, 'b');
    panic_inside();
    note('!');
}

static void check_recovery(void) {
    go_defer(note, 'd');
    go_panic_info info;
    assert_true(go_recover(&info, panic_two_deep));
    assert_string_equal(info.message, "code 7");
    assert_false(go_recover(NULL, note, 'c'));
}

TEST(recovery_runs_only_the_calls_deferred_inside_it) {
    check_recovery();
    assert_string_equal(trail, "abcd");
}

TEST(a_plain_thread_recovers_too, PLAIN_THREAD) {
    check_recovery();
    assert_string_equal(trail, "abcd");
}

static void recover_then_panic(void) {
    go_panic_info info;
    assert_true(go_recover(&info, panic_with, "inner"));
    go_panic("outer after %s", info.message);
}

TEST(the_nearest_recovery_catches) {
    assert_panics("outer after inner", recover_then_panic);
}

static void panic_while_panicking(void) {
    go_defer(note, 'b');
    go_defer(panic_with, "second");
    go_defer(note, 'a');
    go_panic("first");
}

TEST(a_panic_in_a_deferred_call_replaces_the_first) {
    assert_panics("second", panic_while_panicking);
    assert_string_equal(trail, "ab");
}

static void panic_on_the_way_out(void) {
    go_defer(note, 'a');
    go_defer(panic_inside);
}

TEST(a_deferred_call_that_panics_runs_once) {
    assert_panics("code 7", panic_on_the_way_out);
    assert_string_equal(trail, "aa");
}

static void recover_while_panicking(void) {
    go_defer(check_recovery);
    go_panic("first");
}

TEST(a_recovery_in_a_deferred_call_leaves_the_first_panic_going) {
    assert_panics("first", recover_while_panicking);
    assert_string_equal(trail, "abcd");
}

static void sleep_and_count(int *count) {
    go_sleep(50 * GO_US);
    ++*count;
}

static void block_while_panicking(int id, int *count) {
    go_defer(sleep_and_count, count);
    go_yield();
    go_panic("goroutine %d.", id);
}

static void recover_often(int id) {
    char expected[32];
    snprintf(expected, sizeof expected, "goroutine %d.", id);
    int count = 0;
    for (int i = 0; i < 50; i++)
        assert_panics(expected, block_while_panicking, id, &count);
    assert_int_equal(count, 50);
}

TEST(a_panic_follows_its_goroutine_between_threads) {
    go_waitgroup wg = {0};
    for (int id = 0; id < 50; id++)
        go_wg_go(&wg, recover_often, id);
    go_wg_wait(&wg);
}

static void panic_from_depth(int depth) {
    char local[64];
    go_defer(memset, local, 0, sizeof local);
    if (depth > 0)
        panic_from_depth(depth - 1);
    else if (depth == 0)
        go_panic("bottom");
}

// A sanitizer that missed the jumps would keep the frames that they left.
TEST(recoveries_leave_nothing_behind, RUN_ONCE) {
    for (int i = 0; i < 10000; i++)
        assert_panics("bottom", panic_from_depth, i % 30);
}

TEST(a_panic_keeps_errno, RUN_ONCE) {
    errno = EDOM;
    assert_panics("text", panic_with, "text");
    assert_int_equal(errno, EDOM);
}

TEST(a_long_message_is_cut_between_characters, RUN_ONCE) {
    char message[4002] = "x";
    for (int i = 1; i < 4000; i += 2)
        memcpy(message + i, "\xc3\xa9", 3);
    go_panic_info info;
    assert_true(go_recover(&info, panic_with, message));
    assert_string_equal(info.message + 249, "\xc3\xa9...");

    message[sizeof info.message - 1] = '\0';
    assert_true(go_recover(&info, panic_with, message));
    assert_string_equal(info.message, message);
}

static void exit_inside(void) {
    go_defer(note, 'a');
    go_exit();
}

static void exit_inside_recovery(void) {
    go_defer(note, 'b');
    go_recover(NULL, exit_inside);
    note('!');
}

TEST(exit_runs_deferred_calls_and_passes_a_recovery) {
    run_goroutine(exit_inside_recovery);
    assert_string_equal(trail, "ab");
}

static void *exit_thread(void *argument) {
    exit_inside_recovery();
    return argument;
}

TEST(exit_ends_a_plain_thread, RUN_ONCE) {
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, exit_thread, trail), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_null(result);
    assert_string_equal(trail, "ab");
}

static void exit_while_panicking(void) {
    go_defer(note, 'b');
    go_defer(exit_inside);
    go_panic("dropped");
}

TEST(exit_in_a_deferred_call_ends_the_panic) {
    run_goroutine(exit_while_panicking);
    assert_string_equal(trail, "ab");
}

static void panic_while_exiting(void) {
    go_defer(panic_inside);
    go_exit();
}

static void recover_panic_while_exiting(void) {
    go_defer(note, 'b');
    go_recover(NULL, panic_while_exiting);
    note('!');
}

TEST(recovering_a_later_panic_does_not_undo_exit) {
    run_goroutine(recover_panic_while_exiting);
    assert_string_equal(trail, "ab");
}

static void recover_while_exiting(void) {
    go_defer(check_recovery);
    go_exit();
}

TEST(a_deferred_call_recovers_normally_during_exit) {
    run_goroutine(recover_while_exiting);
    assert_string_equal(trail, "abcd");
}

FATAL_TEST(an_unrecovered_panic_during_exit_is_fatal, "panic: code 7") {
    run_goroutine(panic_while_exiting);
}

FATAL_TEST(every_unrecovered_panic_is_reported, "panic: first\n\tpanic: second\n") {
    panic_while_panicking();
}

FATAL_TEST(a_panic_on_a_plain_thread_is_fatal, "panic: code 7", PLAIN_THREAD) {
    panic_inside();
}

static void start_panicking_goroutine(void) {
    run_goroutine(panic_inside);
}

FATAL_TEST(a_recovery_does_not_cover_another_goroutine, "panic: code 7") {
    go_recover(NULL, start_panicking_goroutine);
}

CHILD(panics_with_output_pending) {
    go_defer(printf, "deferred %d", 1);
    go_panic("100%% %s", "%s");
}

TEST(an_unrecovered_panic_runs_deferred_calls_and_flushes) {
    struct outcome outcome = run_child(panics_with_output_pending);
    assert_outcome(outcome, FATAL_STATUS, "panic: 100% %s\n");
    assert_contains(outcome.err, "goroutine");
    assert_string_equal(outcome.out, "deferred 1");
}

static void store(int *array, long length, long index) {
    go_at(array, length, index) = 1;
}

TEST(at_checks_the_index, RUN_ONCE) {
    int array[4] = {0};
    assert_panics("index out of range [4] with length 4", store, array, 4, 4);
    assert_panics("index out of range [-1] with length 4", store, array, 4, -1);
    assert_panics("index out of range [0] with length 0", store, array, 0, 0);

    int *pointer = array, length = 4, index = 3;
    go_at(pointer++, length++, index++) = 9;
    assert_true(array[3] == 9 && pointer == array + 1 && length == 5 && index == 4);
}
