#include "support.h"

#include <signal.h>
#include <sys/stat.h>

enum { SIZE = 3 << 20 };

static void produce(go_fd *fd, const char *bytes, size_t size) {
    assert_int_equal(go_write(fd, bytes, size), size);
    assert_ok(go_fd_close(fd));
}

static void consume(go_fd *fd, const char *expected) {
    char *received = malloc(SIZE + 1);
    assert_int_equal(go_read_full(fd, received, SIZE + 1), SIZE);
    assert_ok(memcmp(received, expected, SIZE));
    free(received);
}

static struct pair file_pair(void) {
    char path[] = "/tmp/goro-XXXXXX";
    go_fd *writer = adopt(mkstemp(path));
    struct pair pair = {adopt(open(path, O_RDONLY)), writer};
    assert_ok(unlink(path));
    return pair;
}

// A file has to be written before it is read, and the others at the same time.
static void check_copy(struct pair source, bool from_file, struct pair sink, bool to_file) {
    char *bytes = make_pattern(SIZE);
    go_waitgroup ends = {0};
    go_wg_go(&ends, produce, source.far, bytes, SIZE);
    if (from_file)
        go_wg_wait(&ends);
    if (!to_file)
        go_wg_go(&ends, consume, sink.near, bytes);
    int64_t copied;
    assert_ok(go_copy(sink.far, source.near, &copied));
    assert_int_equal(copied, SIZE);
    go_fd_close(sink.far);
    if (to_file)
        consume(sink.near, bytes);
    go_wg_wait(&ends);
    release_pair(source);
    release_pair(sink);
    free(bytes);
}

TEST(every_byte_arrives_between_any_two_kinds) {
    check_copy(tcp_pair(), false, tcp_pair(), false);
    check_copy(file_pair(), true, tcp_pair(), false);
    check_copy(tcp_pair(), false, file_pair(), true);
    check_copy(pipe_pair(0), false, unix_pair(SOCK_STREAM), false);
    check_copy(unix_pair(SOCK_STREAM | SOCK_NONBLOCK), false, tcp_pair(), false);
}

static void copy_gives(go_fd *to, go_fd *from, int expected, int alternative) {
    int result = go_copy(to, from, NULL);
    assert_int_equal(result == alternative ? expected : result, expected);
}

static void discard(go_fd *fd, size_t size) {
    char *received = malloc(size);
    assert_int_equal(go_read_full(fd, received, size), size);
    free(received);
}

TEST(a_reset_of_either_side_is_an_error_and_no_signal) {
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    go_fd *null = adopt(open("/dev/null", O_WRONLY));
    for (int side = 0; side < 2; side++) {
        struct pair source = tcp_pair(), sink = tcp_pair();
        go_waitgroup copier = {0}, others = {0};
        go_wg_go(&others, flood_gives, source.far, -EBADF);
        go_wg_go(&copier, copy_gives, sink.far, source.near, -ECONNRESET, -EPIPE);
        discard(sink.near, SIZE);
        if (side == 0)
            go_wg_go(&others, go_copy, null, sink.near, NULL);
        reset(side ? sink.near : source.far);
        go_wg_wait(&copier);
        go_fd_close(source.far);
        go_fd_close(sink.near);
        go_wg_wait(&others);
        release_pair(source);
        release_pair(sink);
    }
    go_fd_release(null);
}

static int count_pipes(void) {
    int count = 0;
    struct stat status;
    for (int number = 0; number < 256; number++)
        count += fstat(number, &status) == 0 && S_ISFIFO(status.st_mode);
    return count;
}

TEST(a_copy_that_goes_idle_holds_no_pipe_and_passes_urgent_data) {
    struct pair source = tcp_pair(), sink = tcp_pair();
    char *bytes = make_pattern(SIZE);
    int pipes = count_pipes();
    go_waitgroup copier = {0}, writer = {0};
    go_wg_go(&writer, go_write, source.far, bytes, SIZE);
    go_sleep(10 * GO_MS); // The copy starts on a full buffer.
    go_wg_go(&copier, copy_gives, sink.far, source.near, -ETIMEDOUT, -ETIMEDOUT);
    discard(sink.near, SIZE);
    go_wg_wait(&writer);
    assert_eventually(count_pipes() == pipes);
    assert_int_equal(send(go_fd_raw(source.far), "!", 1, MSG_OOB), 1);
    write_text(source.far, "after");
    expect_text(sink.near, "after");
    go_set_deadline(source.near, 1);
    go_wg_wait(&copier);
    release_pair(source);
    release_pair(sink);
    free(bytes);
}

TEST(a_copy_holds_no_pipe_after_input_that_just_fills_its_buffer) {
    enum { BUFFER_SIZE = 64 << 10 };
    struct pair source = tcp_pair(), sink = tcp_pair();
    char *bytes = make_pattern(BUFFER_SIZE);
    int pipes = count_pipes();
    go_waitgroup copier = {0};
    go_wg_go(&copier, copy_gives, sink.far, source.near, 0, 0);
    for (int round = 0; round < 4; round++) {
        assert_int_equal(go_write(source.far, bytes, BUFFER_SIZE), BUFFER_SIZE);
        discard(sink.near, BUFFER_SIZE);
        assert_eventually(count_waiting(GORO_WAIT_IO) == 1 && count_pipes() == pipes);
    }
    go_fd_close(source.far);
    go_wg_wait(&copier);
    release_pair(source);
    release_pair(sink);
    free(bytes);
}
