// However goroutines are spawned, few exist at once, and each starts in the end.
#include "support/scheduling.h"
#include "support/system.h"

#include <math.h>

enum { ENDLESS = 60 };

static atomic_bool stop;
static atomic_long most_alive, leaves;
static void (*at_each_leaf)(void);

// go_count would also count what other Ps start and end while it adds them up.
static atomic_long in_trees;

static void note_alive(long alive) {
    for (long seen = most_alive; seen < alive && !atomic_compare_exchange_weak(&most_alive, &seen, alive);)
        continue;
}

static void fork_and_join(int depth) {
    if (depth == 0 || stop) {
        leaves++;
        if (at_each_leaf)
            at_each_leaf();
        return;
    }
    note_alive(atomic_fetch_add(&in_trees, 2) + 2);
    go_waitgroup children = {0};
    go_wg_go(&children, fork_and_join, depth - 1);
    go_wg_go(&children, fork_and_join, depth - 1);
    go_wg_wait(&children);
    in_trees -= 2;
}

// How many intervals, each twice the last and the first a slice, can have begun since `start`.
static long doublings_since(go_time start) {
    return 1 + (long)log2(1 + (double)(go_now() - start) / GORO_TIME_SLICE);
}

// An open branch has two goroutines at each level. A P has one in hand, and opens one more at each doubling.
// The factor of two is for those that steals and preemptions leave half done.
TEST(a_tree_keeps_goroutines_in_proportion_to_its_depth_and_the_ps) {
#ifdef __SANITIZE_ADDRESS__ // There a goroutine costs a hundred times as much.
    enum { DEPTH = 17 };
#else
    enum { DEPTH = 19 };
#endif
    go_time start = go_now();
    fork_and_join(DEPTH);
    assert_int_equal(leaves, 1 << DEPTH);
    long branches = go_maxprocs(0) * (1 + doublings_since(start));
    assert_in_range(most_alive, DEPTH, 2 * branches * 2 * DEPTH);
}

static go_stats at_stop;

static void stop_after_seven_widenings(void) {
    if (!stop && leaves % 1024 == 0 && stats().widenings >= 7) {
        stop = true;
        at_stop = stats();
    }
}

// Nothing but a widening may open a branch, however many goroutines have come and gone.
TEST(an_endless_tree_widens_only_at_doubling_intervals, RUN_ONCE) {
    go_maxprocs(1);
    go_time start = go_now();
    at_each_leaf = stop_after_seven_widenings;
    fork_and_join(ENDLESS);
    if (at_stop.preemptions + at_stop.handoffs)
        skip_test("the P lost its thread, after which the intervals may start again");
    assert_in_range(at_stop.widenings, 7, doublings_since(start) + 1);
    assert_in_range(most_alive, ENDLESS, (2 + at_stop.widenings) * 2 * ENDLESS);
}

static void keep_sleeping(void) {
    while (!stop)
        go_sleep(GO_MS / 10);
}

static void compute_until_enough_leaves(void) {
    compute_for(GORO_LONG_TURN);
    if (leaves == 2000) {
        stop = true;
        at_stop = stats();
    }
}

static atomic_long roots_started;

static void start_root(void) {
    roots_started += !stop;
    fork_and_join(ENDLESS);
}

// The sleeper's rounds run dry and pass on, while the tree's lane is in debt.
TEST(a_sleeper_beside_a_tree_does_not_make_other_trees_start, RUN_ONCE) {
    go_maxprocs(1);
    at_each_leaf = compute_until_enough_leaves;
    go_waitgroup all = {0};
    go_wg_go(&all, keep_sleeping);
    for (int i = 0; i < 1000; i++)
        go_wg_go(&all, start_root);
    go_wg_wait(&all);
    // A P that loses its thread may start one more.
    assert_in_range(roots_started, 1,
                    1 + at_stop.widenings + at_stop.preemptions + at_stop.handoffs + at_stop.loans);
}

static void stop_tree(void) {
    stop = true;
}

