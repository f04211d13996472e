#include "support.h"

#include "core/scheduler.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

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

static go_chan(int) subscribe_to(int signo, size_t capacity) {
    go_chan(int) signals = go_chan_make(int, capacity);
    assert_ok(go_signal_notify(signals, signo));
    return signals;
}

// Returns how many signals were left in it.
static size_t stop_and_count(go_chan(int) signals) {
    go_signal_stop(signals);
    size_t count = go_len(signals);
    go_chan_release(signals);
    return count;
}

TEST(a_signal_just_before_the_stop_is_sent) {
    for (int round = 0; round < 200; round++) {
        go_chan(int) first = subscribe_to(SIGTERM, 4);
        go_chan(int) last = subscribe_to(SIGTERM, 4);
        assert_ok(raise(SIGTERM));
        assert_int_equal(stop_and_count(first), 1);
        assert_ok(raise(SIGTERM));
        assert_int_equal(stop_and_count(last), 2);
    }
}

TEST(a_signal_just_before_shutdown_is_sent, PLAIN_THREAD) {
    for (int round = 0; round < 50; round++) {
        go_chan(int) signals = subscribe_to(SIGTERM, 4);
        assert_ok(raise(SIGTERM));
        assert_ok(go_shutdown(20 * GO_SECOND));
        assert_int_equal(stop_and_count(signals), 1);
    }
}

TEST(a_signal_just_before_a_subscription_is_not_sent_to_it) {
    for (int round = 0; round < 200; round++) {
        go_chan(int) early = subscribe_to(SIGUSR1, 4);
        assert_ok(raise(SIGUSR1));
        go_chan(int) late = subscribe_to(SIGUSR1, 4);
        expect_signal(early, SIGUSR1);
        assert_int_equal(stop_and_count(late), 0);
        assert_int_equal(stop_and_count(early), 0);
    }
}

enum { RACING_SIGNALS = 20000 };

static atomic_bool finished;

static void *raise_many(void *unused) {
    for (int i = 0; i < RACING_SIGNALS; i++)
        assert_ok(raise(SIGUSR1));
    finished = true;
    return unused;
}

TEST(a_signal_that_races_with_a_stop_is_sent_or_has_its_earlier_handling) {
    assert_true(signal(SIGUSR1, count_signal) != SIG_ERR);
    go_chan(int) signals = go_chan_make(int, RACING_SIGNALS + 1);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, raise_many, NULL));
    while (!finished) {
        assert_ok(go_signal_notify(signals, SIGUSR1));
        go_signal_stop(signals);
    }
    assert_ok(pthread_join(thread, NULL));
    assert_int_equal(stop_and_count(signals) + (size_t)handled, RACING_SIGNALS);
}

static void *kill_and_stop(void *unused) {
    for (int round = 0; round < 500; round++) {
        handled = 0;
        go_chan(int) signals = subscribe_to(SIGUSR1, 4);
        assert_ok(kill(getpid(), SIGUSR1));
        compute_for(round % 50 * GO_US);
        size_t sent = stop_and_count(signals);
        await_quietly(sent || handled);
        assert_int_equal(sent + (size_t)handled, 1);
    }
    return unused;
}

TEST(a_signal_on_its_way_to_another_thread_is_sent_or_has_its_earlier_handling) {
    assert_true(signal(SIGUSR1, count_signal) != SIG_ERR);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, kill_and_stop, NULL));
    assert_ok(pthread_join(thread, NULL));
}

static void *shut_down_until_finished(void *unused) {
    while (!finished)
        go_shutdown(0);
    return unused;
}

TEST(a_subscription_that_races_with_shutdown_works_or_has_ended, PLAIN_THREAD) {
    assert_true(signal(SIGUSR1, count_signal) != SIG_ERR);
    for (int round = 0; round < 200; round++) {
        pthread_t thread;
        finished = false;
        handled = 0;
        assert_ok(pthread_create(&thread, NULL, shut_down_until_finished, NULL));
        usleep((useconds_t)round);
        go_chan(int) signals = subscribe_to(SIGUSR1, 1);
        finished = true;
        assert_ok(pthread_join(thread, NULL));
        assert_ok(raise(SIGUSR1));
        await_quietly(handled || go_len(signals));
        stop_and_count(signals);
    }
}

static void block_signal(int signo) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    assert_ok(pthread_sigmask(SIG_BLOCK, &set, NULL));
}

static bool is_pending(int signo) {
    sigset_t pending;
    assert_ok(sigpending(&pending));
    return sigismember(&pending, signo);
}

// Each round leaves one pending for the next, which would end the process if any thread had it unblocked.
static void use_blocked_signal(void) {
    assert_ok(kill(getpid(), SIGTERM));
    for (int round = 0; round < 100; round++) {
        go_chan(int) signals = subscribe_to(SIGTERM, 4);
        expect_signal(signals, SIGTERM);
        assert_ok(kill(getpid(), SIGTERM));
        expect_signal(signals, SIGTERM);
        assert_ok(kill(getpid(), SIGTERM));
        if (!go_id() && round % 2)
            assert_ok(go_shutdown(20 * GO_SECOND));
        assert_int_equal(stop_and_count(signals), 1);
        assert_ok(kill(getpid(), SIGTERM));
        assert_true(is_pending(SIGTERM));
    }
}

