// What the benchmarks that run on goro share.
#ifndef BENCH_SUITE_H
#define BENCH_SUITE_H

#include "harness/harness.h"

#include <goro.h>

// Runs f(0, args...) .. f(count - 1, args...), a goroutine each, and waits for them.
#define TOGETHER(count, f, ...)                           \
    do {                                                  \
        go_waitgroup members = {0};                       \
        for (long member = 0; member < (count); member++) \
            go_wg_go(&members, f, member, __VA_ARGS__);   \
        go_wg_wait(&members);                             \
    } while (0)

// The first parameter of a function that TOGETHER starts, when all members do the same.
#define ANY_MEMBER long member [[maybe_unused]]

// Defines main, which runs one workload of the table on the first goroutine.
#define SUITE_MAIN(table)                                      \
    static int suite_main(int argc, char **argv) {             \
        return run_workload(table, LENGTH(table), argc, argv); \
    }                                                          \
    int main(int argc, char **argv) {                          \
        return go_main(suite_main, argc, argv);                \
    }

#endif
