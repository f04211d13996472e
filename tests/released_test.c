// A call on a released object panics, and leaves alone the new object that has its memory.
#include "core/scheduler.h"
#include "memory/handle.h"
#include "support/system.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

// AddressSanitizer ends the process with a report instead, which tests/observe checks.
#ifdef __SANITIZE_ADDRESS__
#define RECOVERS NATIVE_ONLY
#else
#define RECOVERS 0
#endif

// The objects that the statements below use.
static go_chan(long) words;
static go_chan(long double) pairs;
static go_chan(go_time) ticks;
static go_chan(char) done;
static go_ctx *ctx;
static go_timer *timer;
static go_group *group;
static go_fd *fd, *made_fd;
static go_reader *reader;
static go_case kept_case;
static char bytes[GO_ADDR_MAX], *line;

static go_mutex mutex;
static go_rwmutex rwmutex;

static int succeed(void) {
    return 0;
}

struct use {
    const char *call;
    void (*make)(void);
};

// clang-format off
#define CHANNEL_USES(USE)                                                                     \
    USE(send_word, go_send, (words, 1))                                                       \
    USE(send_pair, go_send, (pairs, 1))                                                       \
    USE(receive_word, go_recv, (words, NULL))                                                 \
    USE(receive_pair, go_recv, (pairs, NULL))                                                 \
    USE(try_to_send, go_try_send, (words, 1))                                                 \
    USE(try_to_receive, go_try_recv, (words, NULL))                                           \
    USE(send_with_context, go_send_ctx, (words, NULL, 1))                                     \
    USE(receive_with_context, go_recv_ctx, (words, NULL, NULL))                               \
    USE(select_send, go_select, (go_on_send(words, 1)))                                       \
    USE(select_receive, go_select, (go_on_timeout(0), go_on_recv(pairs, NULL)))               \
    USE(close_channel, go_close, (words))                                                     \
    USE(take_length, go_len, (words))                                                         \
    USE(take_capacity, go_cap, (words))                                                       \
    USE(retain_channel, go_chan_retain, (words))                                              \
    USE(release_channel, go_chan_release, (words))

#define CONTEXT_USES(USE)                                                                     \
    USE(cancel, go_ctx_cancel, (ctx))                                                         \
    USE(retain_context, go_ctx_retain, (ctx))                                                 \
    USE(release_context, go_ctx_release, (ctx))                                               \
    USE(take_error, go_ctx_err, (ctx))                                                        \
    USE(take_done, go_ctx_done, (ctx))                                                        \
    USE(take_value, go_ctx_value, (ctx, &ctx))                                                \
    USE(take_deadline, go_ctx_deadline, (ctx, NULL))                                          \
    USE(derive, go_ctx_with_cancel, (ctx))                                                    \
    USE(derive_timeout, go_ctx_with_timeout, (ctx, GO_HOUR))                                  \
    USE(derive_deadline, go_ctx_with_deadline, (ctx, 1))                                      \
    USE(derive_value, go_ctx_with_value, (ctx, &ctx, NULL))                                   \
    USE(derive_detached, go_ctx_without_cancel, (ctx))                                        \
    USE(derive_group, go_group_new, (ctx, 0))                                                 \
    USE(bound_send, go_send_ctx, (words, ctx, 1))                                             \
    USE(bound_receive, go_recv_ctx, (words, ctx, NULL))                                       \
    USE(bound_sleep, go_sleep_ctx, (ctx, 1))                                                  \
    USE(bound_wait, go_wg_wait_ctx, (&(go_waitgroup){0}, ctx))                                \
    USE(bound_lock, go_mutex_lock_ctx, (&mutex, ctx))                                         \
    USE(bound_write_lock, go_rwmutex_lock_ctx, (&rwmutex, ctx))                               \
    USE(bound_read_lock, go_rwmutex_rlock_ctx, (&rwmutex, ctx))                               \
    USE(bound_condition, go_cond_wait_ctx, (&(go_cond){0}, ctx, &mutex))                      \
    USE(bound_once, go_once_do_ctx, (&(go_once){0}, ctx, succeed))                            \
    USE(bound_acquire, go_sema_acquire_ctx, (&(go_sema){0}, ctx, 1))                          \
    USE(bound_accept, go_accept_ctx, (&made_fd, NULL, ctx))                                   \
    USE(bound_dial, go_dial, (&made_fd, ctx, "tcp", "127.0.0.1:1"))                           \
    USE(bound_resolve, go_resolve, (&(go_addr){0}, ctx, "tcp", "127.0.0.1:1"))                \
    USE(bound_read, go_read_ctx, (NULL, ctx, bytes, 1))                                       \
    USE(bound_write, go_write_ctx, (NULL, ctx, bytes, 1))                                     \
    USE(bound_poll, go_poll, (ctx, 0, POLLIN))

