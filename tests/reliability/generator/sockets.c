// Diversions on descriptors. They open and close many, so numbers are reused while their events are in
// flight.
#include "program.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_PIECE = 24 << 10 };

static void open_pair(struct actor *actor, go_fd *ends[2]) {
    int raw[2];
    uint32_t kind = draw(actor, 4);
    if (kind < 2) {
        require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, raw) == 0);
        setsockopt(raw[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int));
    } else {
        require(pipe2(raw, O_CLOEXEC | (kind == 2 ? O_NONBLOCK : 0)) == 0);
        fcntl(raw[1], F_SETPIPE_SZ, 1);
    }
    require(go_fd_adopt(&ends[0], raw[0]) == 0 && go_fd_adopt(&ends[1], raw[1]) == 0);
}

static void connect_pair(go_fd *ends[2]) {
    go_fd *listener;
    char address[GO_ADDR_MAX];
    require(go_listen(&listener, "tcp", "127.0.0.1:0") == 0);
    require(go_local_addr(listener, address, sizeof address) == 0);
    require(go_dial(&ends[0], NULL, "tcp", address) == 0 && go_accept(&ends[1], listener) == 0);
    go_fd_release(listener);
    // The reader closes last. With a reset, it leaves no port waiting.
    setsockopt(go_fd_raw(ends[0]), SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static uint8_t byte_at(size_t position) {
    return (uint8_t)(position % 251);
}

static void write_stream(go_fd *fd, uint64_t random, size_t length) {
    uint8_t piece[MAX_PIECE];
    for (size_t done = 0; done < length; go_yield()) {
        size_t size = 1 + goro_random_below(&random, (uint32_t)goro_min(MAX_PIECE, (int64_t)(length - done)));
        for (size_t i = 0; i < size; i++)
            piece[i] = byte_at(done + i);
        bool hurried = goro_random_below(&random, 4) == 0;
        go_set_write_deadline(fd, hurried ? go_now() + 20 * GO_US : 0);
        ssize_t written = go_write(fd, piece, size);
        require(written == (ssize_t)size || written == -ETIMEDOUT || (hurried && written > 0));
        done += (size_t)goro_max(written, 0);
    }
    go_fd_release(fd);
}

// -EAGAIN if it gave up.
static ssize_t read_somehow(struct actor *actor, go_fd *fd, void *buffer, size_t size) {
    uint32_t form = draw(actor, 8);
    go_ctx *context = form == 0 ? draw_context(actor) : NULL;
    go_defer(go_ctx_release, context);
    go_set_read_deadline(fd, form == 1 ? go_now() + draw_moment(actor) : 0);
    if (form == 2 && go_select(go_on_readable(fd), go_on_timeout(draw_moment(actor))) == 1)
        return -EAGAIN;
    if (form == 3)
        require(go_select(go_on_readable(fd), go_on_done(actor->program->context)) == 0);
    if (form == 4)
        require(go_poll(NULL, go_fd_raw(fd), POLLIN) > 0);
    ssize_t count = go_read_ctx(fd, context, buffer, size);
    return count < 0 && count == (form == 1 ? -ETIMEDOUT : go_ctx_err(context)) ? -EAGAIN : count;
}

void stream_bytes(struct actor *actor) {
    if (draw(actor, 4))
        return;
    go_fd *ends[2];
    if (draw(actor, 8))
        open_pair(actor, ends);
    else
        connect_pair(ends);
    size_t length = draw(actor, draw(actor, 8) ? 100 : 2 * MAX_PIECE), done = 0;
    go_wg_go(&actor->program->running, write_stream, ends[1], goro_random(&actor->random), length);
    uint8_t piece[MAX_PIECE];
    for (ssize_t count; (count = read_somehow(actor, ends[0], piece, 1 + draw(actor, MAX_PIECE)));) {
        require(count > 0 || count == -EAGAIN);
        for (ssize_t i = 0; i < count; i++)
            require(piece[i] == byte_at(done++));
    }
    require(done == length);
    go_fd_release(ends[0]);
}

static void expect_error(go_fd *fd, int error) {
    require(go_read(fd, &(char){0}, 1) == error);
}

void interrupt_readers(struct actor *actor) {
    if (draw(actor, 4))
        return;
    go_fd *ends[2];
    go_waitgroup readers = {0};
    bool closes = draw(actor, 2);
    open_pair(actor, ends);
    for (uint32_t count = 1 + draw(actor, 3); count; count--)
        go_wg_go(&readers, expect_error, ends[0], closes ? -EBADF : -ETIMEDOUT);
    dawdle(actor);
    require((closes ? go_fd_close(ends[0]) : go_set_deadline(ends[0], go_now() + draw_moment(actor))) == 0);
    go_wg_wait(&readers);
    go_fd_release(ends[0]);
    go_fd_release(ends[1]);
}
