// A process-wide barrier interrupts every core, so ordinary work must need few.
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

enum { REQUESTS = 2000 };

static void serve(int requests, int replies) {
    char byte;
    while (go_poll(NULL, requests, POLLIN) > 0 && read(requests, &byte, 1) == 1) {
        run_in_goroutine(go_yield);
        assert_int_equal(write(replies, &byte, 1), 1);
    }
}

// The pauses let the server's P go to sleep after each request.
TEST(requests_cost_no_barriers_while_another_p_computes, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    int requests[2], replies[2];
    assert_int_equal(pipe(requests) | pipe(replies), 0);
    struct load load = {0};
    start_load(&load, spin, 1);
    go_wg_go(&load.workers, serve, requests[0], replies[1]);

    go_stats before = stats();
    for (int i = 0; i < REQUESTS; i++, usleep(200)) {
        char byte = 0;
        assert_int_equal(write(requests[1], &byte, 1), 1);
        assert_int_equal(read(replies[0], &byte, 1), 1);
    }
    go_stats after = stats();
    // Taking a P needs a barrier. That happens when the machine leaves the server's thread without a CPU.
    uint64_t taken = after.loans + after.handoffs + after.preemptions - before.loans - before.handoffs -
                     before.preemptions;
    assert_in_range(after.barriers - before.barriers, 0, taken + REQUESTS / 10);
    close(requests[1]);
    stop_load(&load);
}

static void use_channel(go_chan(int) ch, int times) {
    for (int i = 0; i < times; i++) {
        go_send(ch, i);
        go_recv(ch, NULL);
    }
}

enum { VISITS = 400 };

static atomic_int visits_allowed, visits_made;

// It computes between the visits, so it cannot answer a revocation, and each takes a barrier.
static void use_channel_between_visits(go_chan(int) ch) {
    use_channel(ch, 100 * GORO_MIN_PENALTY);
    for (int visit = 1; visit <= VISITS; visit++) {
        use_channel(ch, GORO_MIN_PENALTY);
        for (visits_allowed = visit; visits_made < visit;)
            sched_yield();
    }
}

TEST(a_p_whose_locks_keep_being_revoked_stops_keeping_them_to_itself, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    go_chan(int) ch = go_chan_make(int, 2);
    go_waitgroup owner = {0};
    go_wg_go(&owner, use_channel_between_visits, ch);
    if (!goro_scheduler.has_barrier)
        skip_test("without membarrier no lock is private");
    for (; visits_made < VISITS; visits_made++) {
        while (visits_allowed == visits_made)
            sched_yield();
        use_channel(ch, 1);
    }
    go_wg_wait(&owner);
    assert_in_range(stats().revocations, 1, VISITS / 4);
    go_chan_release(ch);
}

static void count_under_lock(struct load *load) {
    static go_mutex mutex;
    static long count;
    for (int i = 1; !load->stop; i++) {
        go_mutex_lock(&mutex);
        assert_int_equal(count++, load->rounds++);
        go_mutex_unlock(&mutex);
        if (i % (4 * GORO_MIN_PENALTY) == 0) // It cannot answer a revocation, and loses its P.
            usleep(2000);
    }
}

// The count of barriers includes the sleeps that stand in for them.
TEST(a_barrier_that_is_refused_after_the_start_is_soon_needed_no_more, NATIVE_ONLY) {
    struct load load = {0};
    start_load(&load, count_under_lock, go_maxprocs(0) + 2);
    assert_eventually(stats().handoffs > 3);
    refuse_system_call(SYS_membarrier, EPERM);
    go_stats before = stats();
    assert_eventually(stats().handoffs > before.handoffs + 60);
    // One for each P's token, and one for the workers. Each of those may first try the kernel's, and workers
    // that were starting meanwhile need one more.
    assert_in_range(stats().barriers - before.barriers, 0, 2 * go_maxprocs(0) + 6);
    stop_load(&load);
}
