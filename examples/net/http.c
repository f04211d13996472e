// An HTTP/1.1 server with keep-alive: a goroutine for each connection, in plain blocking style.
//
//     http [ADDRESS]
//     curl http://127.0.0.1:8080/
//     curl --data-binary @file http://127.0.0.1:8080/echo
#include "net.h"

#include <string.h>
#include <strings.h>

#define REQUEST_TIME (60 * GO_SECOND) // For the wait, the request and the reply.
#define LINGER_TIME GO_SECOND
enum { MAX_LINE = 8192, MAX_HEADERS = 100, MAX_BODY = 1 << 20 };

struct request {
    enum { GREETING, ECHO, UNKNOWN } page;
    bool head, keep_alive, expects_continue;
    long length; // Of the body, or -1 if it has none.
};

// The functions that read a request give NULL if all is well, GONE, or the status with which to refuse it.
static const char GONE[] = "", BAD_REQUEST[] = "400 Bad Request";

static const char *read_line(go_reader *reader, char **line) {
    int result = go_reader_line(reader, line, NULL);
    if (result == -EMSGSIZE)
        return "431 Request Header Fields Too Large";
    return result == 1 ? NULL : GONE;
}

static const char *parse_request_line(struct request *request, char *line) {
    const char *method = strsep(&line, " ");
    char *target = strsep(&line, " ");
    if (!line || (strcmp(line, "HTTP/1.1") != 0 && strcmp(line, "HTTP/1.0") != 0))
        return BAD_REQUEST;
    *request = (struct request){.page = UNKNOWN, .length = -1};
    request->head = strcmp(method, "HEAD") == 0;
    request->keep_alive = strcmp(line, "HTTP/1.1") == 0;
    target[strcspn(target, "?")] = '\0';
    if (strcmp(target, "/") == 0)
        request->page = GREETING;
    else if (strcmp(target, "/echo") == 0)
        request->page = ECHO;
    return NULL;
}

static const char *parse_header(struct request *request, char *line) {
    const char *name = strsep(&line, ":");
    if (!line || strpbrk(name, " \t"))
        return BAD_REQUEST;
    const char *value = line + strspn(line, " \t");
    if (strcasecmp(name, "Content-Length") == 0) {
        size_t digits = strspn(value, "0123456789");
        if (request->length >= 0 || digits == 0 || value[digits + strspn(value + digits, " \t")])
            return BAD_REQUEST;
        request->length = strtol(value, NULL, 10);
        return request->length > MAX_BODY ? "413 Content Too Large" : NULL;
    }
    if (strcasecmp(name, "Transfer-Encoding") == 0)
        return "411 Length Required";
    if (strcasecmp(name, "Connection") == 0 && strcasestr(value, "close"))
        request->keep_alive = false;
    request->expects_continue |= strcasecmp(name, "Expect") == 0;
    return NULL;
}

static const char *read_head(go_reader *reader, struct request *request) {
    char *line;
    const char *refusal = read_line(reader, &line);
    if (refusal || (refusal = parse_request_line(request, line)))
        return refusal;
    for (int count = 0; count <= MAX_HEADERS; count++)
        if ((refusal = read_line(reader, &line)) || !*line || (refusal = parse_header(request, line)))
            return refusal;
    return "431 Request Header Fields Too Large";
}

static bool write_all(go_fd *connection, const char *bytes, size_t size) {
    return go_write(connection, bytes, size) == (ssize_t)size;
}

// printf would need most of a second page of stack, which is what an idle connection costs.
static char *append_number(char *end, size_t number) {
    size_t unit = 1;
    while (number / unit >= 10)
        unit *= 10;
    for (; unit; unit /= 10)
        *end++ = (char)('0' + number / unit % 10);
    return end;
}

// Returns whether the connection can take another request.
static bool reply(go_fd *connection, const struct request *request, const char *status, const char *body,
                  size_t size) {
    char buffer[256];
    char *end = stpcpy(stpcpy(buffer, "HTTP/1.1 "), status);
    end = append_number(stpcpy(end, "\r\nContent-Type: text/plain\r\nContent-Length: "), size);
    end = stpcpy(end, request->keep_alive ? "\r\n\r\n" : "\r\nConnection: close\r\n\r\n");
    if (request->head)
        size = 0;
    if (size > 0 && size <= (size_t)(buffer + sizeof buffer - end)) { // One write, and so one packet.
        end = mempcpy(end, body, size);
        size = 0;
    }
    return write_all(connection, buffer, (size_t)(end - buffer)) &&
           (size == 0 || write_all(connection, body, size)) && request->keep_alive;
}

static bool answer(go_fd *connection, const struct request *request, const char *body, size_t size) {
    static const char greeting[] = "Hello, world!\n";
    if (request->page == GREETING)
        return reply(connection, request, "200 OK", greeting, sizeof greeting - 1);
    if (request->page == ECHO)
        return reply(connection, request, "200 OK", body, size);
    return reply(connection, request, "404 Not Found", NULL, 0);
}

static bool serve_request(go_fd *connection, go_reader *reader) {
    static const char proceed[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct request request = {0};
    go_set_deadline(connection, go_now() + REQUEST_TIME);
    const char *refusal = read_head(reader, &request);
    if (refusal)
        return refusal != GONE && reply(connection, &(struct request){0}, refusal, NULL, 0);
    if (request.length <= 0)
        return answer(connection, &request, NULL, 0);

    size_t size = (size_t)request.length;
    char *body = malloc(size);
    go_defer(free, body);
    return body && (!request.expects_continue || write_all(connection, proceed, sizeof proceed - 1)) &&
           go_reader_read_full(reader, body, size) == request.length &&
           answer(connection, &request, body, size);
}

static void serve(go_fd *connection) {
    go_reader *reader = go_reader_new(connection, MAX_LINE);
    while (serve_request(connection, reader))
        continue;

    // Closing with input unread sends a reset, which could overtake the last reply.
    go_close_write(connection);
    go_set_deadline(connection, go_now() + LINGER_TIME);
    for (char unread[128]; go_reader_read(reader, unread, sizeof unread) > 0;)
        continue;
    go_reader_free(reader);
    go_fd_release(connection);
}

static int app(int argc, char **argv) {
    go_fd *listener = listen_and_say(argc > 1 ? argv[1] : "127.0.0.1:8080");
    for (go_fd *connection; (connection = next_connection(listener));)
        go(serve, connection);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
