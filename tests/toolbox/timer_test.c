#include "core/scheduler.h"
#include "crowd.h"
#include "support/system.h"

#include <signal.h>

static atomic_int calls;
static go_waitgroup gate;

static void count_call(void) {
    calls++;
}

static go_time receive(go_timer *timer) {
    go_time due;
    assert_true(go_recv(go_timer_chan(timer), &due));
    return due;
}

static bool has_value(go_timer *timer) {
    return go_try_recv(go_timer_chan(timer), NULL) == 0;
}

static void on_signal(int number) {
    (void)number;
}

static void sleep_and_check(int index) {
    for (int i = 0; i < 20; i++) {
        go_duration duration = 1 + (index * 37 + i * 101) % 500 * GO_US;
        go_time start = go_now();
        if (i % 3 == 0) {
            go_sleep(duration);
        } else if (i % 3 == 1) {
            assert_int_equal(go_sleep_ctx(NULL, duration), 0);
        } else {
            go_timer *timer = go_timer_new(duration);
            assert_true(receive(timer) - start >= duration);
            go_timer_free(timer);
        }
        assert_true(go_now() - start >= duration);
    }
}

static void interrupt(pthread_t thread) {
    while (!calls) {
        pthread_kill(thread, SIGUSR1);
        go_sleep(50 * GO_US);
    }
}

TEST(sleeps_and_timers_never_end_early) {
    run_crowd(sleep_and_check);
}

TEST(a_signal_does_not_end_a_sleep_early, PLAIN_THREAD) {
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL), 0);
    go_wg_go(&gate, interrupt, pthread_self());
    sleep_and_check(0);
    calls++;
    go_wg_wait(&gate);
}

TEST(zero_and_negative_durations_end_at_once) {
    const go_duration durations[] = {0, -1, INT64_MIN};
    for (int i = 0; i < 3; i++) {
        go_sleep(durations[i]);
        go_timer *timer = go_timer_new(durations[i]);
        assert_true(has_value(timer));
        assert_false(go_timer_reset(timer, durations[i]));
        assert_true(has_value(timer));
        go_timer_free(timer);
        go_timer_detach(go_after_func(durations[i], count_call));
    }
    assert_eventually(calls == 3);
}

TEST(huge_durations_do_not_wrap_or_harm_other_timers) {
    go_timer *timer = go_timer_new(INT64_MAX), *ticker = go_ticker_new(INT64_MAX);
    go_wg_go(&gate, go_sleep, INT64_MAX);
    sleep_and_check(0);
    assert_blocked(&gate);
    assert_false(has_value(timer) || has_value(ticker));
    assert_true(go_timer_stop(timer));
    go_timer_free(timer);
    go_timer_free(ticker);
}

TEST(a_sleep_tells_its_own_end_from_its_context_s) {
    go_ctx *brief = go_ctx_with_timeout(NULL, GO_MS), *lasting = go_ctx_with_timeout(NULL, GO_HOUR);
    assert_int_equal(go_sleep_ctx(brief, GO_HOUR), -ETIMEDOUT);
    assert_int_equal(go_sleep_ctx(lasting, GO_MS), 0);
    go_timer_detach(go_after_func(GO_MS, go_ctx_cancel, lasting));
    assert_int_equal(go_sleep_ctx(lasting, GO_HOUR), -ECANCELED);
    assert_int_equal(go_sleep_ctx(lasting, 0), -ECANCELED);
    go_ctx_release(brief);
    go_ctx_release(lasting);
}

// Contexts show a firing without causing one, as a poll of a timer would. One thread's timers share a queue.
TEST(timers_fire_in_deadline_order, PLAIN_THREAD) {
    enum { COUNT = 50 };
    bool all_queued = false;
    for (go_duration lead = GO_MS; !all_queued; lead *= 2) {
        go_ctx *timed[COUNT];
        go_time start = go_now() + lead;
        for (int i = 0; i < COUNT; i++)
            timed[i * 7 % COUNT] = go_ctx_with_deadline(NULL, start + i * 7 % COUNT * 100 * GO_US);
        all_queued = go_now() < start;
        for (int i = 0; all_queued && i < COUNT; i++) {
            go_recv(go_ctx_done(timed[i + (COUNT - 1 - i) / 4]), NULL);
            assert_int_equal(go_ctx_err(timed[i]), -ETIMEDOUT);
        }
        for (int i = 0; i < COUNT; i++)
            go_ctx_release(timed[i]);
    }
}

TEST(a_poll_finds_a_due_timer_without_waiting_for_the_scheduler) {
    for (int i = 0; i < 100; i++) {
        go_timer *timer = i % 4 < 2 ? go_timer_new(20 * GO_US) : go_ticker_new(20 * GO_US);
        for (go_time due = go_now() + 20 * GO_US; go_now() < due;)
            continue;
        assert_true(i % 2 ? has_value(timer)
                          : go_select(go_on_recv(go_timer_chan(timer), NULL), go_on_default()) == 0);
        go_timer_free(timer);
    }
}