TEST(a_signal_that_every_thread_blocks_arrives_only_while_subscribed, PLAIN_THREAD) {
    block_signal(SIGTERM);
    use_blocked_signal();
}

CHILD(uses_blocked_signal) {
    use_blocked_signal();
}

CHILD(starts_a_program_with_a_signal_blocked, PLAIN_THREAD) {
    block_signal(SIGTERM);
    execl("/proc/self/exe", "signal_test", "--child", "uses_blocked_signal", NULL);
    abort();
}

TEST(a_signal_that_is_blocked_at_start_arrives, NATIVE_ONLY) {
    assert_outcome(run_child(starts_a_program_with_a_signal_blocked), 0, "");
}

static void refuse_threads(void) {
    refuse_system_call(SYS_clone3, EAGAIN);
    refuse_system_call(SYS_clone, EAGAIN);
}

static int yield_until_signalled(int argc, char **argv) {
    (void)argc;
    (void)argv;
    go_chan(int) signals = subscribe_to(SIGTERM, 1);
    for (int round = 0; round < 3; round++) {
        assert_ok(kill(getpid(), SIGTERM));
        for (go_time limit = go_now() + 20 * GO_SECOND; go_try_recv(signals, NULL) != 0; go_yield())
            assert_true(go_now() < limit);
    }
    return (int)stop_and_count(signals);
}

CHILD(yields_on_the_only_thread, PLAIN_THREAD) {
    refuse_threads();
    go_main(yield_until_signalled, 0, NULL);
}

TEST(a_busy_goroutine_gets_signals_when_no_thread_can_be_started, NATIVE_ONLY) {
    assert_outcome(run_child(yields_on_the_only_thread), 0, "");
}

TEST(a_busy_thread_gets_signals_when_no_thread_can_be_started, PLAIN_THREAD | NATIVE_ONLY | RUN_ONCE) {
    refuse_threads();
    assert_ok(yield_until_signalled(0, NULL));
}

TEST(a_blocked_signal_arrives_when_no_thread_can_be_started, PLAIN_THREAD | NATIVE_ONLY | RUN_ONCE) {
    block_signal(SIGTERM);
    refuse_threads();
    go_chan(int) signals = subscribe_to(SIGTERM, 1);
    assert_ok(kill(getpid(), SIGTERM));
    expect_signal(signals, SIGTERM);
    stop_and_count(signals);
}

TEST(a_signal_that_was_pending_for_the_subscribing_thread_arrives, PLAIN_THREAD | RUN_ONCE) {
    block_signal(SIGTERM);
    assert_ok(raise(SIGTERM));
    go_chan(int) signals = subscribe_to(SIGTERM, 4);
    expect_signal(signals, SIGTERM);
    assert_int_equal(stop_and_count(signals), 0);
}

