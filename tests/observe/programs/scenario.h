// A program made of scenarios, which its first argument chooses among. It uses only the public interface, so
// that it can be built as a user's program is.
#pragma once

#include <goro.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct scenario {
    const char *name;
    void (*body)(void);
    bool plain;
    struct scenario *next;
};

static struct scenario *scenarios;

#define DEFINE_SCENARIO(name, plain)                                  \
    static void name(void);                                           \
    __attribute__((constructor)) static void register_##name(void) {  \
        static struct scenario scenario = {#name, name, plain, NULL}; \
        scenario.next = scenarios;                                    \
        scenarios = &scenario;                                        \
    }                                                                 \
    __attribute__((noinline)) static void name(void)

// The body is the main goroutine; or, in a plain one, main() itself.
#define SCENARIO(name) DEFINE_SCENARIO(name, false)
#define PLAIN_SCENARIO(name) DEFINE_SCENARIO(name, true)

#define NAMED_IN_REPORTS __attribute__((noinline)) static

#define expect(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: expected %s\n", __LINE__, #condition), exit(3)))

// Waiting for these orders nothing in the memory model.
static inline void wait_for_others_to_end(void) {
    while (go_count() > 1)
        go_sleep(GO_MS / 10);
}

static int run_scenario(int argc, char **argv) {
    (void)argc, (void)argv;
    scenarios->body();
    return 0;
}

int main(int argc, char **argv) {
    char *volatile held_only_by_main = malloc(1); // A leak checker must still look at this stack.
    while (scenarios && (argc != 2 || strcmp(scenarios->name, argv[1]) != 0))
        scenarios = scenarios->next;
    expect(scenarios);
    int status = scenarios->plain ? run_scenario(argc, argv) : go_main(run_scenario, argc, argv);
    free(held_only_by_main);
    return status;
}
