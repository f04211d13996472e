// Common calls do not pay for the checks that a blocking descriptor needs.
#include "support.h"
#include "support/system.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// This program has its own poll, fcntl and pipe2, which count their calls.
static atomic_int polls, flag_reads, pipes;

int poll(struct pollfd *polled, nfds_t count, int milliseconds) {
    polls++;
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * GO_MS};
    return (int)syscall(SYS_ppoll, polled, count, milliseconds < 0 ? NULL : &limit, NULL, 0);
}

int fcntl(int number, int command, ...) {
    va_list rest;
    va_start(rest, command);
    long argument = command == F_GETFL ? 0 : va_arg(rest, long);
    va_end(rest);
    flag_reads += command == F_GETFL;
    return (int)syscall(SYS_fcntl, number, command, argument);
}

int pipe2(int ends[2], int flags) {
    pipes++;
    return (int)syscall(SYS_pipe2, ends, flags);
}

static int checks_for_accept(const struct server *server) {
    go_fd *client;
    assert_ok(go_dial(&client, NULL, "unix", server->address));
    polls = flag_reads = 0;
    accept_gives(server->listener, 0);
    go_fd_release(client);
    return polls + flag_reads;
}

TEST(an_accept_checks_the_flags_only_once_the_listener_may_be_shared, RUN_ONCE) {
    for (int forking = 0; forking < 2; forking++) {
        struct server server = listen_on("unix", "");
        assert_int_equal(checks_for_accept(&server), 0);
        if (!forking)
            go_fd_raw(server.listener);
        else if (fork() == 0)
            _exit(0);
        else
            wait(NULL);
        assert_int_equal(checks_for_accept(&server), 1);
        go_fd_release(server.listener);
    }
}

TEST(a_write_to_a_non_blocking_terminal_or_named_pipe_is_not_cut_up, RUN_ONCE) {
    static char lines[32 << 10];
    memset(lines, '\n', sizeof lines);
    struct pair terminal = terminal_pair(O_NONBLOCK), pipe = named_pipe_pair(O_NONBLOCK);
    polls = flag_reads = 0;
    assert_int_equal(go_write(terminal.near, lines, 100), 100);
    write_text(pipe.far, "x");
    assert_int_equal(go_write(pipe.far, lines, sizeof lines), sizeof lines);
    assert_in_range(polls + flag_reads, 0, 3);
    release_pair(terminal);
    release_pair(pipe);
}

TEST(a_read_of_a_blocking_named_pipe_needs_no_check_and_no_descriptor, RUN_ONCE) {
    go_maxprocs(1); // So that no further poller opens.
    struct pair both[] = {named_pipe_pair(0), named_pipe_pair(0)};
    long descriptors = open_descriptor_count();
    polls = flag_reads = pipes = 0;
    for (int i = 0; i < 10; i++) {
        assert_int_equal(write(go_fd_raw(both[i % 2].far), "x", 1), 1);
        expect_text(both[i % 2].near, "x");
    }
    assert_int_equal(polls + flag_reads + pipes, 0);
    assert_int_equal(open_descriptor_count(), descriptors);
    release_pair(both[0]);
    release_pair(both[1]);
}

TEST(a_copy_to_a_socket_of_the_librarys_splices_without_checks, RUN_ONCE) {
    enum { SIZE = 4 << 20 };
    struct server server = listen_on("unix", "");
    struct pair pair = connect_to(&server, "unix");
    FILE *temporary = tmpfile();
    go_fd *file = adopt(dup(fileno(temporary)));
    assert_ok(ftruncate(go_fd_raw(file), SIZE));
    char *received = malloc(SIZE);
    polls = flag_reads = 0;
    go_waitgroup reader = {0};
    go_wg_go(&reader, go_read_full, pair.far, received, SIZE);
    assert_ok(go_copy(pair.near, file, NULL));
    go_wg_wait(&reader);
    assert_in_range(polls + flag_reads, 0, 2);
    release_pair(pair);
    release_pair((struct pair){server.listener, file});
    assert_ok(fclose(temporary));
    free(received);
}
