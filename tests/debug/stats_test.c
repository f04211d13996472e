#include "core/hooks.h"
#include "expect.h"
#include "os/file.h"
#include "sched/spawn.h"
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TEST(reading_the_counters_starts_nothing, PLAIN_THREAD) {
    long threads = thread_count();
    go_stats read = stats();
    assert_int_equal(read.goroutines + read.threads + read.started, 0);
    assert_int_equal(read.processors, go_maxprocs(0));
    assert_int_equal(read.idle_processors, read.processors);
    assert_int_equal(thread_count(), threads);
}

TEST(goroutines_are_counted_as_queued_until_they_run) {
    go_waitgroup gate = {0};
    go_wg_add(&gate, 1);
    go_maxprocs(1);
    go_stats before = stats();
    for (int i = 0; i < 1000; i++)
        go(go_wg_wait, &gate);
    go_stats read = stats();
    assert_int_equal(read.goroutines, 1001);
    assert_int_equal(read.started - before.started, 1000);
    // On a busy machine the caller may have lost its P meanwhile.
    assert_true(read.local_queued + read.global_queued + (read.switches - before.switches) >= 1000);
    assert_true(read.local_queued + read.global_queued <= 1000);
    assert_eventually(stats().local_queued + stats().global_queued == 0);
    assert_true(stats().switches - before.switches >= 1000);
    go_wg_done(&gate);
    assert_int_equal(go_leak_check(10 * GO_SECOND), 0);
}

static void read_one(int descriptor) {
    assert_int_equal(read(descriptor, &(char){0}, 1), 1);
}

TEST(a_blocking_call_counts_as_a_handoff) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go(read_one, ends[0]);
    assert_eventually(stats().blocked_threads == 1);
    assert_true(stats().handoffs >= 1 && stats().threads >= 2);
    assert_int_equal(write(ends[1], "", 1), 1);
    assert_eventually(stats().blocked_threads == 0);
}

static void raise_flag(void *flag) {
    *(atomic_bool *)flag = true;
}

TEST(a_goroutine_that_leaves_its_spawners_p_counts_as_a_steal, RUN_ONCE) {
    static atomic_bool ran;
    go_call call;
    go_call_init(&call, raise_flag, &ran);
    struct goro_machine *m = hold_processor();
    assert_int_equal(goro_spawn(m, &(struct goro_spawn){.call = &call}), 0);
    while (!ran)
        sched_yield();
    goro_leave(m);
    assert_int_equal(stats().steals, 1);
}

TEST(computing_goroutines_count_as_preempted, RUN_ONCE | NATIVE_ONLY) {
    struct load load = {0};
    start_load(&load, spin, 4);
    assert_eventually(stats().preemptions > 0 && stats().preempted_threads > 0);
    stop_load(&load);
}

// It waits for its own third line.
CHILD(sleeps_then_deadlocks) {
    go(go_select_array, NULL, 0);
    assert_eventually(lseek(STDERR_FILENO, 0, SEEK_END) > 400);
    go_select();
}

TEST(schedtrace_prints_lines_and_hides_no_deadlock, RUN_ONCE | NATIVE_ONLY) {
    struct outcome outcome = run_child(sleeps_then_deadlocks, "GORO_SCHEDTRACE=10", "GORO_MAXPROCS=3");
    assert_outcome(outcome, 2, "deadlock!");
    assert_matches(outcome.err,
                   "^(SCHED [0-9]+ms: goroutines=[0-2] procs=3 idleprocs=[0-3] threads=[0-9]+ [^\n]*"
                   "runqueue=[0-9]+ \\[[0-9]+ [0-9]+ [0-9]+]\n){3}");
}

CHILD(shuts_down, PLAIN_THREAD) {
    long descriptors = open_descriptor_count();
    for (int i = 0; i < 2; i++) {
        go(go_sleep, GO_MS);
        goro_hook_started(); // As when a shutdown gives up half way.
        assert_int_equal(go_shutdown(10 * GO_SECOND), 0);
        while (thread_count() > 1) // A joined thread is listed a moment longer.
            usleep(1000);
        assert_int_equal(open_descriptor_count(), descriptors);
    }
}

TEST(shutdown_ends_the_tracing_threads, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(shuts_down, "GORO_SCHEDTRACE=1000", "GORO_TRACE=/dev/null"), 0, "");
}

CHILD(shuts_down_what_is_not_running, PLAIN_THREAD) {
    for (int i = 0; i < 2; i++) {
        open("/dev/null", O_RDONLY); // It gets the number that the trace had.
        long descriptors = open_descriptor_count();
        assert_int_equal(go_shutdown(10 * GO_SECOND), 0);
        assert_int_equal(open_descriptor_count(), descriptors);
        go(go_yield);
        assert_int_equal(go_shutdown(10 * GO_SECOND), 0);
    }
}

TEST(a_needless_shutdown_closes_nothing, RUN_ONCE) {
    assert_outcome(run_child(shuts_down_what_is_not_running, "GORO_TRACE=/dev/null"), 0, "");
}

static bool trace_shows_sleep(void) {
    char text[4096];
    return goro_read_small_file(getenv("GORO_TRACE"), text, sizeof text) && strstr(text, "\"sleep\"");
}

// The writer puts off writing, and may then sleep several times as it reads the program's symbols.
CHILD(idles, PLAIN_THREAD) {
    go(go_sleep, GO_HOUR);
    await_quietly(trace_shows_sleep());
    assert_int_equal(wakeups_once_idle(), 0);
}

TEST(an_idle_trace_makes_no_wakeups, RUN_ONCE | NATIVE_ONLY) {
    char setting[] = "GORO_TRACE=/tmp/goro-trace-XXXXXX", *path = strchr(setting, '/');
    assert_int_equal(close(mkstemp(path)), 0);
    struct outcome child = run_child(idles, setting);
    unlink(path);
    assert_outcome(child, 0, "");
}
