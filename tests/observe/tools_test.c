// The sanitizers and Valgrind, run on the scenarios in programs/. CMakeLists.txt names the builds.
#include "support/harness.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { RACE_STATUS = 66, FAULT_STATUS = 1 };

#define EACH(item, ...) for (const char *const *item = (const char *[]){__VA_ARGS__, NULL}; *item; item++)
#define EACH_BUILD(build, name) \
    EACH(build, name "-gcc-shared", name "-clang-static", name "-gcc-static", name "-clang-shared")

// Naming functions is most of the cost of a report, so it is done for one build of each compiler.
static bool names_functions(const char *build) {
    return !strstr(build, "gcc-static") && !strstr(build, "clang-shared");
}

static struct outcome run_with(const char *build, const char *scenario, const char *setting) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, PROGRAMS "/%s", build);
    printf("%s %s\n", build, scenario);
    (void)fflush(stdout);
    const char *settings[] = {names_functions(build) ? "TSAN_OPTIONS=atexit_sleep_ms=0"
                                                     : "TSAN_OPTIONS=atexit_sleep_ms=0:symbolize=0",
                              names_functions(build) ? "LSAN_OPTIONS" : "LSAN_OPTIONS=symbolize=0", setting,
                              NULL};
    return run_program((const char *[]){path, scenario, NULL}, settings);
}

static struct outcome run(const char *build, const char *scenario) {
    return run_with(build, scenario, NULL);
}

static struct outcome run_valgrind(const char *scenario) {
    static const char program[] = PROGRAMS "/plain-gcc-shared";
    return run_program((const char *[]){"valgrind", "-q", "--leak-check=full", "--error-exitcode=1",
                                        "--read-inline-info=no", program, scenario, NULL},
                       NULL);
}

static void assert_silent(struct outcome outcome) {
    assert_outcome(outcome, 0, "");
    assert_string_equal(outcome.err, "");
}

static void assert_reported(const char *build, const char *scenario, const char *kind, const char *culprit) {
    struct outcome outcome = run(build, scenario);
    assert_outcome(outcome, strstr(kind, "race") ? RACE_STATUS : FAULT_STATUS, kind);
    if (names_functions(build))
        assert_contains(outcome.err, culprit);
}

TEST(a_race_is_reported_with_both_stacks_and_where_each_goroutine_began, RUN_ONCE) {
    EACH(build, "thread-gcc-shared", "thread-clang-static") {
        struct outcome outcome = run(*build, "yields");
        EACH(text, "data race", "write_first", "first_then", "write_second", "second_after", " early'",
             "in_turn") {
            assert_outcome(outcome, RACE_STATUS, *text);
        }
    }
}

static void assert_races(const char *scenario) {
    EACH(build, "thread-gcc-static", "thread-clang-shared") {
        assert_outcome(run_with(*build, scenario, "GORO_MAXPROCS=1"), RACE_STATUS, "data race");
    }
}

TEST(the_scheduler_orders_nothing, RUN_ONCE) {
    EACH(scenario, "yields", "sleeps", "one_ends_before_the_other_starts", "separate_timers",
         "errno_on_one_thread") {
        assert_races(*scenario);
    }
}

TEST(no_call_orders_more_than_the_memory_model_says, RUN_ONCE) {
    EACH(scenario, "parent_writes_after_go", "two_senders", "receive_then_send_within_capacity",
         "an_earlier_send_through_the_same_slot", "failed_receives", "two_readers", "two_dones",
         "receiving_into_a_shared_variable") {
        assert_races(*scenario);
    }
}

TEST(a_synchronised_program_has_no_race) {
    EACH(build, "thread-gcc-shared", "thread-clang-static") {
        EACH(scenario, "channels", "many_producers_and_consumers", "locks", "contexts_and_timers",
             "descriptors", "reused_stacks_and_threads", "a_processor_changes_thread",
             "plain_threads_and_shutdown", "busy_and_blocked_goroutines") {
            assert_silent(run(*build, *scenario));
        }
    }
}