#define DESCRIPTOR_USES(USE)                                                                  \
    USE(accept_one, go_accept, (&made_fd, fd))                                                \
    USE(accept_with_context, go_accept_ctx, (&made_fd, fd, NULL))                             \
    USE(take_number, go_fd_raw, (fd))                                                         \
    USE(take_local_address, go_local_addr, (fd, bytes, sizeof bytes))                         \
    USE(take_remote_address, go_remote_addr, (fd, bytes, sizeof bytes))                       \
    USE(close_descriptor, go_fd_close, (fd))                                                  \
    USE(retain_descriptor, go_fd_retain, (fd))                                                \
    USE(release_descriptor, go_fd_release, (fd))                                              \
    USE(read_some, go_read, (fd, bytes, 1))                                                   \
    USE(read_with_context, go_read_ctx, (fd, NULL, bytes, 0))                                 \
    USE(read_full, go_read_full, (fd, bytes, 1))                                              \
    USE(read_full_with_context, go_read_full_ctx, (fd, NULL, bytes, 1))                       \
    USE(read_from, go_read_from, (fd, bytes, 1, NULL))                                        \
    USE(write_some, go_write, (fd, bytes, 1))                                                 \
    USE(write_with_context, go_write_ctx, (fd, NULL, bytes, 1))                               \
    USE(write_to, go_write_to, (fd, bytes, 1, NULL))                                          \
    USE(close_writing, go_close_write, (fd))                                                  \
    USE(close_reading, go_close_read, (fd))                                                   \
    USE(copy_to, go_copy, (fd, NULL, NULL))                                                   \
    USE(copy_from, go_copy, (NULL, fd, NULL))                                                 \
    USE(set_deadline, go_set_deadline, (fd, 1))                                               \
    USE(set_read_deadline, go_set_read_deadline, (fd, 1))                                     \
    USE(set_write_deadline, go_set_write_deadline, (fd, 1))                                   \
    USE(make_reader, go_reader_new, (fd, 0))                                                  \
    USE(on_readable, go_on_readable, (fd))                                                    \
    USE(on_writable, go_on_writable, (fd))                                                    \
    USE(select_kept_case, go_select, (kept_case))

#define READER_USES(USE)                                                                      \
    USE(free_reader, go_reader_free, (reader))                                                \
    USE(take_line, go_reader_line, (reader, &line, NULL))                                     \
    USE(take_line_with_context, go_reader_line_ctx, (reader, NULL, &line, NULL))              \
    USE(take_some, go_reader_read, (reader, bytes, 1))                                        \
    USE(take_some_with_context, go_reader_read_ctx, (reader, NULL, bytes, 1))                 \
    USE(take_all, go_reader_read_full, (reader, bytes, 1))                                    \
    USE(take_all_with_context, go_reader_read_full_ctx, (reader, NULL, bytes, 1))             \
    USE(count_buffered, go_reader_buffered, (reader))

#define TIMER_USES(USE)                                                                       \
    USE(take_channel, go_timer_chan, (timer))                                                 \
    USE(stop, go_timer_stop, (timer))                                                         \
    USE(reset, go_timer_reset, (timer, 1))                                                    \
    USE(free_timer, go_timer_free, (timer))                                                   \
    USE(detach, go_timer_detach, (timer))

