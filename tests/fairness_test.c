// No crowd of goroutines holds up one of another kind. Delay is counted in the crowd's own work. There is one
// P, so a machine that withholds the CPU stops the crowd too.
#include "queue/shared_queue.h"
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <poll.h>
#include <sys/timerfd.h>

#define JOB_LENGTH GO_MS

enum {
    WAITS = 10,
    // The most that one lane can get ahead of another; see docs/design.md.
    SLICES_AHEAD = 3,
    // A wait passes through up to two lanes, and may be behind the crowd's new and preempted goroutines.
    MOST_SLICES = 2 * 2 * SLICES_AHEAD,
    MOST_JOBS = MOST_SLICES * GORO_TIME_SLICE / JOB_LENGTH,
};

static struct load crowd;

static long jobs_started(void) {
    return crowd.rounds;
}

// Three ways to wait for a millisecond.

static void wait_for_timer(void) {
    go_sleep(GO_MS);
}

static void wait_for_descriptor(void) {
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    assert_int_equal(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = GO_MS}, NULL), 0);
    assert_int_equal(go_poll(NULL, timer, POLLIN), POLLIN);
    close(timer);
}

static go_chan(long) bell, other_bell; // They carry the number of jobs that have started.

static void wait_for_goroutine(void) {
    go_recv(bell, NULL);
}

// The second wake pushes the first goroutine out of the run-next slot, and into a lane.
static void keep_ringing(struct load *load) {
    for (; !load->stop; go_sleep(GO_MS))
        if (go_try_send(bell, jobs_started()))
            go_try_send(other_bell, 0);
    go_close(other_bell);
}

static void keep_listening(struct load *load) {
    (void)load;
    while (go_recv(other_bell, NULL))
        continue;
}

static void set_up(void) {
    go_maxprocs(1);
    bell = go_chan_make(long, 0);
    other_bell = go_chan_make(long, 0);
    start_load(&crowd, keep_listening, 1);
    start_load(&crowd, keep_ringing, 1);
}

static void assert_every_wait_ends_within(long most, long (*progress)(void)) {
    void (*const waits[])(void) = {wait_for_timer, wait_for_descriptor, wait_for_goroutine};
    long at_first = progress();
    go_yield(); // Starting the crowd was a long turn, which may be about to be preempted.
    for (size_t i = 0; i < WAITS * COUNT_OF(waits); i++) {
        long before = progress();
        waits[i % COUNT_OF(waits)]();
        assert_in_range(progress() - before, 0, most);
    }
    assert_eventually(progress() > at_first);
}

static void run_job(void) {
    if (crowd.stop)
        return;
    crowd.rounds++;
    compute_for(JOB_LENGTH);
}

static void queue_jobs(void) {
    for (int i = 0; i < 20 * MOST_JOBS; i++)
        go_wg_go(&crowd.workers, run_job);
}

TEST(a_woken_goroutine_runs_ahead_of_a_backlog_of_jobs, RUN_ONCE) {
    set_up();
    queue_jobs();
    assert_every_wait_ends_within(MOST_JOBS, jobs_started);
    stop_load(&crowd);
}

static void run_long_job(void) {
    if (crowd.stop)
        return;
    crowd.rounds++;
    compute_for(3 * GORO_TIME_SLICE / 2);
}

TEST(a_woken_goroutine_runs_ahead_of_a_backlog_of_jobs_that_outlast_a_slice, RUN_ONCE | NATIVE_ONLY) {
    set_up();
    for (int i = 0; i < 100 * MOST_SLICES; i++)
        go_wg_go(&crowd.workers, run_long_job);
    assert_every_wait_ends_within(MOST_SLICES, jobs_started);
    stop_load(&crowd);
}

static atomic_bool lane_was_moved;

static void run_job_after(go_waitgroup *gate) {
    crowd.started++;
    go_wg_wait(gate);
    if (goro_shared_has(GORO_LANE_WOKEN))
        lane_was_moved = true;
    run_job();
}

