#include "crowd.h"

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
