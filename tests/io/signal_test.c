#include "support.h"

#include "core/scheduler.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

static void expect_signal(go_chan(int) signals, int expected) {
    int signo;
    assert_true(go_recv(signals, &signo));
    assert_int_equal(signo, expected);
}

TEST(each_subscriber_gets_the_signals_that_it_asked_for) {
    go_chan(int) both = go_chan_make(int, 2);
    go_chan(int) one = go_chan_make(int, 2);
    go_chan(int) stuck = go_chan_make(int, 0); // Nobody receives from it, which holds up nobody.
    assert_ok(go_signal_notify(stuck, SIGUSR1));
    assert_ok(go_signal_notify(both, SIGUSR1));
    assert_ok(go_signal_notify(both, SIGUSR1));
    assert_ok(go_signal_notify(both, SIGRTMIN + 1));
    assert_ok(go_signal_notify(one, SIGUSR1));
    go_chan_release(stuck);
    for (int round = 0; round < 50; round++) {
        assert_ok(kill(getpid(), SIGRTMIN + 1));
        expect_signal(both, SIGRTMIN + 1);
        assert_ok(kill(getpid(), SIGUSR1));
        expect_signal(both, SIGUSR1);
        expect_signal(one, SIGUSR1);
    }
    go_signal_stop(one);
    assert_ok(kill(getpid(), SIGUSR1));
    expect_signal(both, SIGUSR1);
    assert_stays(go_len(one) == 0 && go_len(both) == 0);
    assert_int_equal(go_count(), 1);
    go_signal_stop(both);
    go_chan_release(both);
    go_chan_release(one);
}

static atomic_int handled;

static void count_signal(int signo) {
    (void)signo;
    handled++;
}

TEST(stopping_and_shutdown_give_a_signal_back_to_its_earlier_handler, PLAIN_THREAD) {
    assert_true(signal(SIGUSR1, count_signal) != SIG_ERR);
    go_chan(int) signals = go_chan_make(int, 1);
    for (int round = 0; round < 4; round++) {
        assert_ok(go_signal_notify(signals, SIGUSR1));
        assert_ok(raise(SIGUSR1));
        expect_signal(signals, SIGUSR1);
        if (round % 2)
            assert_ok(go_shutdown(20 * GO_SECOND));
        else
            go_signal_stop(signals);
        assert_ok(raise(SIGUSR1));
        assert_int_equal(handled, round + 1);
    }
    go_signal_stop(signals);
    go_chan_release(signals);
}

static void *receive(void *channel) {
    go_recv((go_chan(int))channel, NULL);
    return NULL;
}

TEST(a_subscription_beside_a_parked_thread_does_not_hold_up_shutdown, PLAIN_THREAD | RUN_ONCE) {
    go_chan(int) signals = go_chan_make(int, 1);
    assert_ok(go_signal_notify(signals, SIGUSR1));
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, receive, signals));
    assert_eventually(goro_scheduler.parked_plain_threads == 1);
    assert_ok(go_shutdown(20 * GO_SECOND));
    go_close(signals);
    assert_ok(pthread_join(thread, NULL));
    go_chan_release(signals);
}

TEST(waiting_for_a_signal_is_no_deadlock, RUN_ONCE) {
    go_chan(int) signals = go_chan_make(int, 1);
    assert_ok(go_signal_notify(signals, SIGALRM));
    ualarm(200000, 0);
    expect_signal(signals, SIGALRM);
}

FATAL_TEST(a_stopped_subscription_hides_no_deadlock, "all goroutines are asleep", RUN_ONCE | NATIVE_ONLY) {
    go_chan(int) signals = go_chan_make(int, 1);
    assert_ok(go_signal_notify(signals, SIGUSR1));
    go_signal_stop(signals);
    go_recv(signals, NULL);
}

TEST(sigquit_and_the_preemption_signal_can_be_subscribed_to, RUN_ONCE) {
    go_chan(int) signals = go_chan_make(int, 1);
    const int wanted[] = {SIGQUIT, SIGURG};
    for (int i = 0; i < 2; i++) {
        assert_ok(go_signal_notify(signals, wanted[i]));
        assert_ok(kill(getpid(), wanted[i]));
        expect_signal(signals, wanted[i]);
    }
}

TEST(signals_that_cannot_be_caught_are_refused, RUN_ONCE) {
    go_chan(int) signals = go_chan_make(int, 1);
    const int refused[] = {0, -1, NSIG, SIGKILL, SIGSTOP, SIGSEGV};
    for (int i = 0; i < 6; i++)
        assert_int_equal(go_signal_notify(signals, refused[i]), -EINVAL);
    assert_panics("nil channel", go_signal_notify, NULL, SIGINT);
    go_chan_release(signals);
}