TEST(the_sanitizers_work_under_a_seed, RUN_ONCE) {
    EACH_BUILD(build, "thread") {
        assert_outcome(run_with(*build, "yields", "GORO_SEED=1"), RACE_STATUS, "data race");
        assert_silent(run_with(*build, "locks", "GORO_SEED=1"));
    }
    assert_silent(run_with("address-gcc-shared", "right_program", "GORO_SEED=1"));
}

TEST(the_sanitizers_own_thread_does_not_hide_a_deadlock, RUN_ONCE) {
    EACH_BUILD(build, "thread") {
        assert_outcome(run(*build, "deadlock"), FATAL_STATUS, "all goroutines are asleep");
    }
}

TEST(the_thread_sanitizer_holds_no_signal_back) {
    EACH(build, "thread-gcc-shared", "thread-clang-static") {
        EACH(scenario, "subscribed_signal_while_idle", "subscribed_signal_while_computing",
             "own_handler_while_idle") {
            assert_silent(run(*build, *scenario));
        }
        assert_outcome(run(*build, "quit_while_idle"), FATAL_STATUS, "SIGQUIT: quit");
    }
}

TEST(the_racy_flag_is_reported_and_its_fix_is_not, RUN_ONCE) {
    EACH(build, "racy_flag-gcc-shared", "racy_flag-clang-shared") {
        assert_reported(*build, "racy", "data race", "compute_and_set_flag");
        assert_silent(run(*build, "fixed"));
    }
}

#define RIGHT_PROGRAMS "right_program", "right_program_with_shutdown", "exit_beside_live_goroutines"

TEST(the_address_and_leak_sanitizers_pass_a_right_program) {
    EACH(scenario, RIGHT_PROGRAMS) {
        EACH_BUILD(build, "address") {
            assert_silent(run(*build, *scenario));
        }
        EACH(build, "address-gcc-shared", "address-clang-shared") {
            assert_silent(run_with(*build, *scenario, "ASAN_OPTIONS=detect_stack_use_after_return=1"));
        }
        assert_silent(run("leak-gcc-shared", *scenario));
    }
}

TEST(the_tools_follow_goroutines_on_their_own_threads, RUN_ONCE) {
    const char *own = "GORO_OWN_THREADS=1";
    EACH(build, "thread-gcc-static", "thread-clang-shared") {
        assert_silent(run_with(*build, "thread_locals_are_destroyed", own));
        assert_outcome(run_with(*build, "one_ends_before_the_other_starts", own), RACE_STATUS, "data race");
    }
    assert_silent(run_with("address-clang-shared", "right_program_with_shutdown", own));
    assert_silent(run_with("address-gcc-static", "exit_beside_live_goroutines", own));
    assert_outcome(run_with("address-gcc-static", "stack_overrun", own), FAULT_STATUS,
                   "stack-buffer-overflow");
    assert_outcome(run_with("address-gcc-static", "channel_leaked_by_a_goroutine", own), FAULT_STATUS,
                   "Direct leak");
}

static void assert_only_panics(struct outcome outcome) {
    assert_outcome(outcome, FATAL_STATUS, "panic: planned");
    assert_null(strstr(outcome.err, "=="));
}

TEST(a_panic_is_no_fault_to_the_address_sanitizer, RUN_ONCE) {
    EACH_BUILD(build, "address") {
        assert_only_panics(run(*build, "unrecovered_panic"));
    }
}

TEST(the_address_sanitizer_reports_overruns, RUN_ONCE) {
    EACH_BUILD(build, "address") {
        assert_reported(*build, "heap_overrun", "heap-buffer-overflow", "overrun_heap");
        assert_reported(*build, "stack_overrun", "stack-buffer-overflow", "overrun_stack");
        assert_reported(*build, "receive_past_the_end", "heap-buffer-overflow", "receive_past_the_end");
    }
}

TEST(the_leak_sanitizer_says_who_made_what_leaked, RUN_ONCE) {
    EACH_BUILD(build, "address") {
        assert_reported(*build, "channel_leaked_by_main", "Direct leak", "leak_channel");
        assert_reported(*build, "channel_leaked_by_a_goroutine", "Direct leak", "leak_channel");
        assert_reported(*build, "context_leaked", "Direct leak", "lose_context");
    }
    const char *argv[] = {PROGRAMS "/leak-gcc-shared", "channel_leaked_by_a_goroutine", NULL};
    assert_contains(run_program(argv, (const char *[]){"LSAN_OPTIONS=fast_unwind_on_malloc=0", NULL}).err,
                    "leak_channel");
}

