// Adopted descriptors: pipes, devices, files, and sockets made elsewhere.
#include "io/system.h"
#include "support.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

static const int pipe_flags[] = {0, O_NONBLOCK};

TEST(a_pipe_carries_more_than_it_holds_and_keeps_its_flags) {
    enum { SIZE = 1 << 20 };
    char *sent = make_pattern(SIZE), *received = malloc(SIZE);
    for (int i = 0; i < 4; i++) {
        struct pair pipe = (i < 2 ? pipe_pair : named_pipe_pair)(pipe_flags[i % 2]);
        go_waitgroup writer = {0};
        go_wg_go(&writer, go_write, pipe.far, sent, SIZE);
        assert_int_equal(go_read_full(pipe.near, memset(received, 0, SIZE), SIZE), SIZE);
        assert_memory_equal(sent, received, SIZE);
        go_wg_wait(&writer);
        assert_int_equal(fcntl(go_fd_raw(pipe.near), F_GETFL) & O_NONBLOCK, pipe_flags[i % 2]);
        go_fd_close(pipe.far);
        read_gives(pipe.near, 0);
        release_pair(pipe);
    }
    free(sent);
    free(received);
}

TEST(deadlines_and_closing_end_waits_on_blocking_descriptors) {
    struct pair empty = pipe_pair(0), full = pipe_pair(0), sockets = unix_pair(SOCK_STREAM);
    go_fd *all[] = {empty.near, full.far, sockets.near};
    for (int closing = 0; closing < 2; closing++) {
        int error = closing ? -EBADF : -ETIMEDOUT;
        go_waitgroup calls = {0};
        go_wg_go(&calls, read_gives, empty.near, error);
        go_wg_go(&calls, flood_gives, full.far, error);
        go_wg_go(&calls, read_gives, sockets.near, error);
        go_wg_go(&calls, flood_gives, sockets.near, error);
        assert_blocked(&calls);
        for (int i = 0; i < 3; i++)
            assert_ok(closing ? go_fd_close(all[i]) : go_set_deadline(all[i], 1));
        go_wg_wait(&calls);
        for (int i = 0; i < 3; i++)
            go_set_deadline(all[i], 0);
    }
    release_pair(empty);
    release_pair(full);
    release_pair(sockets);
}

TEST(a_pipe_with_no_reader_raises_no_signal) {
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for (int i = 0; i < 2; i++) {
        struct pair pipe = pipe_pair(pipe_flags[i]);
        go_waitgroup writer = {0};
        go_wg_go(&writer, flood_gives, pipe.far, -EPIPE);
        assert_blocked(&writer);
        go_fd_close(pipe.near);
        go_wg_wait(&writer);
        release_pair(pipe);
    }
}

TEST(a_sigpipe_that_the_program_holds_stays_pending, PLAIN_THREAD | RUN_ONCE) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    struct pair pipe = pipe_pair(0);
    go_fd_close(pipe.near);
    for (int held = 0; held < 2; held++) {
        flood_gives(pipe.far, -EPIPE);
        assert_ok(sigpending(&set));
        assert_int_equal(sigismember(&set, SIGPIPE), held);
        assert_ok(raise(SIGPIPE));
    }
    release_pair(pipe);
}

static ssize_t write_short_under_signal(void *argument) {
    (void)argument;
    return kill(getpid(), SIGPIPE);
}

TEST(a_sigpipe_sent_to_the_process_during_a_short_write_stays_pending,
     PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    assert_ok(goro_without_sigpipe(write_short_under_signal, NULL, 1));
    assert_ok(sigpending(&set));
    assert_true(sigismember(&set, SIGPIPE));
}

TEST(the_wrong_end_of_a_pipe_is_refused_at_once, RUN_ONCE) {
    struct pair pipe = pipe_pair(0);
    read_gives(pipe.far, -EBADF);
    flood_gives(pipe.near, -EBADF);
    accept_gives(pipe.near, -ENOTSOCK);
    assert_int_equal(go_close_write(pipe.far), -ENOTSOCK);
    release_pair(pipe);
}

