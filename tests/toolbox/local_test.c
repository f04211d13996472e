#include "crowd.h"
#include "sched/run.h"

#include <malloc.h>

static go_key key, other_key;
static atomic_int destroyed;

static void destroy_slowly(void *value) {
    volatile intptr_t on_stack = (intptr_t)value;
    assert_null(go_local_get(key));
    go_sleep(GO_MS);
    assert_int_equal(on_stack, (intptr_t)value);
    destroyed++;
}

static void keep_own_value(int index) {
    static char values[100];
    assert_null(go_local_get(key));
    go_local_set(key, &values[index]);
    for (int i = 0; i < 10; i++) {
        go_yield();
        assert_ptr_equal(go_local_get(key), &values[index]);
    }
}

TEST(each_goroutine_and_thread_has_its_own_value_and_destroys_it) {
    key = go_key_new(destroy_slowly);
    run_crowd(keep_own_value);
    assert_eventually(destroyed == CROWD);
}

TEST(a_destructor_that_blocks_keeps_its_stack_and_ends_before_the_task_does) {
    key = go_key_new(destroy_slowly);
    go_waitgroup tasks = {0};
    for (int i = 0; i < 100; i++)
        go_wg_go(&tasks, keep_own_value, i);
    go_wg_wait(&tasks);
    assert_int_equal(destroyed, 100);
}

static void set_the_other(void *value) {
    go_local_set(key, value);
    go_local_set(GO_MAX_KEYS, value);
}

static void set_and_exit(void) {
    go_local_set(other_key, &other_key);
    go_exit();
}

TEST(a_destructor_may_set_values_up_to_the_last_key) {
    key = go_key_new(destroy_slowly);
    other_key = go_key_new(set_the_other);
    while (go_key_new(NULL) < GO_MAX_KEYS)
        continue;
    go(set_and_exit);
    assert_eventually(destroyed == 1);
    assert_panics("more than 4096 keys", go_key_new, NULL);
}

TEST(a_key_that_was_never_made_panics, RUN_ONCE) {
    assert_panics("not made by go_key_new", go_local_get, 0);
    assert_panics("not made by go_key_new", go_local_set, 7, NULL);
}

static void make_all_keys(void (*destroy)(void *)) {
    while (go_key_new(destroy) < GO_MAX_KEYS)
        continue;
}

TEST(one_value_takes_little_memory_whatever_its_key, RUN_ONCE) {
    make_all_keys(NULL);
    go_local_set(GO_MAX_KEYS, &key);
    assert_in_range(malloc_usable_size(goro_current_frame()->locals), 1, 128);
}

static char destructions[GO_MAX_KEYS + 1];

// The value of each even key gives the odd key before it a value too, so the storage grows meanwhile.
static void count_and_set_another(void *value) {
    go_key own = (go_key)((char *)value - destructions);
    destructions[own]++;
    if (own % 2 == 0)
        go_local_set(own - 1, &destructions[own - 1]);
}

static void set_even_keys(void) {
    for (go_key even = 2; even <= GO_MAX_KEYS; even += 2)
        go_local_set(even, &destructions[even]);
    for (go_key any = 1; any <= GO_MAX_KEYS; any++)
        assert_ptr_equal(go_local_get(any), any % 2 ? NULL : &destructions[any]);
}

TEST(every_value_is_destroyed_once_though_destructors_add_more, RUN_ONCE) {
    go_waitgroup task = {0};
    make_all_keys(count_and_set_another);
    go_wg_go(&task, set_even_keys);
    go_wg_wait(&task);
    for (go_key any = 1; any <= GO_MAX_KEYS; any++)
        assert_int_equal(destructions[any], 1);
}