#define GROUP_USES(USE)                                                                       \
    USE(take_context, go_group_ctx, (group))                                                  \
    USE(start, go_group_go, (group, succeed))                                                 \
    USE(try_to_start, go_group_try_go, (group, succeed))                                      \
    USE(start_with_context, go_group_go_ctx, (group, NULL, succeed))                          \
    USE(await_with_context, go_group_wait_ctx, (group, NULL))                                 \
    USE(await_group, go_group_wait, (group))

#define BORROWED_USES(USE)                                                                        \
    USE(release_done, go_chan_release, (done))                                                \
    USE(close_done, go_close, (done))                                                         \
    USE(send_on_done, go_send, (done, 1))                                                     \
    USE(release_ticks, go_chan_release, (ticks))                                              \
    USE(close_ticks, go_close, (ticks))                                                       \
    USE(send_on_ticks, go_send, (ticks, 1))                                                   \
    USE(try_to_send_on_ticks, go_try_send, (ticks, 1))                                        \
    USE(select_send_on_ticks, go_select, (go_on_send(ticks, 1)))

#define DEFINE(name, call, arguments) static void name(void) { (void)call arguments; }
#define LIST(name, call, arguments) {#call, name},
// clang-format on

CHANNEL_USES(DEFINE)
CONTEXT_USES(DEFINE)
DESCRIPTOR_USES(DEFINE)
READER_USES(DEFINE)
TIMER_USES(DEFINE)
GROUP_USES(DEFINE)
BORROWED_USES(DEFINE)

static void assert_each_panics(const struct use *uses, const char *cause) {
    for (; uses->call; uses++) {
        go_panic_info panic;
        char beginning[64];
        (void)snprintf(beginning, sizeof beginning, "%s: ", uses->call);
        assert_true(go_recover(&panic, uses->make));
        assert_contains(panic.message, beginning);
        assert_contains(panic.message, cause);
    }
}

#define assert_all_panic(USES, cause) assert_each_panics((const struct use[]){USES(LIST){0}}, cause)

static void check_channels(void) {
    const long capacities[] = {0, 2, 100000};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        words = go_chan_make(long, capacities[i]);
        pairs = go_chan_make(long double, capacities[i]);
        go_chan_release(words);
        go_chan_release(pairs);
        assert_all_panic(CHANNEL_USES, "released channel");

        go_chan(long double) new_pairs = go_chan_make(long double, capacities[i]);
        go_chan(long) new_words = go_chan_make(long, capacities[i]);
        long held = go_try_send(new_words, 7);
        go_try_send(new_pairs, 7);
        assert_all_panic(CHANNEL_USES, "go_chan_retain");
        assert_int_equal(go_len(new_words), held);
        assert_int_equal(go_len(new_pairs), held);
        go_close(new_words);
        go_chan_release(new_words);
        go_chan_release(new_pairs);
    }
}

TEST(every_call_on_a_released_channel_panics, RECOVERS) {
    check_channels();
}

TEST(a_plain_thread_gets_the_same_panics, PLAIN_THREAD | RECOVERS) {
    check_channels();
}

static void answer_late(go_chan(long) answers, go_chan(char) gate) {
    go_recv(gate, NULL);
    go_send(answers, 1);
}

FATAL_TEST(a_late_answer_does_not_reach_the_next_request, "go_send: use of a released channel", RECOVERS) {
    go_chan(char) gate = go_chan_make(char, 0);
    go_chan(long) first = go_chan_make(long, 1);
    go(answer_late, first, gate);
    assert_int_equal(go_select(go_on_recv(first, NULL), go_on_timeout(GO_MS)), 1);
    go_chan_release(first);
    go_chan(long) second = go_chan_make(long, 1);
    go_close(gate);
    go_recv(second, NULL);
}

