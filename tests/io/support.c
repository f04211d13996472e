#include "support.h"

#include <sys/stat.h>
#include <termios.h>

const char *private_address(void) {
    static char address[32];
    int id = getpid(); // Below 2^22.
    snprintf(address, sizeof address, "127.%d.%d.%d:0", 1 + (id >> 16), id >> 8 & 255, id & 255);
    return address;
}

struct server listen_on(const char *network, const char *address) {
    struct server server;
    assert_ok(go_listen(&server.listener, network, address));
    assert_ok(go_local_addr(server.listener, server.address, sizeof server.address));
    return server;
}

struct pair connect_to(const struct server *server, const char *network) {
    struct pair pair;
    assert_ok(go_dial(&pair.near, NULL, network, server->address));
    assert_ok(go_accept(&pair.far, server->listener));
    return pair;
}

struct pair tcp_pair(void) {
    struct server server = listen_on("tcp", "127.0.0.1:0");
    struct pair pair = connect_to(&server, "tcp");
    go_fd_release(server.listener);
    return pair;
}

go_fd *adopt(int number) {
    go_fd *fd;
    assert_ok(go_fd_adopt(&fd, number));
    return fd;
}

struct pair unix_pair(int type) {
    int ends[2];
    assert_ok(socketpair(AF_UNIX, type, 0, ends));
    return (struct pair){adopt(ends[0]), adopt(ends[1])};
}

struct pair pipe_pair(int flags) {
    int ends[2];
    assert_ok(pipe2(ends, flags));
    return (struct pair){adopt(ends[0]), adopt(ends[1])};
}

struct pair named_pipe_pair(int flags) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/goro-pipe-%d", getpid());
    assert_ok(mkfifo(path, 0600));
    int reading = open(path, O_RDONLY | O_NONBLOCK), writing = open(path, O_WRONLY | flags);
    assert_ok(unlink(path));
    assert_ok(fcntl(reading, F_SETFL, flags));
    return (struct pair){adopt(reading), adopt(writing)};
}

struct pair terminal_pair(int flags) {
    int master = posix_openpt(O_RDWR | O_NOCTTY | flags);
    if (master < 0)
        skip_test("no pseudo-terminals");
    assert_ok(unlockpt(master));
    return (struct pair){adopt(open(ptsname(master), O_RDWR | O_NOCTTY | flags)), adopt(master)};
}

void set_raw(go_fd *terminal, int vmin, int vtime) {
    struct termios mode;
    assert_ok(tcgetattr(go_fd_raw(terminal), &mode));
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = (cc_t)vmin;
    mode.c_cc[VTIME] = (cc_t)vtime;
    assert_ok(tcsetattr(go_fd_raw(terminal), TCSANOW, &mode));
}

void release_pair(struct pair pair) {
    go_fd_release(pair.near);
    go_fd_release(pair.far);
}

void write_text(go_fd *fd, const char *text) {
    assert_int_equal(go_write(fd, text, strlen(text)), strlen(text));
}

void expect_text(go_fd *fd, const char *text) {
    char buffer[256] = "";
    assert_int_equal(go_read(fd, buffer, sizeof buffer - 1), strlen(text));
    assert_string_equal(buffer, text);
}

void reset(go_fd *fd) {
    struct linger at_once = {.l_onoff = 1};
    assert_ok(setsockopt(go_fd_raw(fd), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
    assert_ok(go_fd_close(fd));
}

void settle(go_fd *fd, short events) {
    struct pollfd polled = {.fd = go_fd_raw(fd), .events = events};
    assert_eventually(poll(&polled, 1, 0) == 1 && (polled.revents & events));
}

char *make_pattern(size_t size) {
    char *bytes = malloc(size);
    assert_non_null(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(i * 2654435761U >> 17);
    return bytes;
}

void read_gives(go_fd *fd, ssize_t expected) {
    char buffer[64];
    assert_int_equal(go_read(fd, buffer, sizeof buffer), expected);
}

void accept_gives(go_fd *listener, int expected) {
    go_fd *fd;
    assert_int_equal(go_accept(&fd, listener), expected);
    assert_true((fd != NULL) == (expected == 0));
    go_fd_release(fd);
}

void flood_gives(go_fd *fd, ssize_t expected) {
    static const char zeros[1 << 16];
    ssize_t result;
    while ((result = go_write(fd, zeros, sizeof zeros)) > 0)
        continue;
    assert_int_equal(result, expected);
}