// A machine that withholds the CPU can make a turn of the caller's seem long, or leave the P without a thread
// until its lanes are moved to the shared queue. After either, the caller rightly waits its turn.
static bool had_right_to_go_first(void) {
    return !load_relaxed(&goro_machine()->current->overrun) && !lane_was_moved;
}

// The two share a lane.
TEST(a_woken_goroutine_runs_ahead_of_a_crowd_that_was_woken_before_it, RUN_ONCE) {
    enum { CROWD = 20 * MOST_JOBS };
    set_up();
    go_waitgroup gate = {0};
    go_wg_add(&gate, 1);
    for (int i = 0; i < CROWD; i++)
        go_wg_go(&crowd.workers, run_job_after, &gate);
    assert_eventually(crowd.started == CROWD + 2);
    go_sleep(2 * GORO_TIME_SLICE);
    go_wg_done(&gate);
    go_sleep(2 * GORO_TIME_SLICE);
    for (int i = 0; i < WAITS; i++) {
        long jobs_at_wake;
        go_recv(bell, &jobs_at_wake);
        if (had_right_to_go_first())
            assert_in_range(jobs_started() - jobs_at_wake, 0, MOST_JOBS);
    }
    stop_load(&crowd);
}

static void yield_between_jobs(struct load *load) {
    for (go_yield(); !load->stop; go_yield())
        run_job();
}

TEST(a_woken_goroutine_runs_ahead_of_a_crowd_that_yields_between_jobs, RUN_ONCE) {
    if (is_emulated())
        skip_test("a loaded emulator stretches the waiter's turns, until it rightly counts as busy");
    set_up();
    for (int i = 0; i < 4 * MOST_JOBS; i++)
        go_wg_go(&crowd.workers, yield_between_jobs, &crowd);
    assert_eventually(jobs_started() > 0);
    assert_every_wait_ends_within(MOST_JOBS, jobs_started);
    stop_load(&crowd);
}

// Its waits end at once, so it is as busy as one that yields.
static void doze_pinned_between_jobs(atomic_int *found_busy) {
    go_lock_thread();
    for (; !crowd.stop; go_sleep(GO_US)) {
        compute_for(JOB_LENGTH);
        *found_busy += goro_machine()->current->overrun > UINT8_MAX / 2; // More than a slice.
    }
    go_unlock_thread();
}

TEST(pinned_goroutines_that_run_more_than_they_wait_count_as_busy, RUN_ONCE) {
    go_maxprocs(1);
    atomic_int found_busy = 0;
    go_wg_go(&crowd.workers, doze_pinned_between_jobs, &found_busy);
    assert_eventually(atomic_load(&found_busy) > 0);
    stop_load(&crowd);
}

static void fork_and_join(int depth) {
    if (depth == 0 || crowd.stop) {
        run_job();
        return;
    }
    go_waitgroup children = {0};
    go_wg_go(&children, fork_and_join, depth - 1);
    go_wg_go(&children, fork_and_join, depth - 1);
    go_wg_wait(&children);
}

TEST(a_woken_goroutine_runs_ahead_of_a_tree_of_spawns, RUN_ONCE) {
    set_up();
    go_wg_go(&crowd.workers, fork_and_join, 40);
    assert_every_wait_ends_within(MOST_JOBS, jobs_started);
    stop_load(&crowd);
}

static long slices_ended(void) {
    return (long)stats().preemptions;
}

TEST(a_woken_goroutine_runs_ahead_of_many_endless_loops, RUN_ONCE | NATIVE_ONLY) {
    set_up();
    start_load(&crowd, spin, 4 * MOST_SLICES);
    assert_every_wait_ends_within(MOST_SLICES, slices_ended);
    stop_load(&crowd);
}

TEST(an_endless_loop_lends_its_p_to_a_sleeper_in_the_middle_of_a_slice, RUN_ONCE) {
    go_maxprocs(1);
    start_load(&crowd, spin, 1);
    for (int i = 0; i < 100; i++)
        go_sleep(GO_MS);
    assert_true(stats().loans > 0);
    stop_load(&crowd);
}

