// Sockets, and the bytes and lines that go through them.
#include "scaling/scaling.h"

#include <string.h>

enum { PIECE = 256 };

static go_fd *listener, *near, *far;
static char address[GO_ADDR_MAX];

static void open_pair(go_fd **one, go_fd **other) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        fail("socketpair", errno);
    check("go_fd_adopt", go_fd_adopt(one, ends[0]));
    check("go_fd_adopt", go_fd_adopt(other, ends[1]));
}

static void connect_ends(ANY_SIZE) {
    open_pair(&near, &far);
}

static void listen_on_loopback(ANY_SIZE) {
    check("go_listen", go_listen(&listener, "tcp", "127.0.0.1:0"));
    check("go_local_addr", go_local_addr(listener, address, sizeof address));
}

static int accept_one(long member, go_ctx *ctx) {
    go_fd *connection;
    char peer[GO_ADDR_MAX];
    check("go_accept", go_accept_ctx(&connection, listener, ctx));
    go_defer(go_fd_release, connection);
    check("go_remote_addr", go_remote_addr(connection, peer, sizeof peer));
    return wait_at_gate(member, ctx);
}

static void dial_each(long n) {
    go_fd **connections = allocate(n, sizeof(go_fd *));
    for (long i = 0; i < n; i++)
        check("go_dial", go_dial(&connections[i], NULL, "tcp", address));
    for (long i = 0; i < n; i++)
        go_fd_release(connections[i]);
    free(connections);
    open_gate(n);
}

static void bind_to_loopback(ANY_SIZE) {
    check("go_listen_packet", go_listen_packet(&near, "udp", "127.0.0.1:0"));
    check("go_listen_packet", go_listen_packet(&far, "udp", "127.0.0.1:0"));
    check("go_local_addr", go_local_addr(near, address, sizeof address));
}

static int answer_datagram(ANY_MEMBER, go_ctx *ctx) {
    (void)ctx;
    char byte;
    go_addr from;
    check("go_read_from", go_read_from(near, &byte, 1, &from));
    return go_write_to(near, &byte, 1, &from) != 1;
}

static void ask_each(long n) {
    for (long i = 0; i < n; i++) {
        go_addr to;
        check("go_resolve", go_resolve(&to, NULL, "udp", address));
        check("go_write_to", go_write_to(far, "?", 1, &to));
        check("go_read", go_read(far, &(char){0}, 1));
    }
}

static int write_message(ANY_MEMBER, go_ctx *ctx) {
    static const char message[16 * PIECE];
    return go_write_ctx(near, ctx, message, sizeof message) != sizeof message;
}

static void read_messages(long n) {
    char message[16 * PIECE];
    for (long i = 0; i < n; i++)
        check("go_read_full", go_read_full(far, message, sizeof message));
}

static int poll_for_input(ANY_MEMBER, go_ctx *ctx) {
    return !(go_poll(ctx, go_fd_raw(near), POLLIN) & POLLIN);
}

// Each byte that is read gives the socket room to write, which is nothing to those who wait for input.
static void write_past_pollers(long n) {
    enum { OVERFLOW = 256 }; // messages that fill the socket, so that the poller learns to watch for room
    go_waitgroup writers = {0};
    for (long i = 0; i < OVERFLOW; i++)
        go_wg_go(&writers, write_message, i, NULL);
    go_sleep(GO_MS);
    read_messages(OVERFLOW);
    go_wg_wait(&writers);
    start_clock();
    for (long i = 0; i < n; i++) {
        check("go_write", go_write(near, "", 1));
        check("go_read", go_read(far, &(char){0}, 1));
        go_sleep(GO_US); // lets the poller run
    }
    go_close_write(far);
}

// In the rest, an item is one piece. The reader gets each by itself.
static void write_pieces(long n) {
    char piece[PIECE];
    memset(piece, 'x', sizeof piece);
    for (long i = 0; i < n; i++) {
        check("go_write", go_write(near, piece, sizeof piece));
        go_sleep(GO_US);
    }
    go_close_write(near);
}

static go_reader *reader_of_pieces(long n, size_t limit) {
    connect_ends(n);
    go(write_pieces, n);
    return go_reader_new(far, limit);
}

static int64_t long_line(long n) {
    go_reader *reader = reader_of_pieces(n, n * PIECE);
    char *line;
    size_t length;
    check("go_reader_line", go_reader_line(reader, &line, &length));
    go_reader_free(reader);
    return (int64_t)length / PIECE;
}

static int64_t overlong_line(long n) {
    go_reader *reader = reader_of_pieces(n, n * PIECE / 2);
    char *line;
    int refusal = go_reader_line(reader, &line, NULL), rest = go_reader_line(reader, &line, NULL);
    go_reader_free(reader);
    return refusal == -EMSGSIZE && rest == 0 ? n : 0;
}

static int64_t long_record(long n) {
    go_reader *reader = reader_of_pieces(n, 0);
    char *record = allocate(n, PIECE);
    long length = check("go_reader_read_full", go_reader_read_full(reader, record, n * PIECE));
    go_reader_free(reader);
    free(record);
    return length / PIECE;
}

static void write_and_end(const char *text, size_t size) {
    check("go_write", go_write(near, text, size));
    go_close_write(near);
}

static void copy_and_end(go_fd *to) {
    check("go_copy", go_copy(to, far, NULL));
    go_close_write(to);
}

// One write, through a copy: a line of n pieces grows the reader's buffer, and n short ones follow it.
static int64_t lines_after_long_one(long n) {
    size_t size = 2 * n * PIECE;
    char *text = memset(allocate(size, 1), 'x', size), *line;
    for (long i = n + 1; i <= 2 * n; i++)
        text[i * PIECE - 1] = '\n';
    go_fd *to, *from;
    connect_ends(n);
    open_pair(&to, &from);
    go(write_and_end, text, size);
    go(copy_and_end, to);
    go_reader *reader = go_reader_new(from, size);
    int64_t lines = 0;
    while (check("go_reader_line", go_reader_line(reader, &line, NULL)))
        lines++;
    go_reader_free(reader);
    free(text);
    return lines;
}

const struct job stream_jobs[] = {
    RELEASED("connections", 1000, listen_on_loopback, accept_one, dial_each),
    RELEASED("datagram-readers", 5000, bind_to_loopback, answer_datagram, ask_each),
    RELEASED("fd-writers", CROWD, connect_ends, write_message, read_messages),
    RELEASED("writes-past-pollers", 5000, connect_ends, poll_for_input, write_past_pollers),
    {"long-line", 10000, .run = long_line},
    {"overlong-line", 10000, .run = overlong_line},
    {"long-record", 10000, .run = long_record},
    {"lines-after-long-one", 50000, .run = lines_after_long_one},
    {0},
};