TEST(a_channel_that_a_blocked_call_keeps_is_released_all_the_same) {
    words = go_chan_make(long, 0);
    ctx = go_ctx_with_cancel(NULL);
    go_waitgroup waiter = {0};
    go_wg_go(&waiter, bound_receive);
    struct goro_channel_view *channel = goro_handle_object(words);
    assert_eventually(GORO_LOAD(channel->first_receiver));
    go_chan_release(words);
    assert_panics("released channel", send_word);
    assert_panics("released channel", release_channel);
    go_ctx_release(ctx);
    go_wg_wait(&waiter);
}

TEST(a_handle_does_not_come_back_in_four_million_uses_of_its_memory, RUN_ONCE | NATIVE_ONLY) {
    words = go_chan_make(long, 1);
    go_chan_release(words);
    long reuses = 0;
    for (long i = 0; i < 4000000; i++) {
        go_chan(long) next = go_chan_make(long, 1);
        assert_true(next != words);
        reuses += goro_handle_object(next) == goro_handle_object(words);
        go_chan_release(next);
    }
    assert_true(reuses > 0);
}

// A shutdown gives the pool's pages back, as a quiet spell does, and the seals go with them.
TEST(a_handle_stays_released_when_its_memory_has_been_given_back, PLAIN_THREAD | RUN_ONCE | RECOVERS) {
    enum { COUNT = 40000, ROUNDS = 3 };
    static go_chan(long) made[ROUNDS][COUNT];
    for (int round = 0; round < ROUNDS; round++) {
        go_sleep(1);
        for (int i = 0; i < COUNT; i++)
            made[round][i] = go_chan_make(long, 1);
        for (int i = 0; i < round * COUNT; i++)
            assert_false(goro_handle_is_live(made[i / COUNT][i % COUNT], GORO_HANDLE_CHANNEL));
        for (int i = 0; i < COUNT; i++)
            go_chan_release(made[round][i]);
        assert_int_equal(go_shutdown(GO_MINUTE), 0);
        words = made[round][COUNT / 2];
        assert_panics("released channel", send_word);
    }
}

TEST(every_call_on_a_released_context_panics, RECOVERS) {
    words = go_chan_make(long, 1);
    ctx = go_ctx_with_timeout(NULL, GO_HOUR);
    done = go_ctx_done(ctx);
    go_ctx_release(ctx);
    go_ctx *next = go_ctx_with_timeout(NULL, GO_HOUR);
    assert_all_panic(CONTEXT_USES, "released context");
    assert_panics("released channel", go_channel_recv, done, NULL);
    assert_int_equal(go_ctx_err(next), 0);
    go_ctx_release(next);
    go_chan_release(words);
}

TEST(a_child_keeps_its_parent_usable_but_not_releasable, RECOVERS) {
    ctx = go_ctx_with_cancel(NULL);
    go_ctx *child = go_ctx_with_cancel(ctx);
    go_ctx_release(ctx);
    assert_panics("released context", release_context);
    go_ctx_release(go_ctx_retain(ctx));
    assert_int_equal(go_ctx_err(child), 0);
    go_ctx_cancel(ctx);
    assert_int_equal(go_ctx_err(child), -ECANCELED);
    go_ctx_release(child);
    assert_panics("released context", take_error);
}

TEST(every_call_on_a_freed_or_detached_timer_panics, RECOVERS) {
    timer = go_timer_new(GO_HOUR);
    ticks = go_timer_chan(timer);
    go_timer_free(timer);
    go_timer *next = go_timer_new(GO_HOUR);
    assert_all_panic(TIMER_USES, "released timer");
    assert_panics("released channel", go_channel_recv, ticks, NULL);
    assert_true(go_timer_reset(next, GO_HOUR));

    go_timer_detach(timer = next);
    assert_all_panic(TIMER_USES, "released timer");
}

