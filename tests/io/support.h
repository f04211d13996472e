// Fixtures for the I/O tests. Every socket is on loopback or in the Unix domain.
#pragma once

#include "toolbox/crowd.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define assert_ok(call) assert_int_equal(call, 0)

// More than the kernel's buffers hold, so a write of this size waits for the reader.
enum { FLOOD_SIZE = 32 << 20 };

struct pair {
    go_fd *near, *far;
};

struct server {
    go_fd *listener;
    char address[GO_ADDR_MAX];
};

// A loopback address with port 0 that no other process uses, so a port that is given up stays free.
const char *private_address(void);

struct server listen_on(const char *network, const char *address);
struct pair connect_to(const struct server *server, const char *network);
struct pair tcp_pair(void);
struct pair unix_pair(int type);
// `near` reads and `far` writes.
struct pair pipe_pair(int flags);
struct pair named_pipe_pair(int flags);
// `near` is the terminal and `far` its master.
struct pair terminal_pair(int flags);
void set_raw(go_fd *terminal, int vmin, int vtime);
void release_pair(struct pair pair);

go_fd *adopt(int number);
void write_text(go_fd *fd, const char *text);
void expect_text(go_fd *fd, const char *text);

// Closes with a reset rather than an orderly end.
void reset(go_fd *fd);

// Returns once the kernel shows `events` on it, without involving the poller.
void settle(go_fd *fd, short events);

// Bytes that follow no short cycle. The caller frees them.
char *make_pattern(size_t size);

// Goroutine bodies that make one call and check its result.
void read_gives(go_fd *fd, ssize_t expected);
void accept_gives(go_fd *listener, int expected);
// Writes until that fails.
void flood_gives(go_fd *fd, ssize_t expected);
