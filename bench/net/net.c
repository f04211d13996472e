// The twin of go/main.go, apart from the HTTP server, which is the example.
//
//     net churn CONNECTIONS | copy MEBIBYTES    prints a checksum and nanoseconds
//     net computing | switching                 an echo server beside goroutines that keep every P busy
#include "../../examples/net/net.h"

#include <stdatomic.h>
#include <string.h>

enum { DIALLERS = 50, CHUNK = 256 << 10 };

static go_fd *listen_quietly(char *address) {
    go_fd *listener;
    check(go_listen(&listener, "tcp", "127.0.0.1:0"), "listen");
    check(go_local_addr(listener, address, GO_ADDR_MAX), "local address");
    return listener;
}

static go_fd *dial(const char *address) {
    go_fd *connection;
    check(go_dial(&connection, NULL, "tcp", address), "dial");
    return connection;
}

static void accept_all(go_fd *listener, void (*serve)(go_fd *)) {
    for (go_fd *connection; (connection = next_connection(listener));)
        go(serve, connection);
}

static void answer_once(go_fd *connection) {
    char byte;
    check(go_read(connection, &byte, 1), "read");
    check(go_write(connection, &byte, 1), "write");
    go_fd_release(connection);
}

static void ask_repeatedly(const char *address, long count, atomic_long *total) {
    for (long i = 0; i < count; i++) {
        char bytes[2] = {0};
        go_fd *connection = dial(address);
        check(go_write(connection, bytes, 1), "write");
        *total += go_read_full(connection, bytes, sizeof bytes); // The byte, and the end.
        go_fd_release(connection);
    }
}

static long churn(long count) {
    char address[GO_ADDR_MAX];
    go(accept_all, listen_quietly(address), answer_once);
    atomic_long total = 0;
    go_waitgroup diallers = {0};
    for (int i = 0; i < DIALLERS; i++)
        go_wg_go(&diallers, ask_repeatedly, address, count / DIALLERS, &total);
    go_wg_wait(&diallers);
    return total;
}

static void produce(go_fd *connection, long mebibytes) {
    static char chunk[CHUNK];
    memset(chunk, 1, sizeof chunk);
    for (long i = 0; i < mebibytes * ((1 << 20) / CHUNK); i++)
        check(go_write(connection, chunk, sizeof chunk), "write");
    go_fd_release(connection);
}

static void relay(go_fd *to, go_fd *from) {
    check(go_copy(to, from, NULL), "copy");
    go_fd_release(to);
    go_fd_release(from);
}

static long copy(long mebibytes) {
    char address[GO_ADDR_MAX];
    go_fd *listener = listen_quietly(address);
    go(produce, dial(address), mebibytes);
    go_fd *from = next_connection(listener);
    go(relay, dial(address), from);
    go_fd *sink = next_connection(listener);
    static char chunk[CHUNK];
    long total = 0;
    for (ssize_t size; (size = go_read(sink, chunk, sizeof chunk)) > 0;)
        total += size;
    go_fd_release(sink);
    go_fd_release(listener);
    return total;
}

static void echo(go_fd *connection) {
    char buffer[64];
    for (ssize_t size; (size = go_read(connection, buffer, sizeof buffer)) > 0;)
        check(go_write(connection, buffer, (size_t)size), "write");
    go_fd_release(connection);
}

static void compute(void) {
    for (;;)
        continue;
}

static void bounce(go_chan(int) in, go_chan(int) out) {
    for (int count; go_recv(in, &count);)
        go_send(out, count + 1);
}

static void switch_forever(void) {
    go_chan(int) there = go_chan_make(int, 0);
    go_chan(int) back = go_chan_make(int, 0);
    go(bounce, there, back);
    go_send(there, 0);
    bounce(back, there);
}

static int app(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    if (argc == 3 && (strcmp(name, "churn") == 0 || strcmp(name, "copy") == 0)) {
        go_time start = go_now();
        long checksum = (strcmp(name, "churn") == 0 ? churn : copy)(strtol(argv[2], NULL, 10));
        printf("%ld %lld\n", checksum, (long long)(go_now() - start));
    } else if (strcmp(name, "computing") == 0 || strcmp(name, "switching") == 0) {
        for (int i = 0; i < go_maxprocs(0); i++)
            go(strcmp(name, "computing") == 0 ? &compute : &switch_forever);
        accept_all(listen_and_say("127.0.0.1:0"), echo);
    } else {
        fprintf(stderr, "usage: %s churn CONNECTIONS | copy MEBIBYTES | computing | switching\n", argv[0]);
        return 2;
    }
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
