#include "support.h"

TEST(terminal_lines_that_share_an_edge_are_all_seen) {
    struct pair terminal = terminal_pair(0);
    go_set_deadline(terminal.near, go_now() + GO_MS);
    read_gives(terminal.near, -ETIMEDOUT);
    go_set_deadline(terminal.near, 0);

    write_text(terminal.far, "one\ntwo\nend\n\004more\n"); // The terminal reports Ctrl-D once.
    go_sleep(5 * GO_MS);
    expect_text(terminal.near, "one\n");
    expect_text(terminal.near, "two\n");
    char buffer[16];
    assert_int_equal(go_read_full(terminal.near, buffer, sizeof buffer), 4);
    read_gives(terminal.near, 0);
    expect_text(terminal.near, "more\n");
    release_pair(terminal);
}

TEST(a_read_ends_when_the_terminals_own_timer_does) {
    struct pair terminal = terminal_pair(0);
    for (int tenths = 0; tenths < 2; tenths++) {
        set_raw(terminal.near, 0, tenths);
        go_time start = go_now();
        read_gives(terminal.near, 0);
        assert_true(go_now() - start >= tenths * 100 * GO_MS);
    }
    set_raw(terminal.near, 0, 255);
    go_waitgroup reader = {0};
    go_wg_go(&reader, read_gives, terminal.near, 1);
    await_waiting(GORO_WAIT_IO, 1);
    write_text(terminal.far, "x");
    go_wg_wait(&reader);
    go_set_deadline(terminal.near, go_now() + GO_MS);
    read_gives(terminal.near, -ETIMEDOUT);
    release_pair(terminal);
}

TEST(the_flag_at_adoption_decides_whether_the_timer_applies) {
    for (int blocking = 0; blocking < 2; blocking++) {
        struct pair terminal = terminal_pair(blocking ? 0 : O_NONBLOCK);
        set_raw(terminal.near, 0, 1);
        assert_ok(fcntl(go_fd_raw(terminal.near), F_SETFL, blocking ? O_NONBLOCK : 0));
        go_set_deadline(terminal.near, go_now() + (blocking ? 10 * GO_SECOND : 200 * GO_MS));
        read_gives(terminal.near, blocking ? 0 : -ETIMEDOUT);
        release_pair(terminal);
    }
}

TEST(the_timer_is_not_the_masters) {
    struct pair terminal = terminal_pair(0);
    set_raw(terminal.near, 0, 0);
    go_set_deadline(terminal.far, go_now() + 10 * GO_MS);
    read_gives(terminal.far, -ETIMEDOUT);
    release_pair(terminal);
}

TEST(a_wait_for_the_least_count_ends_with_the_timer_or_the_deadline) {
    struct pair terminal = terminal_pair(0);
    set_raw(terminal.near, 5, 255);
    write_text(terminal.far, "ab");
    settle(terminal.near, POLLIN);
    go_set_deadline(terminal.near, go_now() + 10 * GO_MS);
    read_gives(terminal.near, -ETIMEDOUT);
    go_set_deadline(terminal.near, 0);
    set_raw(terminal.near, 5, 1);
    expect_text(terminal.near, "ab");
    release_pair(terminal);
}

static void reads_one_byte(go_fd *fd) {
    assert_int_equal(go_read(fd, &(char){0}, 1), 1);
}

TEST(a_read_of_less_than_the_least_count_ends_when_it_is_full) {
    struct pair terminal = terminal_pair(0);
    set_raw(terminal.near, 5, 0);
    go_waitgroup reader = {0};
    go_wg_go(&reader, reads_one_byte, terminal.near);
    await_waiting(GORO_WAIT_IO, 1);
    write_text(terminal.far, "x");
    go_wg_wait(&reader);
    release_pair(terminal);
}

TEST(output_is_processed_and_complete) {
    enum { LINES = 20000 };
    struct pair terminal = terminal_pair(0);
    static char sent[LINES][4], received[LINES][5];
    for (int i = 0; i < LINES; i++)
        memcpy(sent[i], "a\tb\n", sizeof sent[i]);
    go_waitgroup writer = {0};
    go_wg_go(&writer, go_write, terminal.near, &sent, sizeof sent);
    assert_int_equal(go_read_full(terminal.far, received, sizeof received), sizeof received);
    for (int i = 0; i < LINES; i++)
        assert_memory_equal(received[i], "a\tb\r\n", sizeof received[i]);
    go_wg_wait(&writer);
    release_pair(terminal);
}

TEST(a_hang_up_ends_a_read_on_either_side) {
    for (int on_master = 0; on_master < 2; on_master++) {
        struct pair terminal = terminal_pair(0);
        set_raw(terminal.near, 5, 0);
        go_waitgroup reader = {0};
        go_wg_go(&reader, read_gives, on_master ? terminal.far : terminal.near, on_master ? -EIO : 0);
        await_waiting(GORO_WAIT_IO, 1);
        go_fd_close(on_master ? terminal.near : terminal.far);
        go_wg_wait(&reader);
        release_pair(terminal);
    }
}
