// TLS with OpenSSL, which shows how another library's sockets join in: the library makes its own non-blocking
// calls, and go_poll waits whenever it says that it would block.
//
//     tls server ADDRESS CERTIFICATE KEY      echoes what each client sends
//     tls client HOST PORT CERTIFICATE TEXT   sends a line to a server that it trusts, and prints the reply
#include "net.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>

#define SESSION_TIME GO_MINUTE

enum step { HANDSHAKE, READ, WRITE, SHUT_DOWN };

// OpenSSL keeps its errors in the thread, and a wait may change thread, so they are cleared, made and read
// with no wait in between.
static int attempt(SSL *ssl, enum step step, char *bytes, int size, int *count) {
    ERR_clear_error();
    switch (step) {
    case HANDSHAKE:
        *count = SSL_do_handshake(ssl);
        break;
    case READ:
        *count = SSL_read(ssl, bytes, size);
        break;
    case WRITE:
        *count = SSL_write(ssl, bytes, size);
        break;
    case SHUT_DOWN:
        *count = SSL_shutdown(ssl) < 0 ? -1 : 1;
        break;
    }
    int outcome = SSL_get_error(ssl, *count);
    if (outcome == SSL_ERROR_SSL)
        ERR_print_errors_fp(stderr);
    return outcome;
}

// Above 0 on success, 0 if the peer has ended the session, or a negative error.
static int perform(go_ctx *ctx, SSL *ssl, enum step step, char *bytes, int size) {
    for (;;) {
        int count = 0, outcome = attempt(ssl, step, bytes, size, &count);
        if (outcome == SSL_ERROR_NONE)
            return count;
        if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_WANT_WRITE)
            return outcome == SSL_ERROR_ZERO_RETURN ? 0 : -EPROTO;
        int ready = go_poll(ctx, SSL_get_fd(ssl), outcome == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
        if (ready < 0)
            return ready;
    }
}

static void require(bool succeeded) {
    if (!succeeded) {
        ERR_print_errors_fp(stderr);
        exit(1);
    }
}

static void echo(SSL_CTX *settings, go_fd *connection) {
    go_defer(go_fd_release, connection);
    go_ctx *ctx = go_ctx_with_timeout(NULL, SESSION_TIME);
    go_defer(go_ctx_release, ctx);
    SSL *ssl = SSL_new(settings);
    go_defer(SSL_free, ssl);
    if (!ssl || !SSL_set_fd(ssl, go_fd_raw(connection)))
        return;
    SSL_set_accept_state(ssl);

    char bytes[4096];
    int result = perform(ctx, ssl, HANDSHAKE, NULL, 0);
    while (result > 0 && (result = perform(ctx, ssl, READ, bytes, sizeof bytes)) > 0)
        result = perform(ctx, ssl, WRITE, bytes, result);
    if (result == 0)
        perform(ctx, ssl, SHUT_DOWN, NULL, 0);
}

static int run_server(const char *address, const char *certificate, const char *key) {
    SSL_CTX *settings = SSL_CTX_new(TLS_server_method());
    require(settings && SSL_CTX_use_certificate_chain_file(settings, certificate) == 1 &&
            SSL_CTX_use_PrivateKey_file(settings, key, SSL_FILETYPE_PEM) == 1);
    go_fd *listener = listen_and_say(address);
    for (go_fd *connection; (connection = next_connection(listener));)
        go(echo, settings, connection);
    return 0;
}

static int run_client(const char *host, const char *port, const char *certificate, const char *text) {
    SSL_CTX *settings = SSL_CTX_new(TLS_client_method());
    go_defer(SSL_CTX_free, settings);
    require(settings && SSL_CTX_load_verify_locations(settings, certificate, NULL) == 1);
    SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, NULL);

    go_ctx *ctx = go_ctx_with_timeout(NULL, SESSION_TIME);
    go_defer(go_ctx_release, ctx);
    char bytes[4096];
    snprintf(bytes, sizeof bytes, "[%s]:%s", host, port);
    go_fd *connection;
    check(go_dial(&connection, ctx, "tcp", bytes), bytes);
    go_defer(go_fd_release, connection);

    SSL *ssl = SSL_new(settings);
    go_defer(SSL_free, ssl);
    require(ssl && SSL_set_fd(ssl, go_fd_raw(connection)) && SSL_set1_host(ssl, host) &&
            SSL_set_tlsext_host_name(ssl, host));
    SSL_set_connect_state(ssl);
    check(perform(ctx, ssl, HANDSHAKE, NULL, 0), "handshake");
    int size = snprintf(bytes, sizeof bytes, "%.4000s\n", text);
    check(perform(ctx, ssl, WRITE, bytes, size), "write");
    do {
        check(size = perform(ctx, ssl, READ, bytes, sizeof bytes), "read");
        fwrite(bytes, 1, (size_t)size, stdout);
    } while (size > 0 && bytes[size - 1] != '\n');
    check(perform(ctx, ssl, SHUT_DOWN, NULL, 0), "shut down");
    return 0;
}

static int app(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN); // OpenSSL writes to the socket itself.
    if (argc == 5 && strcmp(argv[1], "server") == 0)
        return run_server(argv[2], argv[3], argv[4]);
    if (argc == 6 && strcmp(argv[1], "client") == 0)
        return run_client(argv[2], argv[3], argv[4], argv[5]);
    fprintf(stderr, "usage: %s server ADDRESS CERTIFICATE KEY | client HOST PORT CERTIFICATE TEXT\n",
            argv[0]);
    return 2;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
