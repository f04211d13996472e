// The test harness. Every tests/NAME_test.c is one program, and needs no main:
//
//     #include "support/harness.h"
//
//     TEST(a_new_channel_is_empty) { ... assert_int_equal(go_len(ch), 0); ... }
//     TEST(shutdown_frees_every_thread, PLAIN_THREAD | RUN_ONCE) { ... }
//     FATAL_TEST(unlocking_a_free_mutex_is_fatal, "fatal error: sync: unlock of unlocked mutex") { ... }
//
//     CHILD(prints_maxprocs) { printf("%d\n", go_maxprocs(0)); }
//     TEST(maxprocs_is_read_from_the_environment) {
//         assert_string_equal(run_child(prints_maxprocs, "GORO_MAXPROCS=3").out, "3\n");
//     }
//
// CTest gives each test a process and a time limit, at 1, 2 and 8 Ps. The body is the main goroutine.
// The assertions are cmocka's, made to abort rather than jump, so any goroutine or thread may use them.
//
//     ctest --test-dir build -j2 --output-on-failure -R '^chan\.'
//     GORO_MAXPROCS=2 gdb --args build/tests/chan_test a_new_channel_is_empty
#pragma once

#include "old_libc.h"

#include <goro.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <cmocka.h>

enum { FATAL_STATUS = 2, SKIPPED_STATUS = 77 };

enum test_flags {
    PLAIN_THREAD = 1 << 0, // the body runs in main(), with the runtime not yet started
    RUN_ONCE = 1 << 1,     // at 2 Ps only: for a heavy test, or one that sets its own number of Ps
    RUN_ALONE = 1 << 2,    // with no other test beside it
    SLOW = 1 << 3,         // a time limit of 3 minutes rather than 30 seconds
    NATIVE_ONLY = 1 << 4,  // skipped under an emulator or AddressSanitizer, which distort what it checks
    CHILD_ONLY = 1 << 5,   // not a test: see CHILD
};

struct test {
    const char *name;
    void (*body)(void);
    int flags;
    const char *fatal_text;
    struct test *next;
};

void register_test(struct test *test);

#define DEFINE_TEST(name, flags, fatal_text)                           \
    static void name(void);                                            \
    __attribute__((constructor)) static void register_##name(void) {   \
        static struct test test = {#name, name, flags, fatal_text, 0}; \
        register_test(&test);                                          \
    }                                                                  \
    static void name(void)

// TEST(name) or TEST(name, flags).
#define TEST(name, ...) DEFINE_TEST(name, __VA_OPT__((__VA_ARGS__) |) 0, NULL)

// The body must end the process with status 2, having written `text` to standard error.
#define FATAL_TEST(name, text, ...) DEFINE_TEST(name, __VA_OPT__((__VA_ARGS__) |) 0, text)

// A body that tests run in a fresh process with run_child. If it returns, the process exits with 0.
#define CHILD(name, ...) DEFINE_TEST(name, __VA_OPT__((__VA_ARGS__) |) CHILD_ONLY, NULL)

// Ends the test as skipped. It takes the place of cmocka's skip(), which jumps.
__attribute__((noreturn)) void skip_test(const char *reason);

// Whether an emulator is running this program.
bool is_emulated(void);

// How a process ended. The texts last until the test ends.
struct outcome {
    int status; // its exit status, or 128 plus the signal that killed it
    const char *out, *err;
};

// Runs a program from PATH to its end. `settings` are NAME=value to set, or NAME to unset, and may be NULL.
// Both lists end with NULL.
struct outcome run_program(const char *const argv[], const char *const settings[]);

// The same for a program of this build, which may need the emulator.
struct outcome run_built_program(const char *const argv[], const char *const settings[]);

// run_child(name, settings...) runs a CHILD of this program.
#define run_child(name, ...) run_child_named(#name, ##__VA_ARGS__, (const char *)NULL)
__attribute__((sentinel)) struct outcome run_child_named(const char *name, ...);

// Checks the exit status, and that standard error holds `text`. A failure shows both streams.
#define assert_outcome(outcome, status, text) check_outcome(outcome, status, text, __FILE__, __LINE__)
void check_outcome(struct outcome outcome, int status, const char *text, const char *file, int line);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

// Calls f(args...), which must panic with a message that holds `text`.
#define assert_panics(text, ...)                           \
    do {                                                   \
        go_panic_info panic_;                              \
        bool panicked_ = go_recover(&panic_, __VA_ARGS__); \
        assert_true(panicked_);                            \
        assert_contains(panic_.message, text);             \
    } while (0)

// Polls until the condition holds. The limit is far beyond what a loaded machine needs.
#define assert_eventually(condition)                                                    \
    for (go_time limit_ = go_now() + 20 * GO_SECOND; !(condition); go_sleep(GO_MS / 2)) \
    _assert_true(go_now() < limit_, "timed out waiting for " #condition, __FILE__, __LINE__)

// Lets other goroutines run for a moment, after which the condition must still hold.
#define assert_stays(condition) (go_sleep(10 * GO_MS), assert_true(condition))

// The goroutines of this wait group stay blocked: go_wg_go(&wg, f, args...); assert_blocked(&wg);
#define assert_blocked(wg)                                         \
    do {                                                           \
        go_ctx *moment_ = go_ctx_with_timeout(NULL, 10 * GO_MS);   \
        assert_int_equal(go_wg_wait_ctx(wg, moment_), -ETIMEDOUT); \
        go_ctx_release(moment_);                                   \
    } while (0)

#ifdef __cplusplus
}
#endif
