// Ways in which the scheduler could stop making progress, or fail to say that it has.
#include "support/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static void compute(go_duration duration) {
    for (go_time end = go_now() + duration; go_now() < end;) {
    }
}

static atomic_bool slow;
static atomic_long slow_hand_offs;

static void relay(go_chan(int) in, go_chan(int) out) {
    go_range (value, in) {
        if (slow) {
            compute(400 * GO_US);
            slow_hand_offs++;
        }
        go_send(out, value);
    }
}

TEST(a_timer_fires_soon_after_fast_hand_offs_turn_slow, RUN_ONCE | NATIVE_ONLY) {
    go_maxprocs(1);
    go_chan(int) there = go_chan_make(int, 0);
    go_chan(int) back = go_chan_make(int, 0);
    go(relay, there, back);
    go(relay, back, there);
    go_send(there, 0);
    go_sleep(50 * GO_MS);
    slow = true;
    go_sleep(GO_MS);
    assert_in_range(slow_hand_offs, 0, 500); // The budget of the fast phase is four times that.
}

static void nap_in_libc(void) {
    usleep(100000);
}

FATAL_TEST(deadlock_is_reported_when_the_last_goroutine_ends_without_a_p, "all goroutines are asleep",
           NATIVE_ONLY) {
    go(nap_in_libc);
    go_sleep(20 * GO_MS);
    go_select();
}

static void do_nothing(void) {}

FATAL_TEST(a_large_stack_that_can_never_be_mapped_is_fatal, "needs a stack", NATIVE_ONLY) {
    go(do_nothing);
    go_sleep(GO_MS);
    limit_address_space(900 << 20);
    go_with(&(go_options){.stack_size = 1 << 30}, do_nothing);
    go_select();
}

TEST(a_pinned_goroutine_wakes_with_no_other_thread_to_pick_it) {
    go_max_threads(1);
    go_lock_thread();
    pthread_t thread = pthread_self();
    for (int i = 0; i < 5; i++) {
        go_sleep(GO_MS);
        go_yield();
    }
    assert_true(pthread_equal(thread, pthread_self()));
}

static void *fill_and_overflow(void *channel) {
    for (int i = 0; i <= go_cap(channel); i++)
        go_send((go_chan(int))channel, i);
    slow = true;
    return NULL;
}

TEST(a_thread_blocked_on_a_full_channel_resumes_while_the_receiver_computes) {
    go_chan(int) channel = go_chan_make(int, 64);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fill_and_overflow, channel), 0);
    assert_eventually(go_len(channel) == 64);
    assert_stays(!slow);
    assert_true(go_recv(channel, NULL));
    while (!slow) {
    }
    assert_int_equal(go_len(channel), 64);
    pthread_join(thread, NULL);
    go_chan_release(channel);
}
