// Counts the writes to cache lines that threads share, per operation, with independent work on each P. That
// is what would limit a machine with many cores. The last row shares a reference count on purpose, to show
// that the counter sees it.
#include "counter.h"

#include <goro.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>

enum { BATCH = 50 };

// Each function does BATCH operations, on state of its own.
struct state {
    alignas(64) go_chan(long) there;
    go_chan(long) back;
    go_fd *near, *far;
    go_ctx *parent;
};

static void check(long result) {
    if (result < 0)
        go_panic("%s", go_strerror((int)result));
}

static void do_nothing(void) {}

static void spawn(struct state *state) {
    (void)state;
    go_waitgroup tasks = {0};
    for (int i = 0; i < BATCH; i++)
        go_wg_go(&tasks, do_nothing);
    go_wg_wait(&tasks);
}

static void return_values(struct state *state) {
    for (long i = 0, value; i < BATCH / 2; i++) {
        go_recv(state->there, &value);
        go_send(state->back, value);
    }
}

static void hand_off(struct state *state) {
    go(return_values, state);
    for (long i = 0; i < BATCH / 2; i++) {
        go_send(state->there, i);
        go_recv(state->back, NULL);
    }
}

static void timer(struct state *state) {
    (void)state;
    for (int i = 0; i < BATCH; i++)
        go_sleep(1);
}

static void context(struct state *state) {
    for (int i = 0; i < BATCH; i++)
        go_ctx_release(go_ctx_with_timeout(state->parent, GO_MINUTE));
}

static void return_bytes(struct state *state) {
    for (int i = 0; i < BATCH / 2; i++) {
        char byte;
        check(go_read(state->far, &byte, 1));
        check(go_write(state->far, &byte, 1));
    }
}

static void socket_read(struct state *state) {
    go_waitgroup peer = {0};
    go_wg_go(&peer, return_bytes, state);
    for (int i = 0; i < BATCH / 2; i++) {
        char byte = 0;
        check(go_write(state->near, &byte, 1));
        check(go_read(state->near, &byte, 1));
    }
    go_wg_wait(&peer);
}

static void share_a_count(struct state *state) {
    for (int i = 0; i < BATCH; i++)
        go_chan_release(go_chan_retain(go_ctx_done(state->parent)));
}

static atomic_int phase;
enum { WARMING, COUNTING, DONE };

static void repeat(void (*operations)(struct state *), go_ctx *parent, atomic_long *total) {
    struct state state = {go_chan_make(long, 0), go_chan_make(long, 0), NULL, NULL, parent};
    int pair[2];
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 ? 0 : -errno);
    check(go_fd_adopt(&state.near, pair[0]));
    check(go_fd_adopt(&state.far, pair[1]));
    long done = 0;
    for (int now; (now = phase) != DONE; done += now == COUNTING ? BATCH : 0)
        operations(&state);
    *total += done;
    go_fd_release(state.near);
    go_fd_release(state.far);
    go_chan_release(state.there);
    go_chan_release(state.back);
}

static void measure(const char *name, void (*operations)(struct state *)) {
    go_ctx *parent = go_ctx_with_cancel(NULL);
    go_waitgroup workers = {0};
    atomic_long total = 0;
    phase = WARMING;
    for (int i = 0; i < go_maxprocs(0); i++)
        go_wg_go(&workers, repeat, operations, parent, &total);
    go_sleep(200 * GO_MS);
    long before = shared_writes();
    phase = COUNTING;
    go_sleep(500 * GO_MS);
    long writes = shared_writes() - before;
    phase = DONE;
    go_wg_wait(&workers);
    go_ctx_release(parent);
    printf("%-28s %10ld %14ld %14.5f\n", name, (long)total, writes, (double)writes / (double)total);
}

static int app(int argc, char **argv) {
    (void)argc;
    (void)argv;
    printf("%-28s %10s %14s %14s\n", "operation", "count", "shared writes", "per operation");
    measure("spawn", spawn);
    measure("hand-off", hand_off);
    measure("timer", timer);
    measure("context of a shared parent", context);
    measure("socket read", socket_read);
    measure("one count for all (control)", share_a_count);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