static void start_tree_over_its_stopper(void) {
    go_waitgroup both = {0};
    go_wg_go(&both, fork_and_join, ENDLESS);
    go_wg_go(&both, stop_tree);
    go_wg_wait(&both);
}

// Trees run depth first, and would never come back to it.
TEST(a_goroutine_that_lies_under_an_endless_tree_starts, RUN_ONCE) {
    go_maxprocs(1);
    run_in_goroutine(start_tree_over_its_stopper); // To poll with a timer would borrow the P.
    go_stats after = stats();
    // A P that loses its thread may start it too.
    assert_true(after.widenings + after.preemptions + after.handoffs > 0);
}

TEST(a_new_job_starts_beside_an_endless_tree, RUN_ONCE) {
    go_maxprocs(1);
    go(fork_and_join, ENDLESS);
    assert_eventually(leaves > 0);
    go(stop_tree);
    assert_eventually(go_count() == 1);
}

#define LEAF_LENGTH (4 * GORO_ROUND)

// One slice until it may widen the trees, and three that the nested lane may be owed.
enum { MOST_LEAVES = 4 * GORO_TIME_SLICE / LEAF_LENGTH };

static void keep_forking_and_joining(void) {
    while (!stop) {
        go_waitgroup child = {0};
        go_wg_go(&child, compute_for, LEAF_LENGTH);
        go_wg_wait(&child);
        leaves++;
    }
}

static void assert_few_leaves_since(long before) {
    assert_in_range(leaves - before, 0, MOST_LEAVES);
}

// Between two trees the nested lane is empty, but the parent is in the run-next slot and opens another.
TEST(a_new_job_starts_beside_an_endless_series_of_small_trees, RUN_ONCE) {
    go_maxprocs(1);
    go_waitgroup series = {0}, job = {0};
    go_wg_go(&series, keep_forking_and_joining);
    for (int i = 0; i < 10; i++) {
        go_sleep(GO_MS);
        go_wg_go(&job, assert_few_leaves_since, (long)leaves);
        go_wg_wait(&job);
    }
    stop = true;
    go_wg_wait(&series);
}

// See sched/backlog.c. A spawner that loses its P goes on in the shared queue, which has a backlog of its
// own.
enum { MOST_BACKLOG = 2 * GORO_BACKLOG * (GORO_SPAWNS_PER_CHECK + 1), CHILDREN = 3 * MOST_BACKLOG };

static void run_child_slowly(void) {
    for (int i = 0; i < 4000 && !stop; i++)
        __asm__ volatile("");
}

static void assert_backlog_is_bounded(void) {
    go_waitgroup children = {0};
    for (int i = 0; i < CHILDREN; i++) {
        go_wg_go(&children, run_child_slowly);
        if (i % 64 == 0)
            note_alive(go_count());
    }
    stop = true;
    go_wg_wait(&children);
    assert_in_range(most_alive, 1, MOST_BACKLOG);
    assert_true(stats().spawner_pauses > 0);
}

TEST(a_goroutine_that_outruns_its_children_is_slowed, RUN_ONCE | NATIVE_ONLY) {
    go_maxprocs(1);
    assert_backlog_is_bounded();
}

TEST(a_goroutine_that_outruns_its_children_and_a_thief_is_slowed, RUN_ONCE | NATIVE_ONLY) {
    assert_backlog_is_bounded();
}

TEST(a_plain_thread_that_outruns_its_children_is_slowed, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    go_maxprocs(1);
    assert_backlog_is_bounded();
}

// A spawner that waited for its children to end, or for the backlog to be short, would wait for ever.
TEST(a_spawner_that_is_slowed_finishes_though_its_children_wait_for_it, RUN_ONCE) {
    go_maxprocs(1);
    go_waitgroup gate = {0}, children = {0};
    go_wg_add(&gate, 1);
    for (int i = 0; i < 2 * GORO_BACKLOG; i++)
        go_wg_go(&children, go_wg_wait, &gate);
    assert_int_equal(go_count(), 2 * GORO_BACKLOG + 1);
    go_wg_done(&gate);
    go_wg_wait(&children);
}