// Each exchange is two switches, and no machine makes one of those in 2 ns.
enum { MOST_EXCHANGES = SLICES_AHEAD * GORO_TIME_SLICE / 4, SHORT_JOBS = 500 };

static atomic_long exchanges_since_job, short_jobs_left;

static void run_short_job(void) {
    exchanges_since_job = 0;
    compute_for(JOB_LENGTH / 5);
    short_jobs_left--;
}

static void keep_answering(go_chan(char) ch) {
    while (go_recv(ch, NULL))
        go_send(ch, 0);
    go_chan_release(ch);
}

static void talk_until_jobs_are_done(void) {
    go_chan(char) ch = go_chan_make(char, 0);
    go(keep_answering, go_chan_retain(ch));
    while (short_jobs_left) {
        go_send(ch, 0);
        go_recv(ch, NULL);
        assert_true(++exchanges_since_job < MOST_EXCHANGES);
    }
    go_close(ch);
    go_chan_release(ch);
}

TEST(a_backlog_advances_beside_pairs_that_wake_each_other_for_ever, RUN_ONCE) {
    go_maxprocs(1);
    for (int pairs = 1; pairs <= 100; pairs *= 10) {
        go_sleep(GO_MS); // What a goroutine starts after a wait is a backlog, and not a tree.
        go_stats before = stats();
        go_waitgroup all = {0};
        short_jobs_left = SHORT_JOBS;
        for (int i = 0; i < pairs; i++)
            go_wg_go(&all, talk_until_jobs_are_done);
        for (int i = 0; i < SHORT_JOBS; i++)
            go_wg_go(&all, run_short_job);
        go_wg_wait(&all);
        assert_true(stats().demotions > before.demotions);
    }
}

// It comes back through the shared queue.
static void return_from_blocking_call(void) {
    go_blocking_begin();
    usleep(1000);
    go_blocking_end();
}

static void start_and_join(void) {
    run_in_goroutine(go_yield);
}

// A round whose lane runs dry passes to other lanes. If it passed to those in debt, that lane would get every
// round, and the others would starve, as would the shared queue.
TEST(every_lane_is_served_beside_pairs_and_a_goroutine_that_always_yields_at_once, RUN_ONCE) {
    go_maxprocs(1);
    start_load(&crowd, keep_talking, 2);
    start_load(&crowd, keep_yielding, 1);
    for (int i = 0; i < WAITS; i++) {
        void (*const waits[])(void) = {go_yield, return_from_blocking_call, start_and_join};
        for (size_t way = 0; way < COUNT_OF(waits); way++) {
            long before = crowd.rounds;
            waits[way]();
            assert_true(crowd.rounds - before < MOST_EXCHANGES * GORO_LANES);
        }
    }
    stop_load(&crowd);
}

static void assert_yields_share_rounds(int count) {
    go_stats before = stats();
    for (int i = 0; i < count; i++)
        go_yield();
    go_stats after = stats();
    assert_in_range(after.rounds - before.rounds, 1, (after.switches - before.switches) / 4);
}

// Choosing a lane reads the clock, which costs more than a switch.
TEST(a_round_holds_many_short_turns_but_only_one_long_turn, RUN_ONCE | NATIVE_ONLY) {
    enum { SHORT_TURNS = 200000, LONG_TURNS = 200 };
    go_maxprocs(1);
    assert_yields_share_rounds(SHORT_TURNS);
    start_load(&crowd, keep_yielding, 1);
    assert_yields_share_rounds(SHORT_TURNS);
    stop_load(&crowd);

    go_sleep(GO_MS);
    go_stats before = stats();
    go_waitgroup jobs = {0};
    for (int i = 0; i < LONG_TURNS; i++)
        go_wg_go(&jobs, compute_for, 4 * GORO_ROUND);
    go_wg_wait(&jobs);
    assert_true(stats().rounds - before.rounds >= LONG_TURNS / 2);
}
