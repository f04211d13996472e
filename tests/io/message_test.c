// Empty and large messages, through every call that reads.
#include "support.h"

enum { LARGE = 100 << 10 }; // More than the buffers of go_copy and go_reader.

static const int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};

static struct pair pair_holding(int type, const char *const messages[]) {
    struct pair pair = unix_pair(type);
    for (; *messages; messages++)
        write_text(pair.far, *messages);
    return pair;
}

TEST(a_read_of_no_bytes_takes_no_message_and_waits_for_nothing) {
    for (int i = 0; i < 2; i++) {
        struct pair pair = pair_holding(types[i], (const char *[]){"kept", NULL});
        assert_ok(go_read(pair.near, NULL, 0));
        assert_ok(go_read_full(pair.near, NULL, 0));
        expect_text(pair.near, "kept");
        go_waitgroup reader = {0};
        go_wg_go(&reader, read_gives, pair.near, -EBADF);
        await_waiting(GORO_WAIT_IO, 1);
        assert_ok(go_read(pair.near, NULL, 0));
        go_fd_close(pair.near);
        go_wg_wait(&reader);
        assert_int_equal(go_read(pair.near, NULL, 0), -EBADF);
        release_pair(pair);
    }
}

TEST(a_full_read_passes_over_empty_messages) {
    for (int i = 0; i < 2; i++) {
        struct pair pair = pair_holding(types[i], (const char *[]){"", "ab", "", "cd", "", "e", "", NULL});
        if (types[i] == SOCK_SEQPACKET)
            go_fd_close(pair.far);
        char buffer[4];
        assert_int_equal(go_read_full(pair.near, buffer, 4), 4);
        assert_memory_equal(buffer, "abcd", 4);
        if (types[i] == SOCK_SEQPACKET) {
            assert_int_equal(go_read_full(pair.near, buffer, 4), 1);
            assert_ok(go_read_full(pair.near, buffer, 4));
        }
        release_pair(pair);
    }
}

static void copies(go_fd *to, go_fd *from, int64_t expected, int error) {
    int64_t copied;
    assert_int_equal(go_copy(to, from, &copied), error);
    assert_int_equal(copied, expected);
    go_fd_close(to);
}

TEST(a_copy_keeps_every_message_whole_up_to_the_end) {
    static const size_t sizes[] = {0, 1, LARGE, 0, 2, 0, 0};
    char *sent = make_pattern(LARGE), *received = malloc(LARGE);
    for (int i = 0; i < 2; i++) {
        struct pair source = unix_pair(types[i]), sink = unix_pair(SOCK_DGRAM);
        for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++)
            assert_int_equal(go_write(source.far, sent, sizes[k]), sizes[k]);
        go_fd_close(source.far);
        go_waitgroup copier = {0};
        go_wg_go(&copier, copies, sink.far, source.near, LARGE + 3, types[i] == SOCK_DGRAM ? -EBADF : 0);
        if (types[i] == SOCK_DGRAM) {
            await_waiting(GORO_WAIT_IO, 1);
            go_fd_close(source.near);
        }
        go_wg_wait(&copier);
        for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++) {
            assert_int_equal(recv(go_fd_raw(sink.near), received, LARGE, MSG_DONTWAIT), sizes[k]);
            assert_ok(memcmp(received, sent, sizes[k]));
        }
        assert_int_equal(recv(go_fd_raw(sink.near), received, LARGE, MSG_DONTWAIT), -1);
        release_pair(source);
        release_pair(sink);
    }
    free(sent);
    free(received);
}

TEST(a_copy_cuts_a_stream_into_datagrams_that_udp_can_carry) {
    go_fd *receiver, *sender;
    char address[GO_ADDR_MAX];
    assert_ok(go_listen_packet(&receiver, "udp", "127.0.0.1:0"));
    assert_ok(go_local_addr(receiver, address, sizeof address));
    assert_ok(go_dial(&sender, NULL, "udp", address));
    FILE *temporary = tmpfile();
    go_fd *file = adopt(dup(fileno(temporary)));
    assert_ok(ftruncate(go_fd_raw(file), LARGE));
    copies(sender, file, LARGE, 0);
    release_pair((struct pair){receiver, sender});
    go_fd_release(file);
    assert_ok(fclose(temporary));
}

TEST(a_reader_joins_messages_of_any_size) {
    char *large = memset(calloc(1, LARGE + 1), 'x', LARGE), *line, bytes[4];
    const char *messages[] = {"", "on", "", "e\nab", "", "cdtwo\n", large, "\nef", NULL};
    struct pair pair = pair_holding(SOCK_SEQPACKET, messages);
    go_fd_close(pair.far);
    go_reader *reader = go_reader_new(pair.near, LARGE);
    assert_int_equal(go_reader_line(reader, &line, NULL), 1);
    assert_string_equal(line, "one");
    assert_int_equal(go_reader_read_full(reader, bytes, 4), 4);
    assert_memory_equal(bytes, "abcd", 4);
    assert_int_equal(go_reader_line(reader, &line, NULL), 1);
    assert_string_equal(line, "two");
    assert_int_equal(go_reader_read_full(reader, large, LARGE - 1), LARGE - 1);
    assert_int_equal(go_reader_line(reader, &line, NULL), 1);
    assert_string_equal(line, "x");
    assert_int_equal(go_reader_read_full(reader, bytes, 4), 2);
    assert_ok(go_reader_read(reader, bytes, 4));
    go_reader_free(reader);
    release_pair(pair);
    free(large);
}

TEST(a_reset_of_a_packet_connection_never_looks_like_a_clean_end) {
    struct pair pair = pair_holding(SOCK_SEQPACKET, (const char *[]){"unread", NULL});
    go_fd_close(pair.near);
    read_gives(pair.far, -ECONNRESET);
    read_gives(pair.far, -ECONNRESET);
    release_pair(pair);
}

static ssize_t read_in_way(int way, go_fd *fd) {
    char bytes[4];
    if (way < 3)
        return way == 0 ? go_read_from(fd, bytes, 4, NULL)
                        : (way == 1 ? go_read_full(fd, bytes, 4) : go_copy(fd, fd, NULL));
    go_reader *reader = go_reader_new(fd, 0);
    ssize_t result = go_reader_read(reader, bytes, 4);
    go_reader_free(reader);
    return result;
}

TEST(a_datagram_socket_has_no_end_though_its_reading_half_is_closed) {
    for (int udp = 0; udp < 2; udp++) {
        go_fd *fd, *sender;
        char address[GO_ADDR_MAX];
        const char *network = udp ? "udp" : "unixgram";
        assert_ok(go_listen_packet(&fd, network, udp ? "127.0.0.1:0" : ""));
        assert_ok(go_local_addr(fd, address, sizeof address));
        assert_ok(go_dial(&sender, NULL, network, address));
        write_text(sender, "");
        settle(fd, POLLIN);
        go_close_read(fd);
        go_set_deadline(fd, go_now() + 20 * GO_MS);
        assert_int_equal(go_read_full(fd, address, 4), -ETIMEDOUT);
        go_set_deadline(fd, 0);
        recv(go_fd_raw(fd), address, 1, MSG_DONTWAIT); // In case that call began too late to take it.
        for (int way = 0; way < 4; way++) {
            go_set_deadline(fd, go_now() + 5 * GO_MS);
            assert_int_equal(read_in_way(way, fd), -ETIMEDOUT);
        }
        release_pair((struct pair){fd, sender});
    }
}
