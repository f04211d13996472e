// Shutdown and restart, fork, and exit.
#include "support/load.h"
#include "support/system.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_for_a_byte(int pipe_end) {
    assert_int_equal(go_poll(NULL, pipe_end, POLLIN), POLLIN);
}

// Makes the runtime acquire threads, timers, stacks of two sizes and a poller.
static void use_the_runtime(void) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go_waitgroup all = {0};
    go_wg_go(&all, wait_for_a_byte, ends[0]);
    go_with(&(go_options){.stack_size = 1 << 20}, go_sleep, GO_MS);
    for (int i = 0; i < 200; i++)
        go_wg_go(&all, go_sleep, GO_MS);
    run_in_goroutine(change_thread);
    assert_int_equal(write(ends[1], "", 1), 1);
    go_wg_wait(&all);
    close(ends[0]);
    close(ends[1]);
}

TEST(shutdown_frees_every_thread_and_descriptor_and_the_runtime_starts_again, PLAIN_THREAD) {
    long threads = thread_count(), descriptors = open_descriptor_count();
    for (int round = 0; round < 5; round++) {
        assert_int_equal(go_shutdown(0), 0); // not running
        use_the_runtime();
        assert_true(is_emulated() || thread_count() > threads);
        assert_int_equal(go_shutdown(GO_MINUTE), 0);
        assert_int_equal(go_count(), 0);
        assert_int_equal(open_descriptor_count(), descriptors);
        for (go_time limit = go_now() + 10 * GO_SECOND; thread_count() != threads; usleep(100))
            assert_true(go_now() < limit); // the kernel counts a thread for a moment after it is joined
    }
}

CHILD(restarts_many_times, PLAIN_THREAD) {
    long before = mapped_bytes();
    for (int round = 0; round < 20; round++) {
        use_the_runtime();
        assert_int_equal(go_shutdown(GO_MINUTE), 0);
        assert_in_range(mapped_bytes(), 0, before + (1 << 20));
    }
}

TEST(shutdown_frees_every_mapping, NATIVE_ONLY) {
    assert_outcome(run_child(restarts_many_times, "MALLOC_ARENA_MAX=1"), 0, ""); // arenas are libc's to keep
}

TEST(shutdown_waits_for_a_blocking_call_or_times_out_with_the_runtime_running, PLAIN_THREAD) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    char byte = 0;
    go(read, ends[0], &byte, 1);
    assert_int_equal(go_shutdown(20 * GO_MS), -ETIMEDOUT);
    assert_others_make_progress();

    go(usleep, 30 * 1000);
    go(write, ends[1], "x", 1);
    assert_int_equal(go_shutdown(GO_MINUTE), 0);
    assert_int_equal(byte, 'x');
}

TEST(objects_outlive_a_shutdown, PLAIN_THREAD) {
    go_chan(int) ch = go_chan_make(int, 1);
    go_timer *timer = go_timer_new(GO_HOUR);
    go_ctx *ctx = go_ctx_with_timeout(NULL, GO_HOUR);
    go_send(ch, 7);
    use_the_runtime();
    assert_int_equal(go_shutdown(GO_MINUTE), 0);
    go_timer_free(timer);
    go_ctx_release(ctx);

    use_the_runtime();
    int value = 0;
    go_recv(ch, &value);
    assert_int_equal(value, 7);
    assert_int_equal(go_shutdown(GO_MINUTE), 0);
    go_chan_release(ch);
}

static int status_of(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST(the_child_of_a_fork_can_exec_or_exit) {
    struct load load = {0};
    start_load(&load, keep_talking, 2);
    for (int i = 0; i < 4; i++) {
        pid_t child = fork();
        if (child == 0 && i % 2)
            execlp("sh", "sh", "-c", "exit 1", NULL);
        if (child == 0)
            _exit(0);
        assert_int_equal(status_of(child), i % 2);
    }
    stop_load(&load);
}

TEST(a_fork_before_the_start_or_after_shutdown_gives_a_child_that_can_start_its_own, PLAIN_THREAD) {
    for (int round = 0; round < 2; round++) {
        pid_t child = fork();
        use_the_runtime();
        assert_int_equal(go_shutdown(GO_MINUTE), 0);
        if (child == 0)
            _exit(0);
        assert_int_equal(status_of(child), 0);
    }
}

TEST(the_child_of_a_fork_takes_none_of_the_parents_poller_events) {
    int hold[2];
    assert_int_equal(pipe(hold), 0);
    use_the_runtime();
    pid_t child = fork();
    char byte;
    if (child == 0)
        _exit(read(hold[0], &byte, 1) == 1 ? 0 : 1);

    for (int i = 0; i < 10; i++)
        use_the_runtime();
    assert_int_equal(write(hold[1], "", 1), 1);
    assert_int_equal(status_of(child), 0);
}

static const char line[] = "every line is printed whole, or not at all\n";

static void keep_printing(struct load *load) {
    for (;; load->rounds++) {
        printf("%.20s%s", line, line + 20);
        free(strdup(line));
    }
}

static void keep_polling(struct load *load) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    for (char byte;; load->rounds++) {
        go_timer_detach(go_after_func(50 * GO_US, write, ends[1], "", 1));
        wait_for_a_byte(ends[0]);
        assert_int_equal(read(ends[0], &byte, 1), 1);
    }
}

static void keep_flushing(struct load *load) {
    for (;; load->rounds++)
        fflush(NULL);
}

CHILD(exits_beside_busy_goroutines) {
    static struct load load;
    start_load(&load, keep_polling, 2);
    start_load(&load, keep_printing, 3);
    start_load(&load, keep_flushing, getenv("FLUSH") ? 2 : 0);
    go_sleep(5 * GO_MS);
    if (getenv("CALL_EXIT"))
        exit(0);
}

TEST(exit_beside_printing_flushing_io_and_timers_neither_hangs_nor_crashes_nor_tears_lines) {
    for (int round = 0; round < 4; round++) {
        struct outcome child =
            run_child(exits_beside_busy_goroutines, round % 2 ? "CALL_EXIT=1" : "CALL_EXIT",
                      round / 2 ? "FLUSH=1" : "FLUSH");
        assert_outcome(child, 0, "");
        assert_string_equal(child.err, "");
        for (const char *at = child.out; *at; at += strlen(line))
            assert_int_equal(strncmp(at, line, strlen(line)), 0);
    }
}

static FILE *other_stream;

static void keep_flushing_under_another_streams_lock(struct load *load) {
    for (;; load->rounds++) {
        flockfile(other_stream);
        fflush(stdout);
        funlockfile(other_stream);
    }
}

CHILD(exits_beside_nested_streams) {
    static struct load load;
    assert_non_null(other_stream = fopen("/dev/null", "w"));
    start_load(&load, keep_flushing_under_another_streams_lock, 3);
}

TEST(exit_does_not_hang_beside_a_goroutine_that_holds_one_stream_and_wants_stdout) {
    for (int round = 0; round < 4; round++)
        assert_outcome(run_child(exits_beside_nested_streams), 0, "");
}
