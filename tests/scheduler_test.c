// Every goroutine gets its turn, every P is used, and idle Ps cost nothing.
#include "dispatch/idle.h"
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <poll.h>
#include <sched.h>
#include <unistd.h>

// Returns once `count` goroutines have arrived. None can lose its P meanwhile, so they cannot take turns.
static void meet(atomic_int *arrived, int count) {
    struct goro_machine *m = hold_processor();
    go_time limit = go_now() + 20 * GO_SECOND;
    for (++*arrived; *arrived < count; sched_yield())
        assert_true(go_now() < limit);
    goro_leave(m);
}

// The pauses catch the workers at each stage of going to sleep.
static void meet_after_pauses(void) {
    int count = go_maxprocs(0);
    for (go_duration pause = GO_US; pause < 20 * GO_MS; pause *= 3) {
        go_sleep(pause);
        atomic_int arrived = 0;
        go_waitgroup all = {0};
        for (int i = 1; i < count; i++)
            go_wg_go(&all, meet, &arrived, count);
        meet(&arrived, count);
        go_wg_wait(&all);
    }
}

TEST(n_goroutines_on_n_ps_all_run_at_once_even_as_workers_park_or_poll) {
    meet_after_pauses();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go(go_poll, NULL, ends[0], POLLIN);
    meet_after_pauses();
}

static void receive_then_meet(go_chan(char) ch, atomic_int *arrived) {
    go_recv(ch, NULL);
    meet(arrived, 2);
}

TEST(an_idle_p_takes_a_goroutine_from_behind_its_computing_waker, RUN_ONCE) {
    go_chan(char) ch = go_chan_make(char, 1);
    for (int i = 0; i < 20; i++) {
        atomic_int arrived = 0;
        go_waitgroup woken = {0};
        go_wg_go(&woken, receive_then_meet, ch, &arrived);
        go_sleep(GO_MS);
        go_send(ch, 0);
        meet(&arrived, 2);
        go_wg_wait(&woken);
    }
    go_chan_release(ch);
}

// With no timer and no work, a P that sleeps stays asleep.
static void let_the_other_p_fall_asleep(void) {
    struct goro_machine *m = hold_processor();
    for (go_time limit = go_now() + 20 * GO_SECOND; !goro_local_work_needs_notice(); sched_yield())
        assert_true(go_now() < limit);
    goro_leave(m);
}

// The monitor would wake it too, but only a millisecond or two later.
TEST(a_sleeping_p_is_woken_by_the_call_that_makes_work_for_it, RUN_ONCE) {
    for (int i = 0; i < 20; i++) {
        atomic_int arrived = 0;
        go_waitgroup child = {0};
        let_the_other_p_fall_asleep();
        uint64_t before = stats().wakeups;
        go_wg_go(&child, meet, &arrived, 2);
        assert_true(stats().wakeups > before);
        meet(&arrived, 2);
        go_wg_wait(&child);
    }
}

static void assert_progress_beside(load_worker *worker) {
    struct load load = {0};
    start_load(&load, worker, go_maxprocs(0) + 1);
    assert_others_make_progress();
    stop_load(&load);
}

static void keep_yielding_pinned(struct load *load) {
    go_lock_thread();
    keep_yielding(load);
    go_unlock_thread();
}

TEST(a_goroutine_that_keeps_yielding_starves_nobody) {
    assert_progress_beside(keep_yielding);
    assert_progress_beside(keep_yielding_pinned);
}

TEST(timers_fire_beside_goroutines_that_hand_off_to_each_other) {
    assert_progress_beside(keep_talking);
}

static useconds_t call_length;

static void keep_making_system_calls(struct load *load) {
    while (!load->stop)
        usleep(call_length);
}

TEST(loops_of_short_system_calls_starve_nobody) {
    for (call_length = 10; call_length <= 1000; call_length *= 10)
        assert_progress_beside(keep_making_system_calls);
}

static void keep_replacing_itself(struct load *load) {
    if (!load->stop)
        go_wg_go(&load->workers, keep_replacing_itself, load);
}

static void keep_multiplying(struct load *load) {
    for (int i = 0; i < 2 && !load->stop && go_count() < 20000; i++)
        go_wg_go(&load->workers, keep_multiplying, load);
}

TEST(endless_spawning_starves_nobody) {
    assert_progress_beside(keep_replacing_itself);
    assert_progress_beside(keep_multiplying);
}

TEST(two_pairs_that_wake_each_other_share_a_p_within_a_factor_of_20, RUN_ONCE) {
    go_maxprocs(1);
    struct load first = {0}, second = {0};
    start_load(&first, keep_talking, 1);
    start_load(&second, keep_talking, 1);
    first.rounds = second.rounds = 0;
    go_duration start = process_cpu_time();
    assert_eventually(process_cpu_time() - start > 200 * GO_MS);
    assert_in_range(first.rounds, second.rounds / 20, second.rounds * 20);
    stop_load(&first);
    stop_load(&second);
}

static void echo_byte(int from, int to) {
    char byte;
    while (go_poll(NULL, from, POLLIN) > 0 && read(from, &byte, 1) == 1)
        assert_int_equal(write(to, &byte, 1), 1);
}

