// Another holder of a descriptor may clear or set O_NONBLOCK at any time, or take its input first.
#include "support.h"
#include "support/system.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

static void set_flags(go_fd *fd, int flags) {
    assert_ok(fcntl(go_fd_raw(fd), F_SETFL, flags));
}

static void flood_lines_gives(go_fd *fd, ssize_t expected) {
    static const char line[] = "a line\twith what a terminal expands\n";
    char lines[200 * (sizeof line - 1)];
    for (size_t i = 0; i < sizeof lines; i++)
        lines[i] = line[i % (sizeof line - 1)];
    ssize_t result;
    while ((result = go_write(fd, lines, sizeof lines)) > 0)
        continue;
    assert_int_equal(result, expected);
}

static void count_gives(go_fd *fd, ssize_t expected) {
    ssize_t result;
    while ((result = go_write(fd, &(uint64_t){UINT64_MAX - 1}, sizeof(uint64_t))) > 0)
        continue;
    assert_int_equal(result, expected);
}

static void accepts(go_fd *listener, ssize_t expected) {
    accept_gives(listener, (int)expected);
}

// `fd` was non-blocking when its handle was made.
static void check_calls_end(go_fd *fd, void (*call)(go_fd *, ssize_t)) {
    set_flags(fd, 0);
    for (int closing = 0; closing < 2; closing++) {
        go_waitgroup calls = {0};
        assert_ok(go_set_deadline(fd, 0));
        go_wg_go(&calls, call, fd, closing ? -EBADF : -ETIMEDOUT);
        await_waiting(GORO_WAIT_IO, 1);
        assert_blocked(&calls);
        assert_false(fcntl(go_fd_raw(fd), F_GETFL) & O_NONBLOCK);
        assert_ok(closing ? go_fd_close(fd) : go_set_deadline(fd, 1));
        go_wg_wait(&calls);
    }
}

static void check_both_ends(struct pair (*make)(int flags)) {
    for (int writing = 0; writing < 2; writing++) {
        struct pair pair = make(O_NONBLOCK);
        check_calls_end(writing ? pair.far : pair.near, writing ? flood_lines_gives : read_gives);
        release_pair(pair);
    }
}

static void check_alone(go_fd *fd, void (*call)(go_fd *, ssize_t)) {
    check_calls_end(fd, call);
    go_fd_release(fd);
}

TEST(calls_end_on_a_listener_that_was_made_blocking) {
    check_alone(listen_on("tcp", "127.0.0.1:0").listener, accepts);
}

TEST(calls_end_on_a_pipe_that_was_made_blocking) {
    check_both_ends(pipe_pair);
    check_both_ends(named_pipe_pair);
}

TEST(calls_end_on_a_pipe_where_the_kernel_lacks_a_flag_for_one_call, NATIVE_ONLY) {
    refuse_system_call(SYS_preadv2, ENOSYS);
    refuse_system_call(SYS_pwritev2, EOPNOTSUPP);
    check_both_ends(pipe_pair);
}

static struct pair raw_terminal_pair(int flags) {
    struct pair pair = terminal_pair(flags);
    set_raw(pair.near, 1, 0);
    return pair;
}

static struct pair reversed_terminal_pair(int flags) {
    struct pair pair = terminal_pair(flags);
    return (struct pair){pair.far, pair.near};
}

TEST(calls_end_on_both_sides_of_a_terminal_that_was_made_blocking) {
    check_both_ends(raw_terminal_pair);
    check_both_ends(reversed_terminal_pair);
}

TEST(calls_end_on_other_descriptors_that_were_made_blocking) {
    check_alone(adopt(eventfd(0, EFD_NONBLOCK)), read_gives);
    check_alone(adopt(eventfd(0, EFD_NONBLOCK)), count_gives);
    check_alone(adopt(inotify_init1(IN_NONBLOCK)), read_gives);
}

