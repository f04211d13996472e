// jemalloc takes pthread locks from its first call, which may come from inside dlsym, and keeps counts for
// each thread. This finds its functions at run time, so that it can also be built without it and have it
// preloaded.
#include "callers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void *jemalloc_function(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    assert_non_null(function);
    return function;
}

static uint64_t allocated_by_this_thread(void) {
    int (*control)(const char *, void *, size_t *, void *, size_t) = jemalloc_function("mallctl");
    uint64_t bytes;
    assert_int_equal(control("thread.allocated", &bytes, &(size_t){sizeof bytes}, NULL, 0), 0);
    return bytes;
}

static void allocate_under_lock(int index) {
    enum { SIZE = 1 << 16 };
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    assert_int_equal(pthread_mutex_lock(&mutex), 0);
    uint64_t before = allocated_by_this_thread();
    unsigned char *volatile block = malloc(SIZE);
    memset(block, index, SIZE);
    meet_other_callers();
    assert_in_range(allocated_by_this_thread() - before, SIZE, 2 * SIZE - 1);
    assert_int_equal(pthread_mutex_unlock(&mutex), 0);

    try_to_change_thread();
    assert_int_equal(block[0] + block[SIZE - 1], 2 * index);
    free(block);
}

TEST(is_the_allocator_of_goroutines_that_hold_locks) {
    run_callers(allocate_under_lock);
}

TEST(works_when_preloaded) {
    const char *command[] = {UNLINKED, "is_the_allocator_of_goroutines_that_hold_locks", NULL};
    assert_outcome(run_built_program(command, (const char *[]){"LD_PRELOAD=" JEMALLOC, NULL}), 0, "");
}

static void write_late(void *calls, const char *text) {
    (void)text;
    wait_and_keep_thread();
    ++*(int *)calls;
}

static void print_statistics(void) {
    void (*print)(void (*)(void *, const char *), void *, const char *) =
        jemalloc_function("malloc_stats_print");
    int calls = 0;
    print(write_late, &calls, "gmdablxeh"); // which leaves out all but the totals
    assert_true(calls > 0);
}

TEST(a_writer_of_statistics_keeps_its_thread_only_meanwhile, RUN_ONCE) {
    assert_holds_no_thread_after(print_statistics);
}