TEST(every_call_on_a_group_that_has_been_waited_for_panics, RECOVERS) {
    group = go_group_new(NULL, 0);
    ctx = go_group_ctx(group);
    go_group_wait(group);
    go_group *next = go_group_new(NULL, 0);
    assert_all_panic(GROUP_USES, "released group");
    assert_panics("released context", cancel);
    assert_int_equal(go_ctx_err(go_group_ctx(next)), 0);
    go_group_wait(next);
}

static int await_gate(go_chan(char) gate) {
    return go_recv(gate, NULL);
}

static void await_group_or_open(go_chan(char) gate) {
    go_panic_info panic;
    if (go_recover(&panic, await_group)) {
        assert_contains(panic.message, "released by an earlier go_group_wait");
        go_close(gate);
    }
}

TEST(of_two_waits_for_one_group_the_second_panics) {
    go_chan(char) gate = go_chan_make(char, 0);
    group = go_group_new(NULL, 0);
    go_group_go(group, await_gate, gate);
    go_waitgroup waiters = {0};
    go_wg_go(&waiters, await_group_or_open, gate);
    go_wg_go(&waiters, await_group_or_open, gate);
    go_wg_wait(&waiters);
    go_chan_release(gate);
}

// The reading end of a new pipe. `*input` gets the other.
static go_fd *open_pipe(int *input) {
    int ends[2];
    go_fd *output;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(go_fd_adopt(&output, ends[0]), 0);
    *input = ends[1];
    return output;
}

TEST(every_call_on_a_released_descriptor_or_reader_panics, RECOVERS) {
    int first_input, next_input;
    fd = open_pipe(&first_input);
    kept_case = go_on_readable(fd);
    reader = go_reader_new(fd, 0);
    go_reader_free(reader);
    go_fd_release(fd);
    go_fd *next = open_pipe(&next_input);
    go_reader *next_reader = go_reader_new(next, 0);
    assert_int_equal(write(next_input, "private\n", 8), 8);

    assert_all_panic(DESCRIPTOR_USES, "released descriptor");
    assert_all_panic(READER_USES, "released reader");
    assert_int_equal(go_reader_line(next_reader, &line, NULL), 1);
    assert_string_equal(line, "private");
    go_reader_free(next_reader);
    go_fd_release(next);
    close(first_input);
    close(next_input);
}

static bool some_descriptor_is_awaited(void) {
    GORO_EACH_PROCESSOR(p) {
        if (goro_poller_has_waiters(&p->poller))
            return true;
    }
    return false;
}

TEST(a_reader_keeps_its_descriptor_and_cannot_be_freed_under_a_call) {
    int input;
    fd = open_pipe(&input);
    reader = go_reader_new(fd, 0);
    go_fd_release(fd);
    assert_panics("released descriptor", release_descriptor);
    go_waitgroup waiter = {0};
    go_wg_go(&waiter, take_line);
    assert_eventually(some_descriptor_is_awaited());
    assert_panics("go_reader_free: another call is waiting", free_reader);
    assert_int_equal(go_fd_close(fd), 0);
    go_wg_wait(&waiter);
    go_reader_free(reader);
    close(input);
}

TEST(a_select_outlasts_the_last_release_of_its_descriptor) {
    int input;
    fd = open_pipe(&input);
    kept_case = go_on_readable(fd);
    go_waitgroup waiter = {0};
    go_wg_go(&waiter, select_kept_case);
    assert_eventually(some_descriptor_is_awaited());
    go_fd_release(fd);
    go_wg_wait(&waiter);
    close(input);
}

TEST(a_borrowed_object_is_not_the_programs_to_release_close_or_send_on) {
    group = go_group_new(NULL, 0);
    timer = go_timer_new(GO_HOUR);
    ctx = go_group_ctx(group);
    done = go_ctx_done(ctx);
    ticks = go_timer_chan(timer);
    assert_all_panic(BORROWED_USES, "channel is borrowed");
    assert_panics("context is borrowed from a group", release_context);
    assert_int_equal(go_ctx_err(ctx), 0);
    go_timer_free(timer);
    go_group_wait(group);
}

