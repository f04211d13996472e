// A thread that blocks in a call with no wrapper loses its P to another thread.
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void raise_to(atomic_long *most, long value) {
    for (long seen = *most; seen < value && !atomic_compare_exchange_weak(most, &seen, value);)
        continue;
}

static atomic_long sleeping, most_sleeping;

static void sleep_in_libc(useconds_t length) {
    raise_to(&most_sleeping, ++sleeping);
    assert_int_equal(usleep(length), 0);
    sleeping--;
}

static long overlap_of_sleepers(int count, useconds_t length) {
    go_waitgroup all = {0};
    for (int i = 0; i < count; i++)
        go_wg_go(&all, sleep_in_libc, length);
    go_wg_wait(&all);
    return most_sleeping;
}

static void wait_at_barrier(pthread_barrier_t *barrier) {
    int result = pthread_barrier_wait(barrier);
    assert_true(result == 0 || result == PTHREAD_BARRIER_SERIAL_THREAD);
}

// No call returns until all are inside. On a loaded machine, a P may be taken before its thread blocks.
TEST(every_blocked_call_gets_a_thread, NATIVE_ONLY) {
    enum { CALLS = 500 };
    pthread_barrier_t barrier;
    assert_int_equal(pthread_barrier_init(&barrier, NULL, CALLS), 0);
    go_waitgroup all = {0};
    for (int i = 0; i < CALLS; i++)
        go_wg_go(&all, wait_at_barrier, &barrier);
    go_wg_wait(&all);
    go_stats after = stats();
    assert_true(after.handoffs > 0);
    assert_true(after.handoffs + after.preemptions + after.loans >= (uint64_t)(CALLS - after.processors));
}

// Goroutines in a plain read of one pipe.
struct readers {
    int ends[2], count;
    atomic_int started;
    go_waitgroup all;
};

static void read_one_byte(struct readers *readers, bool hint) {
    readers->started++;
    if (hint)
        go_blocking_begin();
    char byte;
    assert_int_equal(read(readers->ends[0], &byte, 1), 1);
    if (hint)
        go_blocking_end();
}

static void start_readers(struct readers *readers, int count, bool hint) {
    *readers = (struct readers){.count = count};
    assert_int_equal(pipe(readers->ends), 0);
    for (int i = 0; i < count; i++)
        go_wg_go(&readers->all, read_one_byte, readers, hint);
    assert_eventually(readers->started == count);
}

static void finish_readers(struct readers *readers) {
    for (int i = 0; i < readers->count; i++)
        assert_int_equal(write(readers->ends[1], "", 1), 1);
    go_wg_wait(&readers->all);
    close(readers->ends[0]);
    close(readers->ends[1]);
}

TEST(a_ticker_keeps_going_beside_goroutines_stuck_in_read) {
    struct readers readers;
    start_readers(&readers, 20, false);
    go_time start = go_now();
    go_timer *ticker = go_ticker_new(2 * GO_MS);
    for (int i = 0; i < 20; i++)
        go_recv(go_timer_chan(ticker), NULL);
    assert_true(go_now() - start >= 40 * GO_MS);
    go_timer_free(ticker);
    finish_readers(&readers);
}

TEST(two_thousand_that_block_until_a_later_one_writes_all_get_a_thread, RUN_ONCE | NATIVE_ONLY) {
    struct readers readers;
    start_readers(&readers, 2000, false);
    assert_true(thread_count() > 2000);
    finish_readers(&readers);
}

TEST(spare_threads_are_given_back_after_a_peak, RUN_ONCE | NATIVE_ONLY) {
    struct readers readers;
    start_readers(&readers, 300, false);
    finish_readers(&readers);
    go_sleep(2 * GO_SECOND);
    assert_eventually(thread_count() < 10);
}

TEST(hinted_blocking_calls_hand_on_their_p) {
    struct readers readers;
    start_readers(&readers, 50, true);
    assert_others_make_progress();
    finish_readers(&readers);
}

static void hint_round_other_calls(void) {
    pid_t thread = gettid();
    go_blocking_begin();
    go_blocking_end();
    assert_int_equal(gettid(), thread);

    go_blocking_begin();
    assert_others_make_progress();
    go_blocking_end();
}

TEST(the_hints_are_harmless_round_nothing_or_round_a_runtime_call, PLAIN_THREAD) {
    hint_round_other_calls();
    run_in_goroutine(hint_round_other_calls);
}

