// The descriptors that the runtime keeps for itself, and the wake-ups that pass through them.
#include "support.h"

#include "events/poller.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { EACH_KIND = 20 };

// It leaves out the files that the helpers open for a moment, to read about the process.
static long kept_descriptor_count(void) {
    glob_t found;
    long count = 0;
    assert_ok(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char target[sizeof "/proc/"] = "";
        count += readlink(found.gl_pathv[i], target, sizeof target - 1) > 0 && strcmp(target, "/proc/") != 0;
    }
    globfree(&found);
    return count;
}

static struct pair pairs[3 * EACH_KIND];
static go_waitgroup ready;

// Its thread, and its P if it has one, sleep until the timeout.
static void wait_in_vain(go_fd *fd) {
    go_set_read_deadline(fd, go_now() + GO_MS);
    read_gives(fd, -ETIMEDOUT);
    go_set_read_deadline(fd, 0);
}

static void block(go_fd *fd) {
    wait_in_vain(fd);
    go_wg_done(&ready);
    assert_int_equal(poll(&(struct pollfd){.fd = go_fd_raw(fd), .events = POLLIN}, 1, -1), 1);
}

static void *read_on_own_thread(void *fd) {
    wait_in_vain(fd);
    go_lock_thread();
    go_wg_done(&ready);
    read_gives(fd, 1);
    return NULL;
}

TEST(the_runtime_keeps_at_most_two_descriptors_for_each_p, PLAIN_THREAD) {
    long before = kept_descriptor_count();
    go_chan(int) signals = go_chan_make(int, 1);
    assert_ok(go_signal_notify(signals, SIGUSR1));
    go_waitgroup all = {0};
    pthread_t threads[EACH_KIND];
    for (int i = 0; i < 3 * EACH_KIND; i++) {
        pairs[i] = unix_pair(SOCK_STREAM);
        go_wg_add(&ready, 1);
        if (i < EACH_KIND)
            assert_ok(pthread_create(&threads[i], NULL, read_on_own_thread, pairs[i].near));
        else if (i % 2)
            go_wg_go(&all, read_on_own_thread, pairs[i].near);
        else
            go_wg_go(&all, block, pairs[i].near);
        go_wg_wait(&ready);
    }
    assert_in_range(kept_descriptor_count() - before - 2 * COUNT_OF(pairs), 1, 2 * go_maxprocs(0));

    for (int i = 0; i < 3 * EACH_KIND; i++)
        write_text(pairs[i].far, "x");
    go_wg_wait(&all);
    for (int i = 0; i < EACH_KIND; i++)
        assert_ok(pthread_join(threads[i], NULL));
    for (int i = 0; i < 3 * EACH_KIND; i++)
        release_pair(pairs[i]);
    assert_ok(go_shutdown(20 * GO_SECOND));
    assert_int_equal(kept_descriptor_count(), before);
    go_chan_release(signals);
}

static void *write_once_awaited(void *number) {
    await_quietly(goro_poller_has_waiters(&goro_processors[0].poller) && others_are_asleep());
    assert_int_equal(write(*(int *)number, "x", 1), 1);
    return NULL;
}

static void *open_poller_beside_sleepers(void *done) {
    int ends[2];
    pthread_t writer;
    assert_ok(pipe(ends));
    await_quietly(others_are_asleep());
    assert_ok(pthread_create(&writer, NULL, write_once_awaited, &ends[1]));
    assert_int_equal(go_poll(NULL, ends[0], POLLIN), POLLIN);
    assert_ok(pthread_join(writer, NULL));
    go_wg_done(done);
    return NULL;
}

TEST(a_thread_can_open_the_poller_of_a_p_that_is_asleep) {
    go_waitgroup done = {0};
    pthread_t thread;
    go_wg_add(&done, 1);
    assert_ok(pthread_create(&thread, NULL, open_poller_beside_sleepers, &done));
    go_wg_wait(&done);
    assert_ok(pthread_join(thread, NULL));
}

static int pipe_ends[2];
static atomic_int bytes_read;
static atomic_bool in_handler;

enum { BYTES = 5 };

static void *read_bytes(void *unused) {
    for (char byte; bytes_read < BYTES; bytes_read++) {
        assert_int_equal(go_poll(NULL, pipe_ends[0], POLLIN), POLLIN);
        assert_int_equal(read(pipe_ends[0], &byte, 1), 1);
    }
    return unused;
}

static void wait_for_reader(int signo) {
    (void)signo;
    in_handler = true;
    while (bytes_read < BYTES)
        poll(NULL, 0, 1);
}

static struct sleeper {
    go_waitgroup woken;
    bool is_woken_first;
} sleeper;

static void *interrupt_sleeper(void *unused) {
    struct goro_poller *poller = &goro_processors[0].poller;
    pthread_t reader;
    assert_ok(pthread_create(&reader, NULL, read_bytes, NULL));
    await_quietly(goro_poller_has_waiters(poller) && poller->slept_on && others_are_asleep());
    assert_ok(syscall(SYS_tgkill, getpid(), goro_processors[0].machine->thread.id, SIGUSR1));
    await_quietly(in_handler);
    if (sleeper.is_woken_first)
        go_wg_done(&sleeper.woken);
    for (int i = 1; i <= BYTES; i++) {
        await_quietly(goro_poller_has_waiters(poller));
        assert_int_equal(write(pipe_ends[1], "x", 1), 1);
        await_quietly(bytes_read == i);
    }
    assert_ok(pthread_join(reader, NULL));
    if (!sleeper.is_woken_first)
        go_wg_done(&sleeper.woken);
    return unused;
}

static void sleep_through_handler(bool is_woken_first) {
    go_maxprocs(1);
    assert_ok(pipe(pipe_ends));
    assert_true(signal(SIGUSR1, wait_for_reader) != SIG_ERR);
    sleeper = (struct sleeper){.is_woken_first = is_woken_first};
    go_wg_add(&sleeper.woken, 1);
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, interrupt_sleeper, NULL));
    go_wg_wait(&sleeper.woken);
    assert_ok(pthread_join(thread, NULL));
}

TEST(a_thread_is_served_while_an_idle_ps_thread_is_in_a_signal_handler, RUN_ONCE) {
    sleep_through_handler(false);
}

TEST(a_thread_is_served_while_a_woken_ps_thread_is_in_a_signal_handler, RUN_ONCE) {
    sleep_through_handler(true);
}

static atomic_bool finished;

static void *poll_for_everybody(void *unused) {
    while (!finished) {
        struct goro_machine *m = goro_enter();
        GORO_EACH_PROCESSOR(p) {
            goro_poller_run_anyway(m, &p->poller);
        }
        goro_leave(m);
    }
    return unused;
}

static void *send_to_sleeper(void *channel) {
    for (int i = 0; i < 500; i++) {
        usleep(100);
        go_send((go_chan(int))channel, i);
    }
    go_close((go_chan(int))channel);
    return NULL;
}

TEST(polling_for_a_sleeping_p_does_not_take_its_wake_up, RUN_ONCE) {
    go_maxprocs(1);
    struct pair pair = unix_pair(SOCK_STREAM);
    go_chan(int) numbers = go_chan_make(int, 0);
    pthread_t poller, sender;
    assert_ok(pthread_create(&poller, NULL, poll_for_everybody, NULL));
    assert_ok(pthread_create(&sender, NULL, send_to_sleeper, numbers));
    while (go_recv(numbers, NULL))
        continue;
    finished = true;
    assert_ok(pthread_join(poller, NULL));
    assert_ok(pthread_join(sender, NULL));
    go_chan_release(numbers);
    release_pair(pair);
}
