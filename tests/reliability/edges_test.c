// Paths that only misuse, exhaustion or an odd start can reach.
#include "base/spin.h"
#include "support/load.h"
#include "support/system.h"

#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void do_nothing(void) {}

static void start_with_stack(size_t size) {
    go_with(&(go_options){.stack_size = size}, do_nothing);
}

static int return_zero(int argc, char **argv) {
    (void)argc, (void)argv;
    return 0;
}

TEST(misuse_of_the_runtime_panics_and_says_what_it_was, RUN_ONCE) {
    assert_panics("larger than 64 KiB", go_channel_make, (64 << 10) + 1, 0, NULL);
    assert_panics("go of nil func value", go_spawn, NULL, NULL, NULL);
    assert_panics("above the limit of 1 GiB", start_with_stack, (1 << 30) + 1);
    assert_panics("go_shutdown: called from a goroutine", go_shutdown, GO_SECOND);
    assert_panics("go_main: called twice", go_main, return_zero, 0, NULL);
    assert_panics("select: more than", go_select_array, NULL, SIZE_MAX);
    assert_int_equal(go_count(), 1);
}

static go_waitgroup tasks;
static go_sema gate;
static atomic_long started, finished;

static void pass_gate(void) {
    go_sema_acquire(&gate, 1);
    finished++;
}

static void start_tasks_for_ever(void) {
    for (;; started++)
        go_wg_go(&tasks, pass_gate);
}

TEST(tasks_and_callbacks_that_meet_the_end_of_memory_are_not_lost, NATIVE_ONLY) {
    go_timer *timer = go_after_func(GO_HOUR, go_wg_done, &tasks);
    run_in_goroutine(do_nothing);
    limit_address_space((rlim_t)mapped_bytes());
    assert_panics("out of memory", start_tasks_for_ever);
    go_wg_add(&tasks, 1);
    go_timer_reset(timer, 0);
    go_sleep(30 * GO_MS);

    limit_address_space(RLIM_INFINITY);
    go_sema_release(&gate, started);
    go_wg_wait(&tasks);
    assert_true(started > 0);
    assert_int_equal(finished, started);
    go_timer_free(timer);
}

static struct load early_load;

static int finish_early_load(int argc, char **argv) {
    (void)argc, (void)argv;
    compute_for(15 * GO_MS);
    assert_others_make_progress();
    stop_load(&early_load);
    return 7;
}

CHILD(calls_go_main_late, PLAIN_THREAD) {
    start_load(&early_load, spin, go_maxprocs(0));
    go_main(finish_early_load, 0, NULL);
}

TEST(go_main_can_join_a_runtime_whose_ps_are_all_busy, PLAIN_THREAD) {
    assert_outcome(run_child(calls_go_main_late), 7, "");
}

CHILD(starts_without_threads, PLAIN_THREAD) {
    refuse_system_call(SYS_clone3, EAGAIN);
    refuse_system_call(SYS_clone, EAGAIN);
    go_waitgroup done = {0};
    go_wg_go(&done, do_nothing);
    while (lseek(STDERR_FILENO, 0, SEEK_END) == 0) {
        go_ctx *moment = go_ctx_with_timeout(NULL, 50 * GO_MS);
        assert_int_equal(go_wg_wait_ctx(&done, moment), -ETIMEDOUT);
        go_ctx_release(moment);
    }
}

TEST(a_runtime_that_can_start_no_thread_keeps_time_and_says_so, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(starts_without_threads), 0, "pthread_create has failed for seconds");
}

static void keep_stdout_locked(go_waitgroup *locked) {
    flockfile(stdout);
    go_wg_done(locked);
    for (;;)
        pause();
}

CHILD(panics_while_stdout_is_held) {
    go_waitgroup locked = {0};
    go_wg_add(&locked, 1);
    go(keep_stdout_locked, &locked);
    go_wg_wait(&locked);
    go_panic("in spite of the lock");
}

TEST(a_panic_is_reported_though_stdout_stays_locked, PLAIN_THREAD | RUN_ONCE) {
    assert_outcome(run_child(panics_while_stdout_is_held), FATAL_STATUS, "panic: in spite of the lock");
}

#define SIXTY_TWO_BYTES "01234567890123456789012345678901234567890123456789012345678901"

FATAL_TEST(a_long_name_is_cut_between_characters, "\"" SIXTY_TWO_BYTES "\"", RUN_ONCE) {
    go_with(&(go_options){.name = SIXTY_TWO_BYTES "\xe2\x82\xac"}, go_close, NULL);
    go_select();
}

static void adopt_pair(go_fd *ends[2], int type) {
    int raw[2];
    assert_int_equal(socketpair(AF_UNIX, type, 0, raw), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(go_fd_adopt(&ends[i], raw[i]), 0);
}

TEST(a_select_can_wait_on_many_descriptors) {
    go_fd *pairs[40][2];
    go_case cases[COUNT_OF(pairs)];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        adopt_pair(pairs[i], SOCK_STREAM);
        cases[i] = go_on_readable(pairs[i][0]);
    }
    go_timer_detach(go_after_func(GO_MS, go_fd_release, pairs[37][1]));
    assert_int_equal(go_select_array(cases, COUNT_OF(cases)), 37);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        go_fd_release(pairs[i][0]);
        go_fd_release(i == 37 ? NULL : pairs[i][1]);
    }
}