TEST(the_address_sanitizer_reports_any_use_after_release, RUN_ONCE) {
    EACH_BUILD(build, "address") {
        assert_reported(*build, "send_after_release", "heap-use-after-free", "released_channel");
    }
    EACH(scenario, "receive_after_release", "try_after_release", "select_after_release",
         "close_after_release", "length_after_release", "release_after_release") {
        assert_outcome(run("address-gcc-static", *scenario), FAULT_STATUS, "heap-use-after-free");
    }
}

#define KINDS "channel", "context", "timer", "group", "descriptor", "reader"

// The text lasts until the next call.
static const char *joined(const char *first, const char *second) {
    static char text[64];
    (void)snprintf(text, sizeof text, "%s%s", first, second);
    return text;
}

// The thread and leak sanitizers use memory again at once, so there the report is goro's own panic.
TEST(every_sanitizer_reports_a_released_object_of_every_kind, RUN_ONCE) {
    EACH(kind, KINDS) {
        const char *scenario = joined(*kind, "_after_release");
        assert_outcome(run("address-gcc-static", scenario), FAULT_STATUS, "heap-use-after-free");
        assert_outcome(run("address-clang-shared", scenario), FAULT_STATUS, "heap-use-after-free");
        EACH(build, "leak-gcc-shared", "memory_races-gcc-shared") {
            struct outcome outcome = run(*build, joined(*kind, "_after_release"));
            assert_outcome(outcome, FATAL_STATUS, joined("released ", *kind));
        }
    }
}

TEST(the_leak_sanitizer_finds_an_object_of_every_kind, RUN_ONCE) {
    EACH(kind, KINDS) {
        assert_outcome(run("address-gcc-static", joined(*kind, "_leaked")), FAULT_STATUS, "Direct leak");
        const char *argv[] = {PROGRAMS "/leak-gcc-shared", joined(*kind, "_leaked"), NULL};
        assert_contains(run_program(argv, (const char *[]){"LSAN_OPTIONS=fast_unwind_on_malloc=0", NULL}).err,
                        "Direct leak");
    }
}

TEST(valgrind_reports_a_released_or_leaked_object_of_every_kind, RUN_ONCE | SLOW) {
    EACH(kind, KINDS) {
        assert_outcome(run_valgrind(joined(*kind, "_after_release")), FAULT_STATUS, "free'd");
        assert_outcome(run_valgrind(joined(*kind, "_leaked")), FAULT_STATUS, "definitely lost");
    }
}

TEST(valgrind_passes_a_right_program, RUN_ONCE | SLOW) {
    EACH(scenario, RIGHT_PROGRAMS) {
        assert_silent(run_valgrind(*scenario));
    }
    assert_only_panics(run_valgrind("unrecovered_panic"));
}

// LeakSanitizer warns of the parent's threads, so these are not silent.
TEST(the_child_of_a_fork_leaks_nothing_of_its_parents, RUN_ONCE) {
    const char *scenario = "fork_beside_live_goroutines";
    assert_outcome(run_with("address-gcc-shared", scenario, "ASAN_OPTIONS=detect_stack_use_after_return=1"),
                   0, "");
    assert_silent(run_valgrind(scenario));
}

TEST(the_child_of_a_fork_makes_objects_whatever_its_parent_was_doing, RUN_ONCE) {
    assert_silent(run("address-gcc-shared", "fork_beside_allocations"));
}

TEST(valgrind_reports_the_planted_faults, RUN_ONCE | SLOW) {
    static const char *const faults[][3] = {
        {"heap_overrun", "Invalid write", "overrun_heap"},
        {"channel_leaked_by_main", "definitely lost", "leak_channel"},
        {"channel_leaked_by_a_goroutine", "definitely lost", "leak_channel"},
        {"send_after_release", "free'd", "released_channel"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        struct outcome outcome = run_valgrind(faults[i][0]);
        assert_outcome(outcome, FAULT_STATUS, faults[i][1]);
        assert_contains(outcome.err, faults[i][2]);
    }
}
