// pthread_cancel of a plain thread that uses goro.
#include "io/support.h"
#include "support/system.h"

#include <pthread.h>
#include <stdatomic.h>

static char trail[16];

static void note(char step) {
    trail[strlen(trail)] = step;
}

static pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, body, argument));
    return thread;
}

static void assert_ends_cancelled(pthread_t thread) {
    void *result;
    assert_ok(pthread_join(thread, &result));
    assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void cancel_self(void) {
    pthread_cancel(pthread_self());
    pthread_testcancel();
    fail();
}

static atomic_int bytes_read;

static void *read_for_ever(void *fd) {
    for (char byte; go_read(fd, &byte, 1) == 1;)
        bytes_read++;
    return NULL;
}

// The thread may be anywhere in its loop, but each byte is either counted or still to be read.
static void cancel_reader(struct pair pair) {
    bytes_read = 0;
    pthread_t thread = start(read_for_ever, pair.near);
    write_text(pair.far, "a");
    assert_eventually(bytes_read == 1);
    go_sleep(2 * GO_MS);
    pthread_cancel(thread);
    write_text(pair.far, "bc");
    assert_ends_cancelled(thread);
    assert_in_range(bytes_read, 1, 2);
    expect_text(pair.near, &"abc"[bytes_read]);

    int number = go_fd_raw(pair.near);
    assert_ok(go_fd_close(pair.near));
    assert_int_equal(fcntl(number, F_GETFD), -1);
    release_pair(pair);
}

TEST(a_cancelled_reader_loses_nothing_and_leaves_the_descriptor_usable) {
    cancel_reader(tcp_pair());
    cancel_reader(unix_pair(SOCK_STREAM));
    cancel_reader(pipe_pair(0));
    cancel_reader(named_pipe_pair(0));
}

static void *write_pattern(void *fd) {
    char *pattern = make_pattern(FLOOD_SIZE / 8);
    go_defer(free, pattern);
    while (go_write(fd, pattern, FLOOD_SIZE / 8) == FLOOD_SIZE / 8)
        continue;
    return NULL;
}

TEST(a_write_that_has_begun_is_completed, RUN_ONCE) {
    struct pair pair = unix_pair(SOCK_STREAM);
    pthread_t thread = start(write_pattern, pair.far);
    settle(pair.near, POLLIN);
    pthread_cancel(thread);
    char *received = malloc(FLOOD_SIZE / 8);
    assert_int_equal(go_read_full(pair.near, received, FLOOD_SIZE / 8), FLOOD_SIZE / 8);
    assert_ends_cancelled(thread);
    write_text(pair.far, "next");
    expect_text(pair.near, "next");
    free(received);
    release_pair(pair);
}

static void *sleep_often(void *mutex) {
    go_mutex_lock(mutex);
    go_defer(go_mutex_unlock, mutex);
    for (int i = 0; i < 10000; i++)
        go_sleep(GO_MS);
    return NULL;
}

TEST(a_loop_of_sleeps_is_cancelled_and_runs_its_deferred_calls) {
    go_mutex mutex = {0};
    pthread_t thread = start(sleep_often, &mutex);
    pthread_cancel(thread);
    assert_ends_cancelled(thread);
    go_mutex_lock(&mutex);
    go_mutex_unlock(&mutex);
}

static void *receive_then_test(void *channel) {
    go_chan(char) ch = channel;
    go_range (step, ch)
        note(step);
    pthread_testcancel();
    return NULL;
}

TEST(a_cancellation_waits_for_a_receive) {
    go_chan(char) ch = go_chan_make(char, 0);
    pthread_t thread = start(receive_then_test, ch);
    go_send(ch, 'a');
    pthread_cancel(thread);
    go_send(ch, 'b');
    go_close(ch);
    assert_ends_cancelled(thread);
    assert_string_equal(trail, "ab");
    go_chan_release(ch);
}

static void send_and_close(struct server *server) {
    go_fd *connection;
    assert_ok(go_accept(&connection, server->listener));
    write_text(connection, "text");
    go_fd_release(connection);
}

static void *use_much_while_cancelled(void *null_device) {
    pthread_cancel(pthread_self());
    struct server server = listen_on("tcp", private_address());
    go_waitgroup wg = {0};
    go_wg_go(&wg, send_and_close, &server);
    go_fd *connection;
    assert_ok(go_dial(&connection, NULL, "tcp", server.address));
    assert_true(go_poll(NULL, go_fd_raw(connection), POLLIN) & POLLIN);
    assert_int_equal(go_select(go_on_readable(connection), go_on_timeout(GO_MINUTE)), 0);
    struct pair pipe = pipe_pair(0);
    int64_t copied;
    assert_ok(go_copy(pipe.far, connection, &copied));
    assert_int_equal(copied, 4);
    go_wg_wait(&wg);
    release_pair(pipe);
    release_pair((struct pair){connection, server.listener});
    go_dump(*(int *)null_device);
    assert_ok(go_leak_check(GO_MINUTE));
    assert_ok(go_shutdown(GO_MINUTE));
    note('a');
    pthread_testcancel();
    return NULL;
}

TEST(no_other_call_acts_on_a_cancellation, PLAIN_THREAD) {
    int null_device = open("/dev/null", O_WRONLY);
    assert_ends_cancelled(start(use_much_while_cancelled, &null_device));
    assert_string_equal(trail, "a");
    close(null_device);
}

static go_once once;

static void note_step(void *step) {
    note(*(char *)step);
}

static void cancel_in_deferred_call(void) {
    go_defer(note, 'a');
    go_defer(cancel_self);
}

static void cancel_in_once(void) {
    pthread_cleanup_push(note_step, "c");
    go_defer(note, 'b');
    go_once_do(&once, cancel_in_deferred_call);
    pthread_cleanup_pop(0);
}

static void *cancel_in_recovery(void *unused) {
    go_defer(note, 'd');
    go_recover(NULL, cancel_in_once);
    return unused;
}

TEST(a_thread_is_cancelled_inside_what_goro_calls_for_it, RUN_ONCE) {
    assert_ends_cancelled(start(cancel_in_recovery, NULL));
    go_once_do(&once, note, '!');
    assert_string_equal(trail, "abcd");
}

static void *panic_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    go_panic("reported");
    return unused;
}

FATAL_TEST(a_cancellation_does_not_stop_a_report, "panic: reported", RUN_ONCE) {
    assert_ends_cancelled(start(panic_while_cancelled, NULL));
}