TEST(a_read_larger_than_a_readers_buffer_goes_round_it, RUN_ONCE) {
    static char sent[1 << 20] = "first", received[sizeof sent];
    sent[sizeof sent - 1] = '!';
    go_fd *ends[2];
    go_waitgroup writer = {0};
    adopt_pair(ends, SOCK_STREAM);
    go_wg_go(&writer, go_write, ends[1], sent, sizeof sent);
    go_reader *reader = go_reader_new(ends[0], 16);
    assert_int_equal(go_reader_read_full(reader, received, sizeof received), sizeof received);
    assert_memory_equal(received, sent, sizeof sent);
    go_wg_wait(&writer);
    go_fd_release(ends[1]);
    assert_int_equal(go_reader_read(reader, received, sizeof received), 0);
    go_reader_free(reader);
    go_fd_release(ends[0]);
}

TEST(an_unnamed_sender_and_a_zone_without_a_name_can_be_printed, RUN_ONCE) {
    go_fd *ends[2];
    go_addr from;
    char text[GO_ADDR_MAX] = "unchanged";
    adopt_pair(ends, SOCK_DGRAM);
    assert_int_equal(go_write(ends[1], "x", 1), 1);
    assert_int_equal(go_read_from(ends[0], &(char){0}, 1, &from), 1);
    assert_int_equal(go_addr_format(&from, text, sizeof text), 0);
    assert_string_equal(text, "");
    go_fd_release(ends[0]);
    go_fd_release(ends[1]);

    struct sockaddr_in6 zoned = {
        .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT, .sin6_scope_id = 4000000000};
    memcpy(&from.storage, &zoned, from.length = sizeof zoned);
    assert_int_equal(go_addr_format(&from, text, sizeof text), 0);
    assert_string_equal(text, "[::1%4000000000]:0");
}

TEST(nil_objects_are_refused_or_ignored, RUN_ONCE) {
    go_chan(int) nil = NULL;
    go_ctx *moment = go_ctx_with_timeout(NULL, GO_MS);
    assert_int_equal(go_send_ctx(nil, moment, 1), -ETIMEDOUT);
    go_ctx_release(moment);
    assert_int_equal(go_try_recv(nil, NULL), -EAGAIN);

    go_fd *accepted;
    char text[GO_ADDR_MAX];
    assert_null(go_fd_retain(NULL));
    assert_int_equal(go_fd_raw(NULL), -EINVAL);
    assert_int_equal(go_fd_close(NULL), -EINVAL);
    assert_int_equal(go_accept(&accepted, NULL), -EINVAL);
    assert_int_equal(go_copy(NULL, NULL, NULL), -EINVAL);
    assert_int_equal(go_remote_addr(NULL, text, sizeof text), -EINVAL);
    go_reader_free(NULL);
    go_timer_free(NULL);
}

TEST(a_semaphore_cannot_overflow, RUN_ONCE) {
    go_sema semaphore = {0};
    go_sema_release(&semaphore, LONG_MAX);
    assert_true(go_recover(NULL, go_sema_release, &semaphore, 1));
    assert_true(go_sema_try_acquire(&semaphore, LONG_MAX));
    assert_false(go_sema_try_acquire(&semaphore, 1));
}

static void write_and_release(go_fd *fd, const char *data, size_t size) {
    assert_int_equal(go_write(fd, data, size), size);
    go_fd_release(fd);
}

static void copy_and_release(go_fd *to, go_fd *from) {
    assert_int_equal(go_copy(to, from, NULL), 0);
    go_fd_release(to);
    go_fd_release(from);
}

TEST(a_long_copy_needs_no_spare_descriptor, NATIVE_ONLY) {
    static char sent[2 << 20], received[sizeof sent + 1];
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (char)(i % 251);
    go_fd *in[2], *out[2];
    adopt_pair(in, SOCK_STREAM | SOCK_NONBLOCK);
    adopt_pair(out, SOCK_STREAM | SOCK_NONBLOCK);
    refuse_system_call(SYS_pipe2, EMFILE);
    go(write_and_release, in[0], sent, sizeof sent);
    go(copy_and_release, out[0], in[1]);
    assert_int_equal(go_read_full(out[1], received, sizeof received), sizeof sent);
    assert_memory_equal(received, sent, sizeof sent);
    go_fd_release(out[1]);
}

#if GORO_CHECKED
CHILD(takes_locks_out_of_order, PLAIN_THREAD) {
    struct goro_spin first = {0}, second = {0};
    goro_spin_lock(&first, GORO_RANK_POOL);
    goro_spin_lock(&second, GORO_RANK_SCHEDULER);
}

CHILD(releases_the_lock_of_another_thread, PLAIN_THREAD) {
    goro_spin_unlock(&(struct goro_spin){GORO_RANK_POOL});
}

TEST(the_checked_build_catches_the_misuse_of_a_lock, PLAIN_THREAD | RUN_ONCE) {
    assert_outcome(run_child(takes_locks_out_of_order), 128 + SIGABRT, "goro_holds_lock_from");
    assert_outcome(run_child(releases_the_lock_of_another_thread), 128 + SIGABRT, "locks_held");
}
#endif
