// GORO_SEED and goro-explore.
#include "support/harness.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SEEDS = 8 };

static struct outcome run_seeded(const char *child, int seed) {
    char setting[32];
    (void)snprintf(setting, sizeof setting, "GORO_SEED=%d", seed);
    return run_child_named(child, setting, (const char *)NULL);
}

// The child must pass under each of the first `seeds`.
#define SEEDED_TEST(name, seeds, ...)                                \
    static void name##_body(void);                                   \
    CHILD(name##_child, __VA_ARGS__) {                               \
        name##_body();                                               \
    }                                                                \
    TEST(name, RUN_ONCE) {                                           \
        for (int seed = 1; seed <= (seeds); seed++)                  \
            assert_outcome(run_seeded(#name "_child", seed), 0, ""); \
    }                                                                \
    static void name##_body(void)

static go_mutex mutex;
static pthread_mutex_t thread_mutex = PTHREAD_MUTEX_INITIALIZER;
static go_waitgroup group;
static _Atomic(bool) flag;

static go_duration real_time(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * GO_SECOND + now.tv_nsec;
}

static void note(const char *what) {
    printf("%s %llu at %lld\n", what, (unsigned long long)go_id(), (long long)go_now());
}

static void mingle(int index, go_chan(int) left, go_chan(int) right, go_fd *pipe_end) {
    if (index == 1)
        go_lock_thread();
    for (int i = 0; i < 6; i++) {
        go_mutex_lock(&mutex);
        note("locked");
        go_mutex_unlock(&mutex);
        printf("case %d\n", go_select(go_on_send(left, i), go_on_recv(left, NULL), go_on_send(right, i),
                                      go_on_recv(right, NULL), go_on_timeout(index * GO_SECOND)));
        go_timer_detach(go_after_func(i * GO_MS, note, "timer"));
        pthread_mutex_lock(&thread_mutex);
        note("pinned");
        pthread_mutex_unlock(&thread_mutex);
    }
    // Each would make an ordinary run hand the P on.
    if (index == 2) {
        go_blocking_begin();
        usleep(15000);
        go_blocking_end();
    }
    for (go_duration start = real_time(CLOCK_THREAD_CPUTIME_ID);
         index == 3 && real_time(CLOCK_THREAD_CPUTIME_ID) - start < 15 * GO_MS;) {
    }
    assert_int_equal(go_write(pipe_end, &(char){(char)('0' + index)}, 1), 1);
}

CHILD(mingles) {
    int ends[2];
    go_fd *input, *output;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(go_fd_adopt(&input, ends[0]), 0);
    assert_int_equal(go_fd_adopt(&output, ends[1]), 0);
    go_chan(int) left = go_chan_make(int, 0);
    go_chan(int) right = go_chan_make(int, 2);
    for (int i = 0; i < 5; i++)
        go_wg_go(&group, mingle, i, left, right, output);
    for (int i = 0; i < 400; i++) // More than a run queue holds.
        go_wg_go(&group, note, "crowd");
    go_wg_wait(&group);

    char order[7] = "";
    go_timer_detach(go_after_func(GO_MS, go_write, output, "!", 1));
    assert_int_equal(go_read_full(input, order, 6), 6);
    go_set_deadline(input, go_now() + 2 * GO_MS);
    assert_int_equal(go_read(input, order, 1), -ETIMEDOUT);
    note(order);
    go_fd_release(input);
    go_fd_release(output);
    go_chan_release(left);
    go_chan_release(right);
}

TEST(a_seed_gives_one_run_and_another_seed_another, RUN_ONCE) {
    const char *earlier = "";
    for (int seed = 1; seed <= SEEDS; seed++) {
        struct outcome first = run_seeded("mingles", seed);
        assert_outcome(first, 0, "");
        assert_string_equal(run_seeded("mingles", seed).out, first.out);
        assert_string_not_equal(first.out, earlier);
        earlier = first.out;
    }
}

static void call_and_note(void) {
    for (int i = 0; i < 10; i++) {
        go_try_recv((go_chan(int))NULL, NULL);
        note("called");
    }
}

// How long a dump waits for the other threads to answer depends on real time.
CHILD(dumps) {
    for (int i = 0; i < 6; i++)
        go_wg_go(&group, call_and_note);
    for (int i = 0; i < 4; i++) {
        go_yield();
        go_dump(-1);
    }
    go_wg_wait(&group);
}

TEST(a_dump_leaves_a_run_repeatable, RUN_ONCE) {
    struct outcome first = run_seeded("dumps", 3);
    assert_outcome(first, 0, "");
    for (int i = 0; i < 2; i++)
        assert_string_equal(run_seeded("dumps", 3).out, first.out);
}

static void count_turns(long *turns) {
    while (!flag) {
        ++*turns;
        go_yield();
    }
}

static void do_nothing(void) {}

static void make_call(int kind) {
    go_chan(int) channel = go_chan_make(int, 1);
    go_ctx *ctx = go_ctx_with_cancel(NULL);
    if (kind == 0)
        go(do_nothing);
    if (kind == 1 && go_mutex_trylock(&mutex))
        go_mutex_unlock(&mutex);
    if (kind == 2 && go_try_send(channel, 1))
        go_select(go_on_recv(channel, NULL), go_on_default());
    go_close(channel);
    go_chan_release(channel);
    go_ctx_release(ctx);
}

SEEDED_TEST(calls_that_cannot_block_let_others_run_and_keep_the_thread, SEEDS) {
    static thread_local volatile int of_thread;
    long turns = 0, thread = syscall(SYS_gettid);
    go_wg_go(&group, count_turns, &turns);
    for (int i = 0; i < 300; i++) {
        of_thread = errno = i;
        make_call(i % 3);
        assert_int_equal(syscall(SYS_gettid), thread);
        assert_true(of_thread == i && errno == i);
    }
    assert_true(turns > 10);
    flag = true;
    go_wg_wait(&group);
}

static void sleep_an_hour(int lock) {
    for (int minute = 0; minute < 60; minute++) {
        if (lock == 1)
            go_mutex_lock(&mutex);
        if (lock == 2)
            pthread_mutex_lock(&thread_mutex);
        go_sleep(GO_MINUTE);
        if (lock == 1)
            go_mutex_unlock(&mutex);
        if (lock == 2)
            pthread_mutex_unlock(&thread_mutex);
    }
}

static void sleep_for_hours(void) {
    go_time start = go_now();
    go_wg_go(&group, sleep_an_hour, 1);
    go_wg_go(&group, sleep_an_hour, 1);
    go_wg_wait(&group);
    go_wg_go(&group, sleep_an_hour, 2);
    go_wg_wait(&group);
    go_sleep(GO_HOUR);
    // The clock follows real time while a plain thread waits for a CPU.
    assert_in_range(go_now() - start, 4 * GO_HOUR, 4 * GO_HOUR + GO_MINUTE / 2);
}

SEEDED_TEST(hours_of_sleep_take_no_time, 2) {
    sleep_for_hours();
}

SEEDED_TEST(nor_do_they_without_go_main, 1, PLAIN_THREAD) {
    go_sleep(GO_HOUR);
    sleep_for_hours();
    go(sleep_an_hour, 0);
    assert_int_equal(go_shutdown(GO_MINUTE), 0);
}

static void *write_soon(void *descriptor) {
    usleep(30000);
    assert_int_equal(write(*(int *)descriptor, "x", 1), 1);
    return NULL;
}

SEEDED_TEST(the_clock_does_not_jump_past_a_wait_for_a_descriptor, 1) {
    int ends[2];
    go_fd *input;
    pthread_t writer;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(go_fd_adopt(&input, ends[0]), 0);
    go_set_deadline(input, go_now() + GO_MINUTE);
    pthread_create(&writer, NULL, write_soon, &ends[1]);
    assert_int_equal(go_read(input, &(char){0}, 1), 1);
    pthread_join(writer, NULL);
    go_fd_release(input);
}

static void *send_soon(void *channel) {
    for (int i = 0; i < 100; i++)
        go_send((go_chan(int))channel, i);
    return NULL;
}

SEEDED_TEST(nor_past_a_plain_thread_at_work, 1) {
    go_chan(int) numbers = go_chan_make(int, 0);
    pthread_t sender;
    go_duration start = real_time(CLOCK_MONOTONIC);
    pthread_create(&sender, NULL, send_soon, numbers);
    for (int i = 0; i < 100; i++)
        while (go_select(go_on_recv(numbers, NULL), go_on_timeout(GO_MINUTE)) == 1)
            assert_true(real_time(CLOCK_MONOTONIC) - start >= 100 * GO_MS); // It was kept off the CPU.
    pthread_join(sender, NULL);
    go_chan_release(numbers);
}

static void raise_flag_after(go_duration duration) {
    go_sleep(duration);
    flag = true;
}

static void poll_flag(void) {
    while (!flag)
        go_try_recv((go_chan(int))NULL, NULL);
}

SEEDED_TEST(loops_that_poll_see_time_pass, 4) {
    for (go_time end = go_now() + GO_MS; go_now() < end;) {
    }
    go(raise_flag_after, 2 * GO_MS);
    for (int i = 0; i < 20; i++)
        go_wg_go(&group, poll_flag);
    go_wg_wait(&group);
}

SEEDED_TEST(a_busy_loop_does_not_hang_the_run, 1) {
    for (int i = 0; i < 3; i++) {
        flag = false;
        go(raise_flag_after, GO_MS);
        while (!flag) {
        }
    }
}

static void echo_by_blocking(int from, int to) {
    for (char byte; read(from, &byte, 1) == 1;)
        assert_int_equal(write(to, &byte, 1), 1);
}

SEEDED_TEST(blocking_calls_do_not_hang_the_run, 2) {
    int there[2], back[2];
    assert_int_equal(pipe(there) | pipe(back), 0);
    go(echo_by_blocking, there[0], back[1]);
    for (int i = 0; i < 200; i++) {
        assert_int_equal(write(there[1], "x", 1), 1);
        assert_int_equal(read(back[0], &(char){0}, 1), 1);
        go_sleep(GO_US);
    }
}

static void sleep_briefly_many_times(void) {
    usleep(300000);
    for (int i = 0; i < 2000; i++)
        go_sleep(GO_US);
}

// The monitor and the P race to fire the timers of a plain thread.
SEEDED_TEST(a_jump_never_overshoots_a_timer_that_has_just_fired, 1, PLAIN_THREAD) {
    go_time start = go_now();
    go_wg_go(&group, sleep_briefly_many_times);
    for (int i = 0; i < 500; i++)
        go_sleep(GO_MS);
    go_wg_wait(&group);
    assert_in_range(go_now() - start, 500 * GO_MS, GO_HOUR);
}

SEEDED_TEST(one_thread_is_enough, SEEDS) {
    go_max_threads(1);
    for (int i = 0; i < 20; i++)
        go_wg_go(&group, make_call, i % 3);
    go_wg_wait(&group);
}

CHILD(panics) {
    go_panic("planned");
}

CHILD(deadlocks) {
    go_select();
}

CHILD(aborts) {
    abort();
}

CHILD(crashes) {
    (void)raise(SIGILL);
}

CHILD(exits) {
    exit(3);
}

CHILD(succeeds) {}

CHILD(blocks_and_exits) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go_timer_detach(go_after_func(GO_MS, close, ends[1]));
    assert_int_equal(read(ends[0], &(char){0}, 1), 0);
    exit(3);
}

TEST(a_failure_prints_its_seed, RUN_ONCE) {
    assert_outcome(run_seeded("panics", 77), FATAL_STATUS, "GORO_SEED=77");
    assert_outcome(run_seeded("deadlocks", 77), FATAL_STATUS, "GORO_SEED=77");
    assert_outcome(run_seeded("exits", 77), 3, "GORO_SEED=77");
    assert_outcome(run_seeded("blocks_and_exits", 77), 3, "it may not repeat");
    assert_contains(run_seeded("aborts", 77).err, "GORO_SEED=77");
    assert_contains(run_seeded("crashes", 77).err, "GORO_SEED=77");
    assert_string_equal(run_seeded("succeeds", 77).err, "");
}

#define explore(...) run_program((const char *[]){EXPLORE, __VA_ARGS__, NULL}, NULL)

static struct outcome replay(struct outcome exploration) {
    assert_outcome(exploration, 1, "");
    assert_contains(exploration.out, "To replay it:\n");
    const char *command = strchr(strstr(exploration.out, "To replay it:\n"), '\n');
    return run_program((const char *[]){"sh", "-c", command, NULL}, NULL);
}

TEST(explore_finds_each_planted_bug_within_200_seeds, RUN_ONCE) {
    static const char *const bugs[][2] = {{"deadlock", "all goroutines are asleep"},
                                          {"lost-update", "not 30"},
                                          {"send-on-closed", "send on closed channel"}};
    for (int i = 0; i < 3; i++) {
        struct outcome exploration = explore("-n", "200", RARE_BUGS, bugs[i][0]);
        assert_contains(exploration.out, bugs[i][1]);
        assert_outcome(replay(exploration), FATAL_STATUS, bugs[i][1]);
    }
}

TEST(explore_reports_the_lowest_seed_and_quotes_the_command, RUN_ONCE) {
    const char *script = "case $GORO_SEED in 12) sleep 0.2;; 13) ;; 14) sleep 100;; *) exit 0;; esac\n"
                         "printf '<%s>' \"$@\" >&2; exit 5";
    struct outcome exploration =
        explore("--start=10", "-j4", "sh", "-c", script, "sh", "it's $HOME; *", "", "-n");
    assert_contains(exploration.out, "Seed 12 fails: it exited with status 5");
    assert_outcome(replay(exploration), 5, "<it's $HOME; *><><-n>");
}

TEST(explore_passes_a_right_program_and_shows_progress, RUN_ONCE) {
    const char *script = "until [ $GORO_SEED != 2 ] || [ -s /proc/$PPID/fd/2 ]; do sleep 0.2; done";
    struct outcome exploration = explore("-n3", "-j3", "sh", "-c", script);
    assert_outcome(exploration, 0, "of 3 seeds have passed");
    assert_string_equal(exploration.out, "No seed from 1 to 3 fails.\n");
}

TEST(explore_stops_a_run_that_hangs, RUN_ONCE) {
    struct outcome exploration = explore("-j1", "-t1", "sleep", "100");
    assert_outcome(exploration, 1, "");
    assert_contains(exploration.out, "Seed 1 fails: it was still running after 1 s");
}

TEST(explore_keeps_only_the_end_of_a_flood, RUN_ONCE) {
    struct outcome exploration = explore("-j1", "sh", "-c", "seq 100000; exit 1");
    assert_outcome(exploration, 1, "");
    assert_contains(exploration.out, "\n100000\n\nSeed 1 fails");
    assert_true(strlen(exploration.out) < 100000);
}

TEST(explore_names_what_is_wrong_with_its_command_line, RUN_ONCE) {
    assert_outcome(explore("/no/such/program"), 2, "cannot run /no/such/program: No such file");
    assert_outcome(explore("-n", "-1", "true"), 2, "--seeds needs a whole number");
    assert_outcome(explore("--jobs=0", "true"), 2, "--jobs needs a whole number from 1");
    assert_outcome(explore("-n5"), 2, "name a program");
}
