// Faults that the other tests in this folder have found, each in its smallest form.
#include "dispatch/grant.h"
#include "events/timer.h"
#include "sched/enter.h"
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <unistd.h>

static void keep_napping(struct load *load) {
    while (!load->stop)
        go_sleep(20 * GO_US);
}

static void count_without_calls(struct load *load) {
    while (!load->stop)
        load->rounds++;
}

// Each nap ends with a loan of the computing goroutine's P, which serves no queue.
TEST(a_time_slice_ends_though_its_p_is_lent_out_again_and_again, RUN_ONCE) {
    go_maxprocs(1);
    struct load load = {0};
    start_load(&load, keep_napping, 8);
    start_load(&load, count_without_calls, 1);
    go_time limit = go_now() + 20 * GO_SECOND;
    for (int slices = 0; slices < 30; slices++) {
        for (long rounds = load.rounds; load.rounds == rounds;)
            go_yield();
        go_yield();
        assert_true(go_now() < limit);
    }
    stop_load(&load);
}

static void want_more_stacks_than_fit(void) {
    limit_address_space((rlim_t)mapped_bytes() + (4 << 20));
    for (int i = 0; i < 500; i++)
        go(go_select_array, NULL, 0);
}

// Each retry wakes a P that can get no thread, and the only thread moves over to it.
FATAL_TEST(a_lack_of_stacks_is_fatal_when_threads_are_lacking_too, "a goroutine needs a stack", NATIVE_ONLY) {
    go_max_threads(1);
    want_more_stacks_than_fit();
    go_select();
}

static void raise_flag(atomic_bool *flag) {
    *flag = true;
}

// The other P takes the first goroutine, and with it a cache of stacks. Nothing can be mapped afterwards.
TEST(the_stacks_that_an_idle_p_has_cached_go_to_a_goroutine_that_finds_none, RUN_ONCE | NATIVE_ONLY) {
    atomic_bool ran = false;
    go(raise_flag, &ran);
    while (!ran)
        continue;
    go_waitgroup done = {0};
    go_wg_go(&done, raise_flag, &ran);
    limit_address_space(0);
    go_wg_wait(&done);
    limit_address_space(RLIM_INFINITY); // exit may need memory
}

CHILD(sleeps_while_others_want_stacks) {
    want_more_stacks_than_fit();
    while (lseek(STDERR_FILENO, 0, SEEK_END) == 0)
        go_sleep(50 * GO_MS);
}

// The only thread is away for longer than the caretaker takes to retry, so the backlog seems to shrink.
CHILD(dozes_while_others_want_stacks) {
    go_maxprocs(1);
    go_max_threads(1);
    want_more_stacks_than_fit();
    for (; lseek(STDERR_FILENO, 0, SEEK_END) == 0; go_sleep(GO_MS))
        usleep(50 * 1000);
}

TEST(a_lack_of_stacks_that_a_timer_might_end_is_reported, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(sleeps_while_others_want_stacks), 0,
                   "for a stack: the system refused to map it");
}

TEST(a_lack_of_stacks_is_reported_though_retries_are_slow_to_run, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(dozes_while_others_want_stacks), 0, "for a stack");
}

static atomic_bool monitor_held;

static bool claim_always(struct goro_timer *timer) {
    return timer != NULL;
}

static void hold_monitor(struct goro_machine *m, struct goro_timer *timer, int64_t when) {
    (void)m, (void)timer, (void)when;
    for (monitor_held = true; monitor_held;)
        usleep(500);
}

// A plain thread's timers are the last thing that the monitor serves before it decides whether to sleep.
static void hold_monitor_after_a_look(void) {
    static const struct goro_timer_kind kind = {.claim = claim_always, .fire = hold_monitor};
    static struct goro_timer timer;
    struct goro_machine *m = goro_enter();
    goro_timer_start(m, &timer, &kind, 0);
    goro_leave(m);
    await_quietly(monitor_held);
}

static void stay_on_second_p(struct load *load) {
    for (load->started++; load->started < 2;)
        usleep(500);
    while (goro_machine()->processor == &goro_processors[1] && !load->stop)
        usleep(500);
}

// A sleeping monitor is the premise of a deadlock report.
TEST(the_monitor_stays_awake_while_a_withdrawn_p_still_runs, PLAIN_THREAD | RUN_ONCE) {
    run_in_goroutine(go_yield);
    await_quietly(__atomic_load_n(&goro_scheduler.monitor_dormant, __ATOMIC_RELAXED));
    hold_monitor_after_a_look();
    struct load load = {0};
    go_wg_go(&load.workers, stay_on_second_p, &load);
    go_wg_go(&load.workers, stay_on_second_p, &load);
    await_quietly(load.started == 2 && goro_processors[0].state == GORO_PROCESSOR_IDLE);

    struct goro_machine *m = goro_enter();
    goro_scheduler_lock();
    goro_processors_resize(m, 1); // go_maxprocs would wake the monitor too, which only shortens the mistake.
    goro_scheduler_unlock();
    goro_leave(m);
    monitor_held = false;
    await_quietly(goro_processors[1].state == GORO_PROCESSOR_UNUSED);
    stop_load(&load);
}
