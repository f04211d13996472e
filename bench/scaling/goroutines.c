// Starting and ending goroutines, their local storage, and their deferred calls.
#include "scaling/scaling.h"

#include <stdatomic.h>

static go_waitgroup running;
static go_key last_key;
static atomic_long items;

static void count_item(void *unused) {
    (void)unused;
    items++;
}

static void count_and_exit(void *unused) {
    go_defer(go_wg_done, &running);
    go_defer(count_item, unused);
    go_exit();
}

static int64_t named_goroutines(long n) {
    go_wg_add(&running, n);
    for (long i = 0; i < n; i++)
        check("go_spawn",
              go_spawn(count_and_exit, NULL, &(go_options){.name = "one", .stack_size = 32 << 10}));
    go_wg_wait(&running);
    return items;
}

static int yield_often(long member, go_ctx *ctx) {
    int error = wait_at_gate(member, ctx);
    for (int i = 0; i < 10; i++)
        go_yield();
    return error || !go_id() || !go_count();
}

// The number of Ps changes once for every hundred goroutines, while all are runnable.
static void open_and_resize(long n) {
    int processors = go_maxprocs(0);
    open_gate(n);
    for (long i = 0; i < n / 100; i++)
        go_maxprocs(processors + (i % 2 == 0));
}

static int64_t shut_down(long n) {
    int64_t waited = run_crowd(&(struct crowd){.wait = wait_at_gate, .release = open_gate}, n);
    start_clock();
    check("go_shutdown", go_shutdown(GO_MINUTE));
    return waited;
}

static void make_keys(long n) {
    for (long i = 0; i < n; i++)
        last_key = go_key_new(count_item);
}

static void set_latest_keys(ANY_MEMBER, long count) {
    for (go_key key = last_key; key > last_key - count; key--)
        go_local_set(key, &items);
    for (go_key key = last_key; key > last_key - count; key--)
        items -= go_local_get(key) != &items;
}

// An item is one value, in these two.
static int64_t locals_all_keys(long n) {
    make_keys(n);
    TOGETHER(100, set_latest_keys, n);
    return items;
}

static int64_t locals_last_key(long n) {
    make_keys(n);
    TOGETHER(20000, set_latest_keys, 1);
    return items;
}

static void make_one_key(ANY_SIZE) {
    make_keys(1);
}

static int wait_with_local(long member, go_ctx *ctx) {
    go_local_set(last_key, &member);
    return wait_at_gate(member, ctx) || go_local_get(last_key) != &member;
}

// NOLINTBEGIN(misc-no-recursion)
static void defer_and_descend(long depth) {
    if (depth == 0)
        return;
    go_defer(count_item, NULL);
    defer_and_descend(depth - 1);
    go_panic("from the bottom");
}

static void recover_and_panic_again(long depth) {
    if (depth && go_recover(NULL, recover_and_panic_again, depth - 1))
        items++;
    go_panic("once more");
}

static void count_and_panic(void) {
    items++;
    go_panic("in a deferred call");
}

static void defer_panics(long depth) {
    if (depth == 0)
        return;
    go_defer(count_and_panic);
    defer_panics(depth - 1);
}
// NOLINTEND(misc-no-recursion)

static void recover_from(void (*descend)(long depth), long depth) {
    go_recover(NULL, descend, depth);
    go_wg_done(&running);
}

static int64_t on_deep_stack(void (*descend)(long depth), long n) {
    go_wg_add(&running, 1);
    go_with(&(go_options){.stack_size = (size_t)(n + 64) << 12}, recover_from, descend, n);
    go_wg_wait(&running);
    return items;
}

static int64_t defers(long n) {
    return on_deep_stack(defer_and_descend, n);
}

static int64_t nested_recovers(long n) {
    return on_deep_stack(recover_and_panic_again, n);
}

static int64_t nested_panics(long n) {
    return on_deep_stack(defer_panics, n);
}

const struct job goroutine_jobs[] = {
    {"named-goroutines", 200000, .run = named_goroutines},
    RELEASED("yielders", CROWD, NULL, yield_often, open_gate),
    RELEASED("maxprocs-changes", CROWD, NULL, yield_often, open_and_resize),
    {"shutdown", CROWD, .run = shut_down, .without_go_main = true},
    {"locals-all-keys", 4000, .run = locals_all_keys},
    {"locals-last-key", 4000, .run = locals_last_key},
    RELEASED("locals-goroutines", CROWD, make_one_key, wait_with_local, open_gate),
    {"defers", 20000, .run = defers},
    {"nested-recovers", 20000, .run = nested_recovers},
    {"nested-panics", 20000, .run = nested_panics},
    {0},
};