static void copy_gives(go_fd *to, go_fd *from, int expected) {
    assert_int_equal(go_copy(to, from, NULL), expected);
}

TEST(a_copy_that_splices_ends_when_its_sockets_were_made_blocking) {
    for (int stalled_sink = 0; stalled_sink < 2; stalled_sink++) {
        struct pair source = tcp_pair(), sink = tcp_pair();
        go_fd *stalled = stalled_sink ? sink.far : source.near;
        set_flags(stalled, 0);
        char *bytes = calloc(1, FLOOD_SIZE);
        go_waitgroup copier = {0}, writer = {0};
        go_wg_go(&writer, go_write, source.far, bytes, FLOOD_SIZE);
        await_waiting(GORO_WAIT_IO, 1);
        go_wg_go(&copier, copy_gives, sink.far, source.near, -EBADF);
        if (!stalled_sink)
            assert_int_equal(go_read_full(sink.near, bytes, FLOOD_SIZE), FLOOD_SIZE);
        await_waiting(GORO_WAIT_IO, 1 + stalled_sink);
        assert_ok(go_fd_close(stalled));
        go_wg_wait(&copier);
        go_fd_close(source.far);
        go_wg_wait(&writer);
        release_pair(source);
        release_pair(sink);
        free(bytes);
    }
}

TEST(a_copy_loses_nothing_when_flags_change_under_its_splices) {
    enum { PART = 1 << 20, PARTS = FLOOD_SIZE / PART };
    static const int flags[] = {O_NONBLOCK, O_NONBLOCK | O_APPEND, O_NONBLOCK, 0};
    struct pair source = tcp_pair(), sink = tcp_pair();
    char *sent = make_pattern(FLOOD_SIZE), *received = malloc(PART);
    go_waitgroup writer = {0}, copier = {0};
    go_wg_go(&writer, go_write, source.far, sent, FLOOD_SIZE);
    go_wg_go(&copier, copy_gives, sink.far, source.near, 0);
    go_set_deadline(sink.near, go_now() + 20 * GO_SECOND);
    for (size_t part = 0; part < PARTS; part++) {
        set_flags(sink.far, flags[part / 4 % 4]);
        assert_int_equal(go_read_full(sink.near, received, PART), PART);
        assert_ok(memcmp(received, sent + part * PART, PART));
    }
    go_wg_wait(&writer);
    go_fd_close(source.far);
    go_wg_wait(&copier);
    release_pair(source);
    release_pair(sink);
    free(sent);
    free(received);
}

static void take_until_cancelled(go_fd *fd, go_ctx *ctx, atomic_int *taken) {
    ssize_t result;
    while ((result = go_read_ctx(fd, ctx, &(char){0}, 1)) == 1)
        ++*taken;
    assert_int_equal(result, -ECANCELED);
}

TEST(a_read_ends_when_a_rival_takes_its_input) {
    enum { RIVALS = 4, ROUNDS = 300 };
    for (int named = 0; named < 2; named++) {
        struct pair pipe = named ? named_pipe_pair(0) : pipe_pair(0);
        go_fd *handles[RIVALS];
        atomic_int taken = 0;
        for (int i = 0; i < RIVALS; i++)
            handles[i] = adopt(dup(go_fd_raw(pipe.near)));
        for (int round = 1; round <= ROUNDS; round++) {
            go_ctx *ctx = go_ctx_with_cancel(NULL);
            go_waitgroup rivals = {0};
            write_text(pipe.far, "x");
            for (int i = 0; i < RIVALS; i++)
                go_wg_go(&rivals, take_until_cancelled, handles[i], ctx, &taken);
            assert_eventually(atomic_load(&taken) == round);
            go_ctx_cancel(ctx);
            go_wg_wait(&rivals);
            go_ctx_release(ctx);
        }
        for (int i = 0; i < RIVALS; i++)
            go_fd_release(handles[i]);
        release_pair(pipe);
    }
}
