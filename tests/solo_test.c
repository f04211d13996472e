// Running on one P while that is faster: the decisions, on a made-up clock, and then the real thing.
#include "sched/trial.h"
#include "support/harness.h"

#define WINDOW GORO_TRIAL_WINDOW

struct program {
    struct goro_trial trial;
    int64_t now;
    uint64_t switches;
    int64_t time_alone, longest_alone, alone_in_a_row;
};

// The rates are switches per microsecond.
static void simulate(struct program *program, int64_t windows, int rate_together, int rate_alone) {
    const int64_t tick = WINDOW / 10;
    program->time_alone = program->longest_alone = 0;
    for (int64_t end = program->now + windows * WINDOW; program->now < end;) {
        if (program->now >= program->trial.next_step)
            goro_trial_step(&program->trial, program->now, program->switches);
        assert_true(program->trial.rest_until - program->now < 2 * WINDOW);
        bool alone = program->now < program->trial.rest_until;
        program->switches += (uint64_t)((alone ? rate_alone : rate_together) * tick / GO_US);
        program->now += tick;
        program->time_alone += alone ? tick : 0;
        program->alone_in_a_row = alone ? program->alone_in_a_row + tick : 0;
        program->longest_alone = goro_max(program->longest_alone, program->alone_in_a_row);
    }
}

TEST(a_program_that_is_faster_alone_mostly_runs_so_and_is_still_tried_together, PLAIN_THREAD | RUN_ONCE) {
    struct program program = {0};
    simulate(&program, 10000, 10, 20);
    assert_in_range(program.time_alone, 9800 * WINDOW, 9999 * WINDOW);
    assert_int_equal(program.longest_alone, GORO_LONGEST_SOLO * WINDOW);
}

TEST(a_program_that_gains_little_or_nothing_alone_is_seldom_tried_so, PLAIN_THREAD | RUN_ONCE) {
    for (int rate_alone = 1; rate_alone <= 21; rate_alone += 10) {
        struct program program = {0};
        simulate(&program, 10000, 20, rate_alone);
        assert_in_range(program.time_alone, 10000 / GORO_LONGEST_PAUSE * WINDOW, 20 * WINDOW);
        assert_int_equal(program.longest_alone, WINDOW);
    }
}

TEST(the_choice_follows_a_program_that_changes, PLAIN_THREAD | RUN_ONCE) {
    struct program program = {0};
    simulate(&program, 1000, 10, 20);
    simulate(&program, 5000, 10, 5);
    assert_in_range(program.time_alone, WINDOW, 15 * WINDOW);
    simulate(&program, 5000, 10, 20);
    assert_true(program.time_alone > 3800 * WINDOW);
    simulate(&program, 5000, 60, 30); // faster than before even alone, so only a new trial can tell
    assert_true(program.time_alone < (GORO_LONGEST_SOLO + 15) * WINDOW);
}

TEST(a_solo_lapses_when_its_leader_stops_stepping, PLAIN_THREAD | RUN_ONCE) {
    struct program program = {0};
    simulate(&program, 3, 10, 20);
    assert_true(program.now < program.trial.rest_until);
    program.now += 2 * WINDOW;
    assert_false(program.now < program.trial.rest_until);
    assert_false(goro_trial_is_under_way(&program.trial, program.now));
    simulate(&program, 1, 10, 20);
    assert_int_equal(program.time_alone, 0);
}

TEST(solos_that_keep_being_abandoned_become_rare, PLAIN_THREAD | RUN_ONCE) {
    struct program program = {0};
    int solos = 0;
    for (int round = 0; round < 1000; round++) {
        simulate(&program, 2, 10, 20);
        solos += program.time_alone > 0;
        program.now += 3 * WINDOW; // computing, with no chores
    }
    assert_in_range(solos, 1, 20);
}

enum { SHARDS = 3000 };

static void answer(long value, go_chan(long) answers) {
    if (value % 1000 == 0)
        go_sleep(value / 100 * GO_US);
    go_send(answers, value);
}

// This shape sends Ps to rest, with timers pending on them and while they are being taken away.
TEST(thousands_of_tiny_goroutines_all_answer_as_ps_rest_and_change) {
    int ps = go_maxprocs(0);
    go_chan(long) answers = go_chan_make(long, 0);
    for (int round = 0; round < 200; round++) {
        if (round % 10 == 0)
            go_maxprocs(ps + round / 10 % 2);
        for (long value = 1; value <= SHARDS; value++)
            go(answer, value, answers);
        long sum = 0;
        for (long i = 0, value; i < SHARDS; i++, sum += value)
            assert_true(go_recv(answers, &value));
        assert_int_equal(sum, SHARDS * (SHARDS + 1L) / 2);
    }
    go_chan_release(answers);
}