TEST(files_and_devices_that_cannot_be_polled_are_read_and_written) {
    FILE *temporary = tmpfile();
    go_fd *file = adopt(dup(fileno(temporary))), *null = adopt(open("/dev/null", O_RDWR));
    write_text(file, "contents");
    assert_ok(lseek(go_fd_raw(file), 0, SEEK_SET));
    assert_ok(go_select(go_on_readable(file)));
    expect_text(file, "contents");
    read_gives(file, 0);
    write_text(null, "gone");
    read_gives(null, 0);
    release_pair((struct pair){file, null});
    assert_ok(fclose(temporary));
}

TEST(a_descriptor_that_is_refused_stays_the_callers, RUN_ONCE) {
    struct pair pipe = pipe_pair(0);
    go_fd *twin;
    assert_int_equal(go_fd_adopt(&twin, go_fd_raw(pipe.far)), -EEXIST);
    assert_null(twin);
    write_text(pipe.far, "open");
    release_pair(pipe);
}

TEST(a_blocking_listener_made_elsewhere_accepts_and_closes) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int number = socket(AF_INET, SOCK_STREAM, 0), no_delay = 0;
    assert_ok(bind(number, (struct sockaddr *)&address, sizeof address));
    assert_ok(listen(number, 8));
    struct server server = {.listener = adopt(number)};
    assert_ok(go_local_addr(server.listener, server.address, sizeof server.address));
    struct pair pair = connect_to(&server, "tcp");
    assert_ok(
        getsockopt(go_fd_raw(pair.far), IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof(int)}));
    assert_true(no_delay);

    go_waitgroup acceptor = {0};
    go_wg_go(&acceptor, accept_gives, server.listener, -EBADF);
    assert_blocked(&acceptor);
    go_fd_close(server.listener);
    go_wg_wait(&acceptor);
    go_fd_release(server.listener);
    release_pair(pair);
}

TEST(a_duplicate_can_be_adopted_under_a_number_that_it_had_before) {
    int ends[2];
    assert_ok(pipe(ends));
    for (int round = 0; round < 3; round++) {
        go_fd *fd = adopt(dup2(ends[0], 900));
        go_waitgroup reader = {0};
        go_wg_go(&reader, read_gives, fd, 1);
        assert_blocked(&reader);
        assert_int_equal(write(ends[1], "x", 1), 1);
        go_wg_wait(&reader);
        go_fd_release(fd);
    }
}

TEST(only_a_blocking_named_pipe_waits_for_its_first_writer) {
    for (int i = 0; i < 2; i++) {
        struct pair pipe = named_pipe_pair(0);
        char path[64];
        snprintf(path, sizeof path, "/proc/self/fd/%d", go_fd_raw(pipe.near));
        go_fd_close(pipe.far);
        int number = open(path, O_RDONLY | O_NONBLOCK);
        assert_ok(fcntl(number, F_SETFL, pipe_flags[i]));
        go_fd *latecomer = adopt(number);
        if (pipe_flags[i] == 0) {
            go_waitgroup reader = {0};
            go_wg_go(&reader, expect_text, latecomer, "first");
            await_waiting(GORO_WAIT_IO, 1);
            go_fd *writer = adopt(open(path, O_WRONLY));
            write_text(writer, "first");
            go_fd_release(writer);
            go_wg_wait(&reader);
        }
        read_gives(latecomer, 0);
        go_fd_release(latecomer);
        release_pair(pipe);
    }
}

TEST(a_named_pipe_that_is_open_both_ways_is_read_and_not_written) {
    struct pair pipe = named_pipe_pair(0);
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", go_fd_raw(pipe.near));
    go_fd *both_ways = adopt(open(path, O_RDWR | O_CLOEXEC));
    write_text(pipe.far, "x");
    expect_text(both_ways, "x");
    go_set_deadline(both_ways, go_now() + GO_MS);
    assert_int_equal(go_read(both_ways, path, 1), -ETIMEDOUT);
    go_fd_release(both_ways);
    release_pair(pipe);
}

TEST(no_bytes_move_at_once_and_take_nothing) {
    struct pair full = pipe_pair(0);
    go_waitgroup writer = {0};
    go_wg_go(&writer, flood_gives, full.far, -ETIMEDOUT);
    await_waiting(GORO_WAIT_IO, 1);
    go_set_deadline(full.far, 1);
    go_wg_wait(&writer);
    go_set_deadline(full.far, 0);
    assert_ok(go_write(full.far, NULL, 0));
    release_pair(full);

    struct pair terminal = terminal_pair(0);
    write_text(terminal.far, "end\n\004");
    assert_int_equal(go_read_full(terminal.near, (char[8]){0}, 8), 4);
    assert_ok(go_read(terminal.near, NULL, 0));
    read_gives(terminal.near, 0);
    release_pair(terminal);
}

