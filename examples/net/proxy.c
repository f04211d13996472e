// A TCP proxy. Each direction ends by itself, so a client can finish sending and still read the reply.
//
//     proxy LISTEN_ADDRESS TARGET_ADDRESS
#include "net.h"

#define DIAL_TIME (10 * GO_SECOND)

// Closes with a reset, so that the peer does not take a broken stream for a whole one.
static void abort_connection(go_fd *connection) {
    struct linger at_once = {.l_onoff = 1};
    setsockopt(go_fd_raw(connection), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    go_fd_close(connection);
}

static void forward(go_fd *to, go_fd *from, go_chan(int) results) {
    int error = go_copy(to, from, NULL);
    go_send(results, error ? error : go_close_write(to));
}

static void serve(go_fd *client, const char *target) {
    go_defer(go_fd_release, client);
    go_ctx *ctx = go_ctx_with_timeout(NULL, DIAL_TIME);
    go_fd *server;
    int error = go_dial(&server, ctx, "tcp", target);
    go_ctx_release(ctx);
    if (error) {
        fprintf(stderr, "%s: %s\n", target, go_strerror(error));
        abort_connection(client);
        return;
    }

    go_chan(int) results = go_chan_make(int, 0);
    go(forward, server, client, results);
    go(forward, client, server, results);
    for (int i = 0; i < 2; i++) {
        go_recv(results, &error);
        if (error) { // This ends the other direction too.
            abort_connection(client);
            abort_connection(server);
        }
    }
    go_chan_release(results);
    go_fd_release(server);
}

static int app(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s LISTEN_ADDRESS TARGET_ADDRESS\n", argv[0]);
        return 2;
    }
    go_fd *listener = listen_and_say(argv[1]);
    for (go_fd *client; (client = next_connection(listener));)
        go(serve, client, argv[2]);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