TEST(a_late_reader_gets_the_due_time) {
    go_time before = go_now();
    go_timer *timer = go_timer_new(GO_MS);
    go_time after = go_now();
    go_sleep(10 * GO_MS);
    assert_in_range(receive(timer), before + GO_MS, after + GO_MS);
    go_timer_free(timer);
}

static void meet_the_others(uint64_t maker) {
    assert_true(go_id() != 0 && go_id() != maker);
    go_wg_done(&gate);
    go_wg_wait(&gate);
    calls++;
}

TEST(callbacks_run_on_their_own_goroutines_may_block_and_are_not_starved) {
    go_wg_add(&gate, 20);
    for (int i = 0; i < 20; i++)
        go_timer_detach(go_after_func(i * 10 * GO_US, meet_the_others, go_id()));
    while (calls < 20)
        go_yield();
}

static void check_arguments(double a, int b, long c, long d, long e, long f, long g, long h) {
    assert_true(a == 0.5 && b + c + d + e + f + g + h == 28);
    calls++;
}

TEST(a_callback_keeps_its_arguments_for_each_reset) {
    go_timer *timer = go_after_func(GO_US, check_arguments, 0.5, 1, 2, 3, 4, 5, 6, 7);
    assert_null(go_timer_chan(timer));
    assert_eventually(calls == 1);
    assert_false(go_timer_reset(timer, GO_US));
    assert_eventually(calls == 2);
    go_timer_free(timer);
}

TEST(stop_and_free_prevent_firing) {
    go_timer *timer = go_after_func(GO_HOUR, count_call);
    assert_true(go_timer_reset(timer, GO_HOUR));
    assert_true(go_timer_stop(timer));
    assert_false(go_timer_stop(timer));
    go_timer_detach(timer);
    timer = go_after_func(5 * GO_MS, count_call);
    int expected = !go_timer_stop(timer);
    go_timer_free(timer);
    go_timer_free(NULL);
    assert_eventually(calls == expected);
    assert_stays(calls == expected);
}

// A plain thread does not yield: on a busy machine that would cost it a whole time slice.
static void spin_for(go_duration duration) {
    for (go_time end = go_now() + duration; go_now() < end;)
        if (go_id())
            go_yield();
}

static atomic_int not_stopped;

static void race_with_callbacks(int index) {
    for (int i = 0; i < 100; i++) {
        go_timer *timer = go_after_func(10 * GO_US, count_call);
        spin_for((i + index) % 20 * GO_US);
        not_stopped += !go_timer_reset(timer, 5 * GO_US);
        spin_for(i % 10 * GO_US);
        not_stopped += !go_timer_stop(timer);
        go_timer_free(timer);
    }
}

TEST(stop_and_reset_say_whether_it_was_pending_even_in_a_race) {
    run_crowd(race_with_callbacks);
    assert_eventually(calls == not_stopped);
    assert_stays(calls == not_stopped);
}

static void race_with_values(int index) {
    go_timer *timer = go_timer_new(GO_HOUR);
    for (int i = 0; i < 300; i++) {
        assert_int_equal(go_timer_reset(timer, 10 * GO_US), i % 2 == 0);
        spin_for((i + index) % 20 * GO_US);
        assert_true(i % 2 ? go_timer_reset(timer, GO_HOUR) : go_timer_stop(timer));
        spin_for(5 * GO_US);
        assert_false(has_value(timer));
    }
    go_timer_free(timer);
}

TEST(no_old_value_arrives_after_stop_or_reset) {
    run_crowd(race_with_values);
}

TEST(expired_but_unread_is_pending_and_has_length_zero) {
    go_timer *timer = go_timer_new(0);
    assert_int_equal(go_len(go_timer_chan(timer)), 0);
    assert_int_equal(go_cap(go_timer_chan(timer)), 0);
    assert_true(go_timer_stop(timer));
    assert_false(has_value(timer));
    go_timer_free(timer);
}

TEST(moving_thousands_of_timers_earlier_and_later_loses_none) {
    enum { COUNT = 2000 };
    static go_timer *timers[COUNT];
    for (int i = 0; i < COUNT; i++)
        timers[i] = go_after_func(GO_HOUR, count_call);
    for (int round = 0; round < 5; round++)
        for (int i = 0; i < COUNT; i++)
            assert_true(go_timer_reset(timers[i], (1 + (i * 31 + round * 1009) % 997) * GO_HOUR));
    for (int i = 0; i < COUNT; i++) {
        assert_true(go_timer_reset(timers[i], i * GO_US));
        go_timer_detach(timers[i]);
    }
    assert_eventually(calls == COUNT);
}

TEST(a_ticker_keeps_its_period_and_drops_ticks_for_a_slow_reader) {
    go_timer *ticker = go_ticker_new(GO_MS);
    go_time last = receive(ticker);
    for (int i = 0; i < 5; i++) {
        go_time tick = receive(ticker);
        assert_true(tick > last && tick <= go_now());
        assert_int_equal((tick - last) % GO_MS, 0);
        last = tick;
    }
    go_sleep(20 * GO_MS);
    for (int i = 0; i < 4; i++)
        assert_true(i < 3 ? receive(ticker) > last : receive(ticker) > last + 10 * GO_MS);
    go_timer_free(ticker);
}