// Bytes come back only if somebody polls.
static void assert_descriptors_are_served_beside(load_worker *worker, int count) {
    int there[2], back[2];
    assert_int_equal(pipe(there) | pipe(back), 0);
    go_waitgroup echo = {0};
    go_wg_go(&echo, echo_byte, there[0], back[1]);
    go_sleep(GO_MS);

    struct load load = {0};
    start_load(&load, worker, count);
    for (char byte = 0; byte < 3; byte++) {
        assert_int_equal(write(there[1], &byte, 1), 1);
        assert_int_equal(go_poll(NULL, back[0], POLLIN), POLLIN);
        assert_int_equal(read(back[0], &byte, 1), 1);
    }
    stop_load(&load);
    close(there[1]);
    go_wg_wait(&echo);
}

TEST(descriptors_are_polled_while_every_p_is_busy_or_the_polling_thread_computes) {
    assert_descriptors_are_served_beside(keep_talking, go_maxprocs(0));
    assert_descriptors_are_served_beside(spin, go_maxprocs(0));
    assert_descriptors_are_served_beside(spin, 1);
}

static void do_nothing(void) {}

TEST(a_thread_blocked_in_the_poller_wakes_for_new_work_and_earlier_timers, PLAIN_THREAD) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go(go_poll, NULL, ends[0], POLLIN);
    go(go_sleep, GO_HOUR);
    for (int i = 0; i < 10; i++) {
        usleep(3000);
        run_in_goroutine(do_nothing);
        assert_others_make_progress();
    }
    assert_eventually(go_count() == 2);
}

TEST(no_wake_up_is_skipped_at_any_stage_of_going_idle, PLAIN_THREAD) {
    static atomic_int arrived;
    for (int i = 1; i <= 1500; i++) {
        for (go_time end = go_now() + i % 150 * GO_US; go_now() < end;)
            continue;
        go(meet, &arrived, 0);
        while (arrived < i) // makes no call that could wake a worker
            usleep(1);
    }
    assert_int_equal(arrived, 1500);
}

enum { SPAWNERS = 50, SPAWNED_EACH = 2000 };

static void count_run(atomic_char *runs) {
    ++*runs;
}

static void spawn_counters(go_waitgroup *all, atomic_char *runs) {
    for (int i = 0; i < SPAWNED_EACH; i++)
        go_wg_go(all, count_run, &runs[i]);
}

TEST(every_goroutine_runs_once_as_the_run_queues_grow) {
    static atomic_char runs[SPAWNERS * SPAWNED_EACH];
    go_waitgroup all = {0};
    for (size_t i = 0; i < SPAWNERS; i++)
        go_wg_go(&all, spawn_counters, &all, &runs[i * SPAWNED_EACH]);
    go_wg_wait(&all);
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_int_equal(runs[i], 1);
}

// With no thread to spare, the spawner is never paused and the whole backlog builds up. If each spawn or
// start searched it, the test would overrun its time limit many times.
TEST(spawning_does_not_slow_down_in_step_with_the_backlog, RUN_ONCE | NATIVE_ONLY) {
    enum { BACKLOG = 1000000 };
    go_maxprocs(1);
    go_max_threads(1);
    go_waitgroup all = {0};
    for (int i = 0; i < BACKLOG; i++)
        go_wg_go(&all, do_nothing);
    go_stats before = stats();
    assert_int_equal(before.goroutines, BACKLOG + 1);
    go_wg_wait(&all);
    assert_in_range(stats().switches - before.switches, BACKLOG, BACKLOG + BACKLOG / 100);
}

TEST(small_tasks_do_not_each_wake_a_thread, NATIVE_ONLY) {
    enum { TASKS = 200000 };
    long before = sleep_count();
    go_time start = go_now();
    for (int i = 0; i < TASKS; i++)
        run_in_goroutine(do_nothing);
    long naps = (go_now() - start) / (100 * GO_US); // what watching for work may cost meanwhile
    assert_true(sleep_count() - before < TASKS / 20 + naps);
}

TEST(an_idle_program_makes_no_wake_ups, PLAIN_THREAD | NATIVE_ONLY) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go(go_poll, NULL, ends[0], POLLIN);
    go(go_sleep, GO_HOUR);
    assert_progress_beside(keep_talking);
    assert_int_equal(wakeups_once_idle(), 0);
}

// The counts are round the size at which a lane first grows.
TEST(pairs_that_just_fill_a_lane_starve_nobody, RUN_ONCE) {
    go_maxprocs(1);
    for (int pairs = GORO_BATCH - 1; pairs <= GORO_BATCH + 2; pairs++) {
        struct load load = {0};
        start_load(&load, keep_talking, pairs);
        assert_others_make_progress();
        stop_load(&load);
    }
}

static void keep_locking(struct load *load) {
    static go_mutex mutex;
    while (!load->stop) {
        go_mutex_lock(&mutex);
        go_mutex_unlock(&mutex);
    }
}

// A steal either keeps its thief busy for GORO_STEAL_COST, or makes the next one wait that long. So this
// bound holds at any speed.
TEST(steals_that_do_not_pay_become_rare, RUN_ONCE | NATIVE_ONLY) {
    struct load rivals = {0};
    go_time start = go_now();
    start_load(&rivals, keep_locking, 8);
    go_sleep(200 * GO_MS);
    stop_load(&rivals);
    assert_in_range(stats().steals, 0, 1 + (go_now() - start) / GORO_STEAL_COST);
}