TEST(a_borrowed_object_that_is_retained_outlives_its_provider, RECOVERS) {
    group = go_group_new(NULL, 0);
    ctx = go_ctx_retain(go_group_ctx(group));
    done = go_chan_retain(go_ctx_done(ctx));
    go_group_wait(group);
    assert_int_equal(go_ctx_err(ctx), -ECANCELED);
    go_ctx_release(ctx);
    assert_panics("released context", take_error);
    assert_false(go_recv(done, NULL));
    go_chan_release(done);
    assert_panics("released channel", release_done);

    timer = go_timer_new(GO_MS);
    ticks = go_chan_retain(go_timer_chan(timer));
    go_timer_detach(timer);
    assert_true(go_recv(ticks, NULL));
    go_chan_release(ticks);
}

TEST(a_handle_of_another_kind_or_null_is_named) {
    group = go_group_new(NULL, 0);
    assert_panics("go_close: it takes a channel, but was given a group", go_close, (void *)group);
    go_group_wait(group);
    words = go_chan_make(long, 1);
    assert_panics("it takes a descriptor, but was given a channel", go_fd_raw, (go_fd *)words);
    assert_panics("must be a go_chan(int)", go_signal_notify, (go_chan(int))words, SIGUSR1);
    go_chan_release(words);
    assert_panics("go_timer_stop: the timer is NULL", go_timer_stop, NULL);
    assert_panics("go_group_wait: the group is NULL", go_group_wait, NULL);
}

TEST(a_select_refuses_cases_that_it_did_not_make) {
    assert_panics("the cases are NULL", go_select_array, NULL, 1);
    go_case cases[] = {go_on_default(), {.kind = 99}};
    assert_panics("case 1 has the unknown kind 99", go_select_array, cases, 2);
    cases[1].kind = -1;
    assert_panics("unknown kind -1", go_select_array, cases, 2);
}

static void poll_ticks(void) {
    while (go_try_recv(ticks, NULL) == -EAGAIN)
        go_yield();
    go_try_recv(ticks, NULL);
}

TEST(polling_a_detached_timers_channel_ends_in_a_panic, RECOVERS) {
    timer = go_timer_new(GO_MS);
    ticks = go_timer_chan(timer);
    go_timer_detach(timer);
    go_panic_info panic;
    assert_eventually(go_recover(&panic, poll_ticks));
    assert_contains(panic.message, "released channel");
}

static void use_without_pause(void) {
    for (;;) {
        go_try_send(words, 1);
        go_select(go_on_recv(words, NULL), go_on_default());
    }
}

static void use_until_panic(void) {
    assert_panics(" channel", use_without_pause); // "released" or, for a call that had begun, "closed".
}

TEST(a_call_that_races_with_the_last_release_does_not_hang, NATIVE_ONLY) {
    for (int i = 0; i < 300; i++) {
        words = go_chan_make(long, 1);
        go_waitgroup user = {0};
        go_wg_go(&user, use_until_panic);
        go_sleep(100 * GO_US);
        go_chan_release(words);
        go_wg_wait(&user);
    }
}

static int elements_left;

static void count_drop(void *element) {
    (void)element;
    elements_left--;
}

static void send_or_read(void) {
    assert_int_equal(go_select(go_on_send(words, 2), go_on_readable(fd)), 1);
}

TEST(a_select_that_starts_over_does_not_send_into_a_released_channel) {
    for (int i = 0; i < 20; i++) {
        int input;
        fd = open_pipe(&input);
        words = go_chan_make_with(long, 1, count_drop);
        elements_left = go_try_send(words, 1);
        go_waitgroup sender = {0};
        go_wg_go(&sender, send_or_read);
        assert_eventually(GORO_LOAD(((struct goro_channel_view *)goro_handle_object(words))->first_sender));
        go_chan_release(words);
        close(input);
        go_wg_wait(&sender);
        assert_int_equal(elements_left, 0);
        go_fd_release(fd);
    }
}
