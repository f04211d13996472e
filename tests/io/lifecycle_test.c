// I/O at the edges of the runtime's life, and when descriptors run out.
#include "support.h"

#include "core/scheduler.h"
#include "events/poller.h"
#include "support/system.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void exchange(struct pair pair) {
    go_waitgroup reader = {0};
    go_wg_go(&reader, read_gives, pair.near, 2);
    assert_blocked(&reader);
    write_text(pair.far, "hi");
    go_wg_wait(&reader);
}

TEST(handles_outlive_a_shutdown_which_leaves_no_descriptor, PLAIN_THREAD) {
    long before = open_descriptor_count();
    struct pair pair = tcp_pair();
    for (int round = 0; round < 3; round++) {
        exchange(pair);
        assert_ok(go_shutdown(20 * GO_SECOND));
        assert_int_equal(open_descriptor_count(), before + 2);
    }
    assert_ok(go_fd_close(pair.near));
    go_fd_release(pair.far);
    assert_ok(go_shutdown(20 * GO_SECOND));
    read_gives(pair.near, -EBADF);
    assert_ok(go_select(go_on_readable(pair.near)));
    go_fd_release(pair.near);
    assert_int_equal(open_descriptor_count(), before);
}

static void *read_two_bytes(void *fd) {
    read_gives(fd, 2);
    return NULL;
}

TEST(a_thread_that_waits_for_a_descriptor_gets_its_data_across_a_shutdown, PLAIN_THREAD) {
    struct pair pair = tcp_pair();
    pthread_t thread;
    assert_ok(pthread_create(&thread, NULL, read_two_bytes, pair.near));
    assert_eventually(goro_poller_has_waiters(&goro_processors[0].poller));
    assert_int_equal(go_shutdown(5 * GO_MS), -ETIMEDOUT);
    write_text(pair.far, "hi");
    assert_ok(pthread_join(thread, NULL));
    release_pair(pair);
    assert_ok(go_shutdown(20 * GO_SECOND));
}

// Only the standard streams fit. Filling a higher limit would miss a number that the monitor had open just
// then.
enum { NO_NEW_DESCRIPTORS = 3 };

// Returns the earlier limit.
static rlim_t limit_descriptors(rlim_t count) {
    struct rlimit earlier;
    assert_ok(getrlimit(RLIMIT_NOFILE, &earlier));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count, earlier.rlim_max}));
    return earlier.rlim_cur;
}

TEST(accept_neither_spins_nor_loses_anything_without_descriptors) {
    struct server server = listen_on("tcp", "127.0.0.1:0"), quiet = listen_on("tcp", "127.0.0.1:0");
    go_fd *client, *accepted;
    assert_ok(go_dial(&client, NULL, "tcp", server.address));
    write_text(client, "waiting");
    rlim_t usual = limit_descriptors(NO_NEW_DESCRIPTORS);

    go_time start = go_now();
    for (int i = 0; i < 5; i++)
        accept_gives(server.listener, -EMFILE);
    assert_true(go_now() - start >= 50 * GO_MS);
    go_set_deadline(quiet.listener, go_now() + 20 * GO_MS);
    accept_gives(quiet.listener, -ETIMEDOUT); // With nothing to accept, nothing is wrong.
    assert_int_equal(go_dial(&accepted, NULL, "tcp", server.address), -EMFILE);

    limit_descriptors(usual);
    assert_ok(go_accept(&accepted, server.listener));
    expect_text(accepted, "waiting");
    release_pair((struct pair){client, accepted});
    release_pair((struct pair){server.listener, quiet.listener});
}

TEST(waits_work_on_every_p_without_descriptors) {
    struct pair pairs[16];
    for (int i = 0; i < 16; i++)
        pairs[i] = unix_pair(SOCK_STREAM);
    rlim_t usual = limit_descriptors(NO_NEW_DESCRIPTORS);
    go_waitgroup all = {0};
    for (int i = 0; i < 16; i++)
        go_wg_go(&all, exchange, pairs[i]);
    go_wg_wait(&all);
    limit_descriptors(usual); // A sanitizer opens files at exit.
    for (int i = 0; i < 16; i++)
        release_pair(pairs[i]);
}

TEST(high_descriptor_numbers_work, RUN_ONCE) {
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    if (limit.rlim_max < 4096)
        skip_test("the limit on descriptors is too low");
    limit_descriptors(4096);
    const int numbers[] = {1023, 1024, 3071, 3072};
    for (int i = 0; i < 4; i++) {
        struct pair pipe = pipe_pair(0);
        go_fd *high = adopt(dup2(go_fd_raw(pipe.near), numbers[i]));
        exchange((struct pair){high, pipe.far});
        go_fd_release(high);
        release_pair(pipe);
    }
}

TEST(a_forked_child_takes_no_event_and_a_wait_for_it_is_no_deadlock, NATIVE_ONLY) {
    struct pair pair = tcp_pair();
    exchange(pair);
    int number = go_fd_raw(pair.far), status;
    pid_t child = fork();
    if (child == 0) {
        usleep(100000);
        ssize_t written = write(number, "child", 5);
        usleep(20000);
        _exit(written != 5);
    }
    expect_text(pair.near, "child");
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_ok(status);
    exchange(pair);
    release_pair(pair);
}

FATAL_TEST(an_open_descriptor_that_nobody_waits_for_hides_no_deadlock, "all goroutines are asleep",
           NATIVE_ONLY) {
    struct pair pair = tcp_pair();
    exchange(pair);
    go_select(go_on_readable(pair.near), go_on_timeout(GO_MS));
    go_select();
}

static void bounce(go_fd *fd) {
    for (char byte = 0;; go_read(fd, &byte, 1)) {
        go_set_deadline(fd, go_now() + 100 * GO_US);
        go_write(fd, &byte, 1);
    }
}

CHILD(exits_during_io) {
    for (int i = 0; i < 8; i++) {
        struct pair pair = tcp_pair();
        go(bounce, pair.near);
        go(bounce, pair.far);
    }
    go_sleep(2 * GO_MS);
}

TEST(the_process_may_exit_during_io) {
    for (int round = 0; round < 10; round++)
        assert_outcome(run_child(exits_during_io), 0, "");
}
