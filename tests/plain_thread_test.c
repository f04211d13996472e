// Calls from threads that are not the runtime's.
#include "support/system.h"

#include <pthread.h>

enum { ROUNDS = 2000, THREADS = 4 };

static void *reply_with_successors(void *channel) {
    go_chan(int) ch = channel;
    go_range (value, ch)
        go_send(ch, value + 1);
    return NULL;
}

static void ask_for_successors(go_chan(int) ch) {
    for (int i = 0, reply; i < ROUNDS; i++) {
        go_send(ch, i);
        assert_int_equal(go_select(go_on_recv(ch, &reply), go_on_timeout(GO_MINUTE)), 0);
        assert_int_equal(reply, i + 1);
    }
    go_close(ch);
}

static void talk_to_a_new_thread(void) {
    go_chan(int) ch = go_chan_make(int, 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, reply_with_successors, ch), 0);
    ask_for_successors(ch);
    pthread_join(thread, NULL);
    go_chan_release(ch);
}

TEST(a_goroutine_talks_to_a_thread) {
    talk_to_a_new_thread();
}

TEST(two_threads_talk_to_each_other, PLAIN_THREAD | RUN_ONCE) {
    talk_to_a_new_thread();
}

TEST(main_talks_to_a_goroutine_without_go_main, PLAIN_THREAD) {
    assert_int_equal(go_id(), 0);
    assert_int_equal(go_count(), 0);
    go_chan(int) ch = go_chan_make(int, 0);
    go_waitgroup peer = {0};
    go_wg_go(&peer, reply_with_successors, ch);
    ask_for_successors(ch);
    go_wg_wait(&peer);
    go_chan_release(ch);
}

TEST(a_thread_sleeps_yields_and_times_out, PLAIN_THREAD) {
    go_time start = go_now();
    go_yield();
    go_sleep(3 * GO_MS);
    assert_int_equal(go_select(go_on_timeout(3 * GO_MS)), 0);
    assert_true(go_now() - start >= 6 * GO_MS);
}

static go_mutex total_lock;
static long total;

static void add_to_total(void) {
    go_mutex_lock(&total_lock);
    total++;
    go_mutex_unlock(&total_lock);
}

static void *start_adders(void *start_line) {
    pthread_barrier_wait(start_line);
    go_waitgroup adders = {0};
    for (int i = 0; i < ROUNDS; i++) {
        go_wg_go(&adders, add_to_total);
        add_to_total();
    }
    go_wg_wait(&adders);
    return NULL;
}

TEST(several_threads_can_be_the_first_to_use_the_runtime, PLAIN_THREAD) {
    pthread_barrier_t start_line;
    pthread_barrier_init(&start_line, NULL, THREADS);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, start_adders, &start_line), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(total, 2 * THREADS * ROUNDS);
}

static void *start_one_adder(void *adders) {
    go_wg_go((go_waitgroup *)adders, add_to_total);
    return NULL;
}

static void start_adders_from_short_threads(int count) {
    go_waitgroup adders = {0};
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, start_one_adder, &adders), 0);
        pthread_join(thread, NULL);
    }
    go_wg_wait(&adders);
}

TEST(a_thread_that_ends_leaves_its_goroutines_and_no_memory_behind, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    start_adders_from_short_threads(200);
    long before = resident_bytes();
    start_adders_from_short_threads(3000);
    assert_int_equal(total, 3200);
    assert_true(resident_bytes() - before < 1 << 20);
}
