// Input that the kernel holds is returned, whatever the runtime has guessed and however busy it is. These
// tests avoid go_fd_raw on the reading end, after which the next read does not guess.
#include "support.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

static bool is_acknowledged(go_fd *fd) {
    int unacknowledged;
    assert_ok(ioctl(go_fd_raw(fd), SIOCOUTQ, &unacknowledged));
    return unacknowledged == 0;
}

// A connection whose near end has had a short read, and has never waited, with `text` in the kernel.
static struct pair drained_pair_with(const char *text) {
    struct pair pair = tcp_pair();
    write_text(pair.far, "first");
    assert_eventually(is_acknowledged(pair.far));
    expect_text(pair.near, "first");
    write_text(pair.far, text);
    assert_eventually(is_acknowledged(pair.far));
    return pair;
}

// The same in two large messages, after so many reads that the next one yields.
static struct pair message_pair_with(const char *text) {
    struct pair pair = unix_pair(SOCK_SEQPACKET);
    for (int i = 0; i < 32; i++) {
        write_text(pair.far, "x");
        expect_text(pair.near, "x");
    }
    size_t half = strlen(text) / 2;
    assert_int_equal(go_write(pair.far, text, half), half);
    write_text(pair.far, text + half);
    return pair;
}

struct limit {
    go_time end;
    bool calling;
    bool began_in_time; // The call was seen under way before the end.
};

// There is one P, so this runs only while the call waits.
static void hold_the_processor(struct limit *limit) {
    limit->began_in_time |= limit->calling && go_now() < limit->end;
    while (limit->calling && go_now() < limit->end + GO_MS)
        continue;
}

static bool reads_bytes(go_fd *fd, go_ctx *ctx, size_t size) {
    static char buffer[8192];
    return go_read_ctx(fd, ctx, buffer, sizeof buffer) == (ssize_t)size;
}

static bool reads_line(go_fd *fd, go_ctx *ctx, size_t size) {
    go_reader *reader = go_reader_new(fd, 0);
    char *line;
    size_t length;
    bool whole = go_reader_line_ctx(reader, ctx, &line, &length) == 1 && length == size - 1;
    go_reader_free(reader);
    return whole;
}

// The limit may pass before the call begins, and then it rightly fails.
static void check_on_busy_processor(struct pair (*make)(const char *),
                                    bool (*reads)(go_fd *, go_ctx *, size_t), bool by_context) {
    char text[5000] = "";
    memset(text, 'x', sizeof text - 2);
    text[sizeof text - 2] = '\n';
    bool succeeded = false;
    for (go_duration patience = GO_MS; !succeeded; patience *= 2) {
        struct pair pair = make(text);
        struct limit limit = {.end = go_now() + patience};
        go_ctx *ctx = by_context ? go_ctx_with_deadline(NULL, limit.end) : NULL;
        go_set_read_deadline(pair.near, by_context ? 0 : limit.end);
        go_waitgroup holder = {0};
        for (int i = 0; i < 4; i++)
            go_wg_go(&holder, hold_the_processor, &limit);
        limit.calling = true;
        succeeded = reads(pair.near, ctx, strlen(text));
        limit.calling = false;
        go_wg_wait(&holder);
        assert_true(succeeded || !limit.began_in_time);
        go_ctx_release(ctx);
        release_pair(pair);
    }
}

static void check_both_limits(struct pair (*make)(const char *), bool (*reads)(go_fd *, go_ctx *, size_t)) {
    go_maxprocs(1);
    for (int round = 0; round < 4; round++)
        check_on_busy_processor(make, reads, round % 2);
}

TEST(a_busy_processor_does_not_time_out_a_read, RUN_ONCE) {
    check_both_limits(drained_pair_with, reads_bytes);
}

TEST(a_busy_processor_does_not_time_out_a_line_that_takes_several_reads, RUN_ONCE) {
    check_both_limits(drained_pair_with, reads_line);
}

TEST(a_busy_processor_does_not_time_out_a_line_in_large_messages, RUN_ONCE) {
    check_both_limits(message_pair_with, reads_line);
}

TEST(a_limit_that_passed_before_the_call_still_fails_it) {
    struct pair pair = drained_pair_with("second");
    go_ctx *expired = go_ctx_with_timeout(NULL, 0);
    assert_int_equal(go_read_ctx(pair.near, expired, &(char){0}, 1), -ETIMEDOUT);
    go_set_read_deadline(pair.near, go_now());
    read_gives(pair.near, -ETIMEDOUT);
    go_set_read_deadline(pair.near, 0);
    expect_text(pair.near, "second");
    go_ctx_release(expired);
    release_pair(pair);
}

static void read_ctx_gives(go_fd *fd, go_ctx *ctx, ssize_t expected) {
    assert_int_equal(go_read_ctx(fd, ctx, &(char){0}, 1), expected);
}

TEST(a_read_that_somebody_has_ended_takes_nothing_that_comes_afterwards) {
    for (int by_context = 0; by_context < 2; by_context++) {
        struct pair pair = drained_pair_with("");
        go_ctx *ctx = go_ctx_with_cancel(NULL);
        go_waitgroup reader = {0};
        go_wg_go(&reader, read_ctx_gives, pair.near, ctx, by_context ? -ECANCELED : -ETIMEDOUT);
        await_waiting(GORO_WAIT_IO, 1);
        if (by_context)
            go_ctx_cancel(ctx);
        else
            go_set_read_deadline(pair.near, 1);
        write_text(pair.far, "x");
        go_wg_wait(&reader);
        go_ctx_release(ctx);
        release_pair(pair);
    }
}

static void raise_low_water_mark(go_fd *fd) {
    assert_ok(setsockopt(go_fd_raw(fd), SOL_SOCKET, SO_RCVLOWAT, &(int){100}, sizeof(int)));
}

TEST(input_below_the_low_water_mark_is_read_after_a_short_read) {
    for (int inherited = 0; inherited < 2; inherited++) {
        struct server server = listen_on("tcp", "127.0.0.1:0");
        if (inherited)
            raise_low_water_mark(server.listener);
        struct pair pair = connect_to(&server, "tcp");
        for (int round = 0; round < 3; round++) {
            if (!inherited && round == 1)
                raise_low_water_mark(pair.far);
            write_text(pair.near, "few");
            assert_eventually(is_acknowledged(pair.near));
            expect_text(pair.far, "few");
        }
        release_pair(pair);
        go_fd_release(server.listener);
    }
}