enum { PRINTERS = 50000, LINE_LENGTH = 64 };

static void print_line(FILE *stream, int number) {
    assert_int_equal(fprintf(stream, "%*d\n", LINE_LENGTH - 1, number), LINE_LENGTH);
}

// It has a thread of its own, since the printers may take all that the cap allows.
static void *drain_slowly(void *pipe_end) {
    char buffer[4096];
    long total = 0;
    for (ssize_t length; (length = read(*(int *)pipe_end, buffer, sizeof buffer)) > 0; total += length)
        usleep(1000);
    assert_int_equal(total, PRINTERS * LINE_LENGTH);
    return NULL;
}

TEST(fifty_thousand_that_print_into_a_slow_pipe_all_finish, RUN_ONCE | SLOW | NATIVE_ONLY) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    FILE *stream = fdopen(ends[1], "w");
    pthread_t drain;
    assert_int_equal(pthread_create(&drain, NULL, drain_slowly, &ends[0]), 0);
    go_waitgroup printers = {0};
    for (int i = 0; i < PRINTERS; i++)
        go_wg_go(&printers, print_line, stream, i);
    go_wg_wait(&printers);
    fclose(stream);
    assert_int_equal(pthread_join(drain, NULL), 0);
}

TEST(the_thread_cap_slows_the_program_and_does_not_stop_it) {
    assert_int_equal(go_max_threads(0), 10000);
    assert_int_equal(go_max_threads(10), 10000);
    assert_int_equal(go_max_threads(-1), 10);
    assert_in_range(overlap_of_sleepers(60, 10 * 1000), 1, 10);
}

CHILD(gets_stuck_at_the_thread_cap, PLAIN_THREAD) {
    go_maxprocs(1);
    go_max_threads(2);
    static struct readers readers = {.count = 3};
    assert_int_equal(pipe(readers.ends), 0);
    for (int i = 0; i < readers.count; i++)
        go_wg_go(&readers.all, read_one_byte, &readers, false);
    assert_eventually(lseek(STDERR_FILENO, 0, SEEK_END) > 0);
    finish_readers(&readers);
}

TEST(work_that_is_stuck_at_the_thread_cap_is_reported_and_finishes_later, RUN_ONCE) {
    assert_outcome(run_child(gets_stuck_at_the_thread_cap), 0, "thread");
}

static void keep_napping_pinned(struct load *load) {
    go_lock_thread();
    while (!load->stop)
        go_sleep(10 * GO_MS);
    go_unlock_thread();
}

// The workers that have threads keep running, so the program as a whole never stands still.
static void crowd_the_thread_cap(load_worker *worker) {
    enum { CAP = 4 };
    go_max_threads(CAP);
    struct load load = {0};
    for (int i = 0; i < CAP + 2; i++)
        go_wg_go(&load.workers, worker, &load);
    await_quietly(lseek(STDERR_FILENO, 0, SEEK_END) > 0);
    stop_load(&load);
}

CHILD(computes_at_the_thread_cap, PLAIN_THREAD) {
    crowd_the_thread_cap(spin);
}

CHILD(naps_pinned_at_the_thread_cap, PLAIN_THREAD) {
    crowd_the_thread_cap(keep_napping_pinned);
}

TEST(work_that_is_stuck_at_the_thread_cap_behind_endless_loops_is_reported) {
    assert_outcome(run_child(computes_at_the_thread_cap), 0, "the cap set by go_max_threads");
}

TEST(work_that_is_stuck_at_the_thread_cap_behind_pinned_goroutines_is_reported) {
    assert_outcome(run_child(naps_pinned_at_the_thread_cap), 0, "the cap set by go_max_threads");
}

static void run_shell(int status) {
    char command[32];
    snprintf(command, sizeof command, "sleep 0.02; exit %d", status);
    // NOLINTNEXTLINE(bugprone-command-processor): system is what is tested
    assert_int_equal(WEXITSTATUS(system(command)), status);
    assert_int_equal(run_program((const char *[]){"sh", "-c", command, NULL}, NULL).status, status);
}

TEST(system_and_posix_spawn_work_from_goroutines) {
    struct load load = {0};
    start_load(&load, spin, 1);
    go_waitgroup shells = {0};
    for (int status = 0; status < 10; status++)
        go_wg_go(&shells, run_shell, status);
    go_wg_wait(&shells);
    stop_load(&load);
}