TEST(an_ignored_signal_arrives_and_is_then_ignored_again, RUN_ONCE) {
    assert_true(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    go_chan(int) signals = subscribe_to(SIGHUP, 4);
    assert_ok(raise(SIGHUP));
    assert_int_equal(stop_and_count(signals), 1);
    assert_true(signal(SIGHUP, SIG_DFL) == SIG_IGN);
}

TEST(every_real_time_signal_in_a_burst_arrives) {
    go_chan(int) signals = subscribe_to(SIGRTMIN, 200);
    assert_ok(go_signal_notify(signals, SIGRTMIN + 1));
    for (int i = 0; i < 200; i++)
        assert_ok(sigqueue(getpid(), SIGRTMIN + i % 2, (union sigval){0}));
    int second = 0;
    for (int i = 0, signo; i < 200; i++)
        second += go_recv(signals, &signo) && signo == SIGRTMIN + 1;
    assert_int_equal(second, 100);
    assert_int_equal(stop_and_count(signals), 0);
}

TEST(a_burst_of_different_signals_arrives_whole) {
    const int burst[] = {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGPIPE, SIGTERM, SIGCHLD, SIGWINCH};
    go_chan(int) signals = go_chan_make(int, COUNT_OF(burst));
    uint64_t missing = 0;
    for (size_t i = 0; i < COUNT_OF(burst); i++)
        assert_ok(go_signal_notify(signals, burst[i]));
    for (size_t i = 0; i < COUNT_OF(burst); i++) {
        assert_ok(kill(getpid(), burst[i]));
        missing |= 1ULL << burst[i];
    }
    for (int signo; missing && go_recv(signals, &signo);)
        missing &= ~(1ULL << signo);
    assert_int_equal(stop_and_count(signals), 0);
}

static int status_of(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

TEST(a_forked_child_has_the_earlier_handling_and_its_end_is_signalled, NATIVE_ONLY) {
    go_chan(int) signals = subscribe_to(SIGTERM, 4);
    assert_ok(go_signal_notify(signals, SIGCHLD));
    pid_t child = fork();
    if (child == 0) {
        sleep(10);
        _exit(0);
    }
    assert_ok(kill(child, SIGTERM));
    expect_signal(signals, SIGCHLD);
    assert_int_equal(status_of(child), 128 + SIGTERM);
    assert_int_equal(stop_and_count(signals), 0);
}

CHILD(raises_sighup, PLAIN_THREAD) {
    assert_ok(raise(SIGHUP));
}

TEST(an_ignored_signal_is_ignored_after_fork_and_exec_but_not_after_a_spawn, RUN_ONCE | NATIVE_ONLY) {
    char *const argv[] = {"signal_test", "--child", "raises_sighup", NULL};
    assert_true(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    go_chan(int) signals = subscribe_to(SIGHUP, 4);
    pid_t child = fork();
    if (child == 0) {
        execv("/proc/self/exe", argv);
        _exit(1);
    }
    assert_int_equal(status_of(child), 0);
    assert_ok(posix_spawn(&child, "/proc/self/exe", NULL, NULL, argv, environ));
    assert_int_equal(status_of(child), 128 + SIGHUP);
    assert_ok(raise(SIGHUP));
    assert_int_equal(stop_and_count(signals), 1);
}

TEST(a_forked_child_can_stop_and_subscribe_for_itself, NATIVE_ONLY) {
    go_chan(int) signals = subscribe_to(SIGTERM, 1);
    assert_ok(raise(SIGTERM));
    expect_signal(signals, SIGTERM); // By now the monitor has unblocked it.
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        go_signal_stop(signals);
        assert_ok(go_signal_notify(signals, SIGTERM));
        assert_ok(kill(getpid(), SIGTERM));
        expect_signal(signals, SIGTERM);
        _exit(stop_and_count(signals));
    }
    assert_int_equal(status_of(child), 0);
    assert_int_equal(stop_and_count(signals), 0);
}

// system() does this to SIGINT.
TEST(a_handler_that_is_put_back_after_the_stop_swallows_nothing, RUN_ONCE) {
    assert_true(signal(SIGINT, count_signal) != SIG_ERR);
    for (int round = 0; round < 2; round++) {
        struct sigaction saved;
        go_chan(int) signals = subscribe_to(SIGINT, 1);
        assert_ok(sigaction(SIGINT, NULL, &saved));
        stop_and_count(signals);
        assert_ok(sigaction(SIGINT, &saved, NULL));
        if (round)
            stop_and_count(subscribe_to(SIGINT, 1));
        assert_ok(raise(SIGINT));
        assert_int_equal(handled, round + 1);
    }
}

TEST(the_programs_own_timer_may_use_the_preemption_signal, RUN_ONCE) {
    go_chan(int) signals = subscribe_to(SIGURG, 1);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
    assert_ok(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
    expect_signal(signals, SIGURG);
    assert_ok(timer_delete(timer));
    stop_and_count(signals);
}

TEST(the_runtimes_alarm_is_not_sent_to_a_subscriber, RUN_ONCE) {
    go_chan(int) signals = subscribe_to(SIGURG, 1);
    go_lock_thread();
    assert_true(goro_alarm_set(&goro_machine()->thread.alarm, 1, true));
    compute_for(50 * GO_MS);
    assert_int_equal(stop_and_count(signals), 0);
}

// If a call looked at every subscriber, this would take minutes.
TEST(a_great_many_channels_can_subscribe, RUN_ONCE | NATIVE_ONLY) {
    static go_chan(int) channels[200000];
    for (size_t i = 0; i < COUNT_OF(channels); i++)
        channels[i] = subscribe_to(SIGUSR1, 1);
    assert_ok(raise(SIGUSR1));
    for (size_t i = COUNT_OF(channels); i-- > 0;)
        assert_int_equal(stop_and_count(channels[i]), 1);
}

TEST(a_released_channel_is_refused_and_its_successor_gets_no_signal, RUN_ONCE | NATIVE_ONLY) {
    go_chan(int) witness = subscribe_to(SIGUSR1, 1);
    go_chan(int) released = subscribe_to(SIGUSR1, 1);
    go_chan_release(released);
    go_chan_release(released);
    go_chan(int) successor = go_chan_make(int, 1);
    assert_ok(raise(SIGUSR1));
    assert_int_equal(stop_and_count(witness), 1);
    assert_int_equal(stop_and_count(successor), 0);
    assert_panics("go_signal_notify", go_signal_notify, released, SIGINT);
    assert_panics("go_signal_stop", go_signal_stop, released);
}

TEST(signals_that_cannot_be_caught_are_refused, RUN_ONCE) {
    go_chan(int) signals = go_chan_make(int, 1);
    const int refused[] = {0, -1, NSIG, SIGKILL, SIGSTOP, SIGSEGV};
    for (int i = 0; i < 6; i++)
        assert_int_equal(go_signal_notify(signals, refused[i]), -EINVAL);
    assert_panics("nil channel", go_signal_notify, NULL, SIGINT);
    go_chan_release(signals);
}
