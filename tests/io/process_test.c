// I/O in a process that lacks its standard streams, is stopped, or is shut down by another thread.
#include "io/support.h"

#include "support/system.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

static void assert_standard_numbers_are_free(void) {
    for (int number = 0; number <= STDERR_FILENO; number++)
        assert_eventually(fcntl(number, F_GETFD) == -1); // A new descriptor passes through.
}

static void copy_all(go_fd *to, go_fd *from) {
    assert_ok(go_copy(to, from, NULL));
}

CHILD(works_without_standard_streams, PLAIN_THREAD) {
    for (int number = 0; number <= STDERR_FILENO; number++)
        close(number);
    struct pair in = tcp_pair(), out = tcp_pair();
    go(copy_all, out.near, in.far);
    go(flood_gives, in.near, 0);
    static char bytes[1 << 16];
    for (int i = 0; i < 64; i++)
        assert_true(go_read(out.far, bytes, sizeof bytes) > 0);
    assert_standard_numbers_are_free();
    _exit(0);
}

TEST(no_descriptor_of_the_library_takes_a_standard_number, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(works_without_standard_streams), 0, "");
    assert_outcome(run_child(works_without_standard_streams, "GORO_TRACE=/dev/null"), 0, "");
}

static _Atomic(go_time) due;
static atomic_bool slept;

static void *sleep_long(void *unused) {
    due = go_now() + 200 * GO_MS;
    go_sleep(due - go_now());
    slept = true;
    return unused;
}

static void sleep_with_poller(void) {
    struct pair pipe = pipe_pair(0);
    go_select(go_on_readable(pipe.near), go_on_timeout(GO_US));
    sleep_long(NULL);
}

// The sleep is due when the process goes on. So no thread may be found asleep for long while it has not
// ended.
static void sleep_through_a_stop(bool in_goroutine) {
    pthread_t thread;
    release_pair(pipe_pair(0));
    if (in_goroutine)
        go(sleep_with_poller);
    else
        assert_ok(pthread_create(&thread, NULL, sleep_long, NULL));
    usleep(20000);
    pid_t stopper = fork();
    if (stopper == 0) {
        kill(getppid(), SIGSTOP);
        usleep(250000);
        _exit(kill(getppid(), SIGCONT));
    }
    assert_int_equal(waitpid(stopper, NULL, 0), stopper);
    for (int quiet_looks = 0; !slept; usleep(2000)) {
        quiet_looks = due && go_now() > due && others_are_asleep() ? quiet_looks + 1 : 0;
        assert_true(quiet_looks < 30);
    }
    _exit(0);
}

CHILD(stops_while_a_goroutine_sleeps, PLAIN_THREAD) {
    sleep_through_a_stop(true);
}

CHILD(stops_while_a_thread_sleeps, PLAIN_THREAD) {
    sleep_through_a_stop(false);
}

TEST(time_spent_stopped_is_not_added_to_a_sleep, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(stops_while_a_goroutine_sleeps), 0, "");
    assert_outcome(run_child(stops_while_a_thread_sleeps), 0, "");
}

static void write_byte(int number) {
    assert_int_equal(write(number, "", 1), 1);
}

// Each waits for something that only a running runtime brings.
static void call_one_kind(int kind) {
    int ends[2];
    assert_ok(pipe(ends));
    go_fd *fd = kind % 2 ? adopt(dup(ends[0])) : NULL;
    go_timer *timer = go_after_func(50 * GO_US, write_byte, ends[1]);
    if (kind == 0)
        assert_int_equal(go_poll(NULL, ends[0], POLLIN), POLLIN);
    else if (kind == 1)
        assert_int_equal(go_read(fd, &(char){0}, 1), 1);
    else if (kind == 3)
        go_select(go_on_readable(fd));
    else
        for (struct pollfd polled = {.fd = ends[0], .events = POLLIN}; poll(&polled, 1, 0) == 0;)
            go_sleep(20 * GO_US);
    go_timer_free(timer);
    go_fd_release(fd);
    close(ends[0]);
    close(ends[1]);
}

static atomic_int callers;

static void *keep_calling(void *rounds) {
    for (int i = 0; i < *(int *)rounds; i++) {
        call_one_kind(i % 4);
        go_chan(int) signals = go_chan_make(int, 1);
        assert_ok(go_signal_notify(signals, SIGUSR1));
        go_signal_stop(signals);
        go_chan_release(signals);
        usleep(i % 8 * 100);
    }
    callers--;
    return NULL;
}

static void *keep_shutting_down(void *unused) {
    while (callers)
        go_shutdown(GO_MS);
    return unused;
}

TEST(shutdowns_beside_the_calls_of_other_threads_lose_no_wake_up, PLAIN_THREAD) {
    long descriptors = open_descriptor_count();
    int rounds = getenv("ROUNDS") ? (int)strtol(getenv("ROUNDS"), NULL, 10) : 40;
    pthread_t threads[3];
    callers = 2;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_ok(pthread_create(&threads[i], NULL, i ? keep_calling : keep_shutting_down, &rounds));
    keep_shutting_down(NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_ok(pthread_join(threads[i], NULL));
    assert_ok(go_shutdown(GO_MINUTE));
    assert_int_equal(open_descriptor_count(), descriptors);
}
