#include "support.h"

static void expect_line(go_reader *reader, const char *expected) {
    char *line;
    size_t length;
    assert_int_equal(go_reader_line(reader, &line, &length), 1);
    assert_string_equal(line, expected);
    assert_int_equal(length, strlen(expected));
}

static void line_gives(go_reader *reader, int expected) {
    char *line;
    assert_int_equal(go_reader_line(reader, &line, NULL), expected);
    assert_null(line);
}

static void send_in_pieces(go_fd *fd, const char *text, size_t piece) {
    for (size_t left = strlen(text), size; left; text += size, left -= size, go_yield()) {
        size = left < piece ? left : piece;
        assert_int_equal(go_write(fd, text, size), size);
    }
    go_fd_release(fd);
}

// The reader has the only reference to its end.
static go_reader *reader_of(const char *text, size_t piece, size_t limit) {
    struct pair pair = unix_pair(SOCK_STREAM);
    go(send_in_pieces, pair.far, text, piece);
    go_reader *reader = go_reader_new(pair.near, limit);
    go_fd_release(pair.near);
    return reader;
}

TEST(lines_are_the_same_however_they_arrive) {
    for (size_t piece = 1; piece < 50; piece += 3) {
        go_reader *reader = reader_of("a\n\n12345\r\n123456\nb\rc\n1234567890123\r\nend", piece, 5);
        expect_line(reader, "a");
        expect_line(reader, "");
        expect_line(reader, "12345");
        line_gives(reader, -EMSGSIZE);
        expect_line(reader, "b\rc");
        line_gives(reader, -EMSGSIZE);
        expect_line(reader, "end");
        line_gives(reader, 0);
        line_gives(reader, 0);
        go_reader_free(reader);
    }
}

TEST(the_buffer_grows_to_a_line_of_exactly_the_limit) {
    static const size_t limits[] = {1022, 1023, 1024, 16382, 16383, 16384, 16385, 100000};
    for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
        int limit = (int)limits[i];
        char *text, *longest;
        assert_true(asprintf(&text, "x\n%*d\r\n%*d\n%*d", limit, 1, limit + 1, 2, limit, 1) > 0);
        assert_true(asprintf(&longest, "%*d", limit, 1) > 0);
        go_reader *reader = reader_of(text, 3000, limits[i]);
        expect_line(reader, "x");
        expect_line(reader, longest);
        line_gives(reader, -EMSGSIZE);
        expect_line(reader, longest);
        go_reader_free(reader);
        free(text);
        free(longest);
    }
}

TEST(an_endless_line_is_refused_at_the_limit, RUN_ONCE) {
    go_fd *zeros = adopt(open("/dev/zero", O_RDONLY));
    go_reader *reader = go_reader_new(zeros, 0);
    line_gives(reader, -EMSGSIZE);
    go_reader_free(reader);
    go_fd_release(zeros);
}

TEST(part_of_a_line_survives_a_timeout_and_is_no_line_after_a_reset) {
    struct pair pair = tcp_pair();
    go_reader *reader = go_reader_new(pair.near, 0);
    write_text(pair.far, "first ");
    go_set_deadline(pair.near, go_now() + 5 * GO_MS);
    line_gives(reader, -ETIMEDOUT);
    go_set_deadline(pair.near, 0);
    write_text(pair.far, "line\nsecond");
    expect_line(reader, "first line");
    reset(pair.far);
    line_gives(reader, -ECONNRESET);
    assert_int_equal(go_reader_buffered(reader), 6);
    go_reader_free(reader);
    release_pair(pair);
}

TEST(lines_and_bytes_can_be_mixed) {
    for (size_t piece = 1; piece < 30; piece += 7) {
        go_reader *reader = reader_of("head\nbody\n!tail\nxyz", piece, 0);
        char buffer[8] = "";
        expect_line(reader, "head");
        assert_int_equal(go_reader_read_full(reader, buffer, 5), 5);
        assert_string_equal(buffer, "body\n");
        assert_int_equal(go_reader_read(reader, buffer, 1), 1);
        expect_line(reader, "tail");
        assert_int_equal(go_reader_read_full(reader, buffer, sizeof buffer), 3);
        assert_int_equal(go_reader_read_full(reader, buffer, sizeof buffer), 0);
        go_reader_free(reader);
    }
}

static void read_in_two_pieces(go_reader *reader, go_ctx *ctx, bool as_line) {
    char *line, bytes[4];
    if (as_line)
        assert_int_equal(go_reader_line_ctx(reader, ctx, &line, NULL), 1);
    else
        assert_int_equal(go_reader_read_full_ctx(reader, ctx, bytes, sizeof bytes), sizeof bytes);
}

static bool is_empty(go_fd *fd) {
    return recv(go_fd_raw(fd), &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) < 0;
}

TEST(a_call_that_reads_again_outlives_the_last_release_of_its_context) {
    struct pair pair = unix_pair(SOCK_STREAM);
    go_reader *reader = go_reader_new(pair.near, 0);
    for (int as_line = 0; as_line < 2; as_line++) {
        go_ctx *ctx = go_ctx_without_cancel(NULL); // Its release ends no wait.
        go_waitgroup call = {0};
        go_wg_go(&call, read_in_two_pieces, reader, ctx, as_line);
        await_waiting(GORO_WAIT_IO, 1);
        go_ctx_release(ctx);
        go_ctx *successor = go_ctx_with_timeout(NULL, 0); // It is likely to get the same memory.
        write_text(pair.far, "ab");
        assert_eventually(is_empty(pair.near));
        write_text(pair.far, "c\n");
        go_wg_wait(&call);
        go_ctx_release(successor);
    }
    go_reader_free(reader);
    release_pair(pair);
}