TEST(a_ticker_takes_a_new_period_on_reset_and_stops) {
    const go_duration period = 700 * GO_US;
    go_timer *ticker = go_ticker_new(GO_HOUR);
    assert_true(go_timer_reset(ticker, period));
    go_time first = receive(ticker);
    assert_int_equal((receive(ticker) - first) % period, 0);
    assert_true(go_timer_stop(ticker));
    assert_stays(!has_value(ticker));
    go_timer_free(ticker);
}

TEST(a_ticker_period_that_is_not_positive_panics, RUN_ONCE) {
    assert_panics("non-positive interval for NewTicker", go_ticker_new, 0);
    assert_panics("non-positive interval for NewTicker", go_ticker_new, -1);
    go_timer *ticker = go_ticker_new(GO_HOUR);
    assert_panics("non-positive interval for Ticker.Reset", go_timer_reset, ticker, 0);
    assert_panics("ticker", go_timer_detach, ticker);
    assert_true(go_timer_stop(ticker));
    go_timer_free(ticker);
}

static go_timer *shared;

static void wait_and_reset(int index) {
    for (int i = 0; i < 50; i++) {
        go_timer_reset(shared, (i + index) % 4 * GO_US);
        receive(shared);
        calls++;
        go_timer_reset(shared, GO_US);
    }
}

TEST(many_may_wait_on_and_reset_one_timer) {
    shared = go_timer_new(GO_HOUR);
    run_crowd(wait_and_reset);
    assert_int_equal(calls, 50 * CROWD);
    go_timer_free(shared);
}

TEST(a_ticker_that_nobody_reads_wakes_no_thread, RUN_ONCE | NATIVE_ONLY) {
    go_timer *ticker = go_ticker_new(100 * GO_US);
    go_sleep(10 * GO_MS);
    long before = sleep_count();
    go_sleep(300 * GO_MS);
    assert_in_range(sleep_count() - before, 0, 100);
    go_timer_free(ticker);
}

static void take_tick(go_chan(go_time) ticks, go_time *due, int way) {
    if (way == 0) {
        go_recv(ticks, due);
    } else if (way == 1) {
        assert_eventually(go_try_recv(ticks, due) == 0);
    } else if (way == 2) {
        go_select(go_on_recv(ticks, due), go_on_timeout(GO_HOUR));
    } else if (way == 3) {
        assert_eventually(go_select(go_on_recv(ticks, due), go_on_default()) == 0);
    } else {
        go_recv_ctx(ticks, NULL, due);
    }
}

TEST(an_unread_ticker_goes_on_in_step_however_its_tick_is_taken) {
    go_timer *ticker = go_ticker_new(GO_MS);
    go_time first = receive(ticker);
    for (int way = 0; way < 5; way++) {
        assert_eventually(GORO_LOAD(((struct goro_channel_view *)goro_handle_object(ticker))->count));
        go_sleep(3 * GO_MS);
        go_time taken_at = go_now(), old, next;
        take_tick(go_timer_chan(ticker), &old, way);
        take_tick(go_timer_chan(ticker), &next, way);
        assert_true(old < taken_at && next > taken_at);
        assert_int_equal((next - first) % GO_MS, 0);
    }
    go_sleep(3 * GO_MS);
    assert_true(go_timer_stop(ticker));
    assert_stays(!has_value(ticker));
    go_timer_free(ticker);
}

static go_timer *shared_ticker;

static void take_ticks(int index) {
    for (int i = 0; i < 50; i++)
        take_tick(go_timer_chan(shared_ticker), NULL, (index + i) % 3 * 2);
}

TEST(a_ticker_that_pauses_loses_none_of_many_readers) {
    shared_ticker = go_ticker_new(GO_US);
    run_crowd(take_ticks);
    assert_true(go_timer_stop(shared_ticker));
    go_timer_free(shared_ticker);
}

TEST(taking_a_paused_tickers_tick_after_a_shutdown_starts_it_again, PLAIN_THREAD) {
    go_timer *ticker = go_ticker_new(GO_MS);
    assert_eventually(GORO_LOAD(((struct goro_channel_view *)goro_handle_object(ticker))->count));
    assert_int_equal(go_shutdown(GO_MINUTE), 0);
    assert_true(has_value(ticker));
    assert_true(goro_running);
    receive(ticker);
    go_timer_free(ticker);
}

static void receive_once(go_chan(go_time) ticks) {
    go_recv(ticks, NULL);
    go_wg_done(&gate);
}

// The owner learns from go_timer_reset that the value has been taken, while the receive is still under way.
TEST(a_timer_can_be_freed_as_soon_as_its_value_is_taken) {
    for (int i = 0; i < 3000; i++) {
        go_timer *timer = go_timer_new(0);
        go_wg_add(&gate, 1);
        go(receive_once, go_timer_chan(timer));
        while (go_timer_reset(timer, 0))
            go_yield();
        go_timer_free(timer);
        go_chan(long) successor = go_chan_make(long, 14);
        while (go_try_send(successor, -1)) {
        }
        go_wg_wait(&gate);
        go_chan_release(successor);
    }
}
