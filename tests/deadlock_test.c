// Deadlock is reported when it is certain, and only then. An emulator's own thread would hide it.
#include "support/system.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define DEADLOCK "fatal error: all goroutines are asleep - deadlock!"

FATAL_TEST(an_empty_select_alone_is_a_deadlock, DEADLOCK, NATIVE_ONLY) {
    go_select();
}

static void lock_twice(void) {
    go_mutex mutex = {0};
    go_mutex_lock(&mutex);
    go_mutex_lock(&mutex);
}

CHILD(deadlocks_in_two_goroutines) {
    go_with(&(go_options){.name = "locks twice"}, lock_twice);
    go_recv(go_chan_make(int, 0), NULL);
}

TEST(a_deadlock_names_the_goroutines, NATIVE_ONLY) {
    struct outcome child = run_child(deadlocks_in_two_goroutines);
    assert_outcome(child, FATAL_STATUS, DEADLOCK);
    assert_contains(child.err, "locks twice");
}

FATAL_TEST(a_deadlock_is_found_after_timers_blocking_calls_and_preemption, DEADLOCK, NATIVE_ONLY) {
    go_timer_free(go_timer_new(GO_HOUR));
    for (int i = 0; i < 3; i++) {
        go(go_sleep, 5 * GO_MS);
        go(usleep, 20 * 1000);
        go(compute_for, 15 * GO_MS);
    }
    go_lock_thread();
    go_select();
}

FATAL_TEST(timers_that_nobody_reads_do_not_hide_a_deadlock, DEADLOCK, NATIVE_ONLY) {
    go_timer *timers[] = {go_ticker_new(GO_US), go_ticker_new(GO_MS), go_ticker_new(GO_HOUR),
                          go_timer_new(GO_HOUR)};
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        go_select(go_on_recv(go_timer_chan(timers[i]), NULL), go_on_timeout(GO_MS));
    go_recv(go_timer_chan(timers[1]), NULL);
    go_select();
}

static void wait_pinned(go_waitgroup *started, go_waitgroup *gate) {
    go_lock_thread();
    go_wg_done(started);
    go_wg_wait(gate);
    go_select();
}

// Each P that is woken to look for work wants a thread, and none can be had.
FATAL_TEST(a_deadlock_is_found_when_every_thread_is_pinned_at_the_cap, DEADLOCK, NATIVE_ONLY) {
    enum { PINNED = 16 };
    go_waitgroup started = {0}, gate = {0};
    go_lock_thread();
    go_wg_add(&started, PINNED);
    go_wg_add(&gate, 1);
    for (int i = 0; i < PINNED; i++)
        go(wait_pinned, &started, &gate);
    go_wg_wait(&started);
    go_max_threads(1);
    go_sleep(20 * GO_MS);
    go_wg_done(&gate);
    go_select();
}

static void *sleep_briefly(void *unused) {
    go_sleep(GO_MS);
    return unused;
}

FATAL_TEST(a_deadlock_is_found_once_the_last_other_thread_has_ended, DEADLOCK, NATIVE_ONLY) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, sleep_briefly, NULL), 0);
    pthread_detach(thread);
    go_select();
}

FATAL_TEST(when_main_calls_go_exit_and_the_rest_end_that_is_fatal, "fatal error: ", NATIVE_ONLY) {
    go(go_sleep, GO_MS);
    go_exit();
}

enum { PAUSE_MS = 100 };

static void *send_after_a_plain_sleep(void *channel) {
    usleep(PAUSE_MS * 1000);
    go_send((go_chan(int))channel, 1);
    return NULL;
}

TEST(waiting_for_a_blocking_call_or_a_plain_thread_is_no_deadlock) {
    go_chan(int) ch = go_chan_make(int, 0);
    go(send_after_a_plain_sleep, ch);
    assert_true(go_recv(ch, NULL));

    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, send_after_a_plain_sleep, ch), 0);
    assert_true(go_recv(ch, NULL));
    pthread_join(thread, NULL);
    go_chan_release(ch);
}

TEST(waiting_for_a_timer_a_descriptor_or_a_signal_is_no_deadlock) {
    go_sleep(PAUSE_MS * GO_MS);

    go_timer *ticker = go_ticker_new(PAUSE_MS * GO_MS);
    go_recv(go_timer_chan(ticker), NULL);
    go_select(go_on_recv(go_timer_chan(ticker), NULL));
    go_recv_ctx(go_timer_chan(ticker), NULL, NULL);
    go_timer_free(ticker);

    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = PAUSE_MS * GO_MS}, NULL);
    assert_int_equal(go_poll(NULL, timer, POLLIN), POLLIN);
    close(timer);

    go_chan(int) signals = go_chan_make(int, 1);
    go_signal_notify(signals, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = PAUSE_MS * 1000L}, NULL);
    assert_true(go_recv(signals, NULL));
    go_signal_stop(signals);
    go_chan_release(signals);
}