TEST(an_impossible_buffer_is_refused_and_nothing_moves) {
    struct pair pair = unix_pair(SOCK_DGRAM);
    go_reader *reader = go_reader_new(pair.near, 0);
    write_text(pair.far, "kept");
    for (int null = 0; null < 2; null++) {
        char *buffer = null ? NULL : (char[8]){0};
        size_t size = null ? 8 : (size_t)SSIZE_MAX + 1;
        int error = null ? -EFAULT : -EINVAL;
        assert_int_equal(go_read(pair.near, buffer, size), error);
        assert_int_equal(go_read_full(pair.near, buffer, size), error);
        assert_int_equal(go_read_from(pair.near, buffer, size, NULL), error);
        assert_int_equal(go_reader_read(reader, buffer, size), error);
        assert_int_equal(go_reader_read_full(reader, buffer, size), error);
        assert_int_equal(go_write(pair.far, buffer, size), error);
    }
    expect_text(pair.near, "kept");
    go_reader_free(reader);
    release_pair(pair);
}

TEST(sizes_above_the_kernels_limit_are_whole, RUN_ONCE | NATIVE_ONLY) {
    size_t size = ((size_t)4 << 30) + 1;
    char *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        skip_test("no address space");
    go_fd *null = adopt(open("/dev/null", O_WRONLY));
    assert_int_equal(go_write(null, bytes, size), size);
    struct pair pair = unix_pair(SOCK_DGRAM);
    assert_int_equal(go_write(pair.far, bytes, size), -EMSGSIZE);
    write_text(pair.far, "ab");
    assert_int_equal(go_read(pair.near, bytes, size), 2);
    release_pair(pair);
    go_fd_release(null);
    assert_ok(munmap(bytes, size));
}

TEST(a_call_that_cannot_succeed_fails_without_waiting, NATIVE_ONLY) {
    go_fd *timer = adopt(timerfd_create(CLOCK_MONOTONIC, 0)), *directory = adopt(open("/", O_RDONLY));
    struct pair pipe = named_pipe_pair(0), sockets = unix_pair(SOCK_STREAM);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", go_fd_raw(pipe.near));
    go_fd *location = adopt(open(path, O_PATH));
    flood_gives(timer, -EINVAL);
    read_gives(directory, -EISDIR);
    read_gives(location, -EBADF);
    flood_gives(location, -EBADF);
    accept_gives(sockets.near, -EINVAL);
    release_pair((struct pair){timer, directory});
    release_pair(pipe);
    release_pair(sockets);
    go_fd_release(location);
}

TEST(counters_and_the_kernels_files_are_read_as_records) {
    go_fd *counter = adopt(eventfd(0, 0)), *timer = adopt(timerfd_create(CLOCK_MONOTONIC, 0));
    go_waitgroup readers = {0};
    go_wg_go(&readers, read_gives, counter, 8);
    go_wg_go(&readers, read_gives, timer, 8);
    await_waiting(GORO_WAIT_IO, 2);
    assert_int_equal(go_write(counter, &(uint64_t){1}, 8), 8);
    assert_ok(timerfd_settime(go_fd_raw(timer), 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
    go_wg_wait(&readers);
    release_pair((struct pair){counter, timer});

    go_fd *status = adopt(open("/proc/self/status", O_RDONLY)); // Its size is 0.
    read_gives(status, 64);
    go_fd_release(status);
}

TEST(a_device_that_never_polls_writable_is_written) {
    go_fd *random = adopt(open("/dev/random", O_WRONLY));
    assert_ok(go_select(go_on_writable(random), go_on_default()));
    write_text(random, "entropy");
    go_fd_release(random);
}

TEST(a_sockets_own_timeout_does_not_end_a_read) {
    struct pair pair = unix_pair(SOCK_STREAM);
    struct timeval brief = {.tv_usec = 1};
    assert_ok(setsockopt(go_fd_raw(pair.near), SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief));
    go_set_deadline(pair.near, go_now() + 30 * GO_MS);
    read_gives(pair.near, -ETIMEDOUT);
    release_pair(pair);
}
