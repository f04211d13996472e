// main() of every test program. CTest is the runner: cmocka's own cannot be used, because go_main never
// returns and the runtime needs the signal handlers that the runner would take.
#include "support/harness.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((weak)) void __asan_init(void);

static struct test *tests, **last_test = &tests;
static const struct test *running;
static atomic_bool finished;

void register_test(struct test *test) {
    for (const struct test *other = tests; other; other = other->next)
        if (strcmp(other->name, test->name) == 0) { // which can be when suites are joined in one program
            fprintf(stderr, "two tests are named %s\n", test->name);
            _exit(EXIT_FAILURE);
        }
    *last_test = test;
    last_test = &test->next;
}

bool is_emulated(void) {
    const char *emulator = getenv("TEST_EMULATOR");
    return emulator && *emulator;
}

void skip_test(const char *reason) {
    fprintf(stderr, "skipped: %s\n", reason);
    _exit(SKIPPED_STATUS);
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (strstr(text, part))
        return;
    fprintf(stderr, "---- expected \"%s\" in:\n%s\n----\n", part, text);
    _assert_true(false, "the text is missing", file, line);
}

// The format is read by cmake/DiscoverTests.cmake.
static void list_runs(void) {
    static const int counts[] = {2, 1, 8};
    for (const struct test *test = tests; test; test = test->next) {
        int runs = test->flags & CHILD_ONLY ? 0 : test->flags & RUN_ONCE ? 1 : 3;
        for (int i = 0; i < runs; i++)
            printf("%s %d %d %d\n", test->name, counts[i], test->flags & SLOW ? 180 : 30,
                   (test->flags & RUN_ALONE) != 0);
    }
}

static void fail_if_unfinished(void) {
    if (finished)
        return;
    fprintf(stderr, "the process exited before %s returned\n", running->name);
    _exit(EXIT_FAILURE);
}

static int run_body(int argc, char **argv) {
    (void)argc, (void)argv;
    running->body();
    finished = true;
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        list_runs();
        return 0;
    }

    bool is_child = argc == 3 && strcmp(argv[1], "--child") == 0;
    for (running = tests; running && strcmp(running->name, argv[argc - 1]) != 0;)
        running = running->next;
    if (!running) {
        fprintf(stderr, "usage: %s --list | TEST | --child CHILD\n", argv[0]);
        return EXIT_FAILURE;
    }

    setenv("CMOCKA_TEST_ABORT", "1", true);
    if (!is_child) {
        if (running->flags & NATIVE_ONLY && (is_emulated() || __asan_init))
            skip_test("this cannot be judged under an emulator or AddressSanitizer");
        if (running->fatal_text) {
            assert_outcome(run_child_named(running->name, NULL), FATAL_STATUS, running->fatal_text);
            return 0;
        }
        atexit(fail_if_unfinished);
    }
    return running->flags & PLAIN_THREAD ? run_body(argc, argv) : go_main(run_body, argc, argv);
}
