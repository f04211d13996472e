// A chat server. One goroutine, the room, owns the list of members, so nothing is locked. Each member has a
// goroutine that reads and one that writes. A member who says nothing for too long is dropped, one who cannot
// keep up is evicted, and SIGTERM or SIGINT says goodbye to all before the program ends.
//
//     chat [ADDRESS [IDLE_SECONDS]]
//     nc 127.0.0.1 7000
#include "net.h"

#include <signal.h>
#include <string.h>

#define PATIENCE GO_SECOND // With a member whose outbox is full, and with the last words to one who leaves.
enum { MAX_LINE = 1000, OUTBOX_SIZE = 64 };

struct message {
    int size;
    char text[MAX_LINE + 32];
};

struct member {
    int id;
    go_fd *connection;
    go_chan(struct message) outbox; // NULL once the room has let them go.
    struct member *next;
};

struct event {
    enum { JOINED, SPOKE, IDLED, LEFT } kind;
    struct member *member;
    struct message message;
};

static go_chan(struct event) events;
static go_duration idle_limit = 5 * GO_MINUTE;
static go_waitgroup attendants;

static struct message compose(int id, const char *text) {
    struct message message;
    message.size = id ? snprintf(message.text, sizeof message.text, "%d%s\n", id, text)
                      : snprintf(message.text, sizeof message.text, "%s\n", text);
    return message;
}

static void write_messages(go_fd *connection, go_chan(struct message) outbox) {
    go_range (message, outbox) {
        if (go_write(connection, message.text, (size_t)message.size) != message.size)
            go_fd_close(connection); // Their reader will tell the room.
    }
    go_fd_close(connection);
    go_fd_release(connection);
    go_chan_release(outbox);
}

// LEFT is always its last event, on which the room frees the member.
static void read_messages(struct member *member) {
    go_reader *reader = go_reader_new(member->connection, MAX_LINE);
    go_send(events, (struct event){.kind = JOINED, .member = member});
    int result;
    do {
        char *line, text[MAX_LINE + 3];
        go_set_read_deadline(member->connection, go_now() + idle_limit);
        if ((result = go_reader_line(reader, &line, NULL)) == 1) {
            snprintf(text, sizeof text, ": %s", line);
            go_send(events, (struct event){SPOKE, member, compose(member->id, text)});
        }
    } while (result == 1 || result == -EMSGSIZE);
    go_reader_free(reader);
    if (result == -ETIMEDOUT)
        go_send(events, (struct event){.kind = IDLED, .member = member});
    go_send(events, (struct event){.kind = LEFT, .member = member});
}

static void admit_members(go_fd *listener) {
    int id = 0;
    for (go_fd *connection; (connection = next_connection(listener));) {
        struct member *member = malloc(sizeof *member);
        if (!member)
            go_panic("out of memory");
        *member = (struct member){++id, connection, go_chan_make(struct message, OUTBOX_SIZE), NULL};
        go_wg_go(&attendants, write_messages, go_fd_retain(connection), go_chan_retain(member->outbox));
        go_wg_go(&attendants, read_messages, member);
    }
}

// The writer sends what is queued, for as long as `grace`, and then closes the connection.
static void dismiss(struct member *member, const char *farewell, go_duration grace) {
    if (!member->outbox)
        return;
    if (farewell)
        go_try_send(member->outbox, compose(0, farewell));
    go_set_write_deadline(member->connection, go_now() + grace);
    go_close(member->outbox);
    go_chan_release(member->outbox);
    member->outbox = NULL;
}

// A full outbox holds up the room, and so slows whoever floods it, but only for so long.
static void broadcast(struct member *members, struct message message) {
    go_time deadline = go_now() + PATIENCE;
    for (struct member *member = members; member; member = member->next) {
        if (member->outbox && go_select(go_on_send_ptr(member->outbox, &message), go_on_deadline(deadline))) {
            printf("evicted %d\n", member->id);
            dismiss(member, NULL, 0);
        }
    }
}

static void handle(struct member **members, const struct event *event) {
    struct member *member = event->member;
    if (event->kind == JOINED) {
        member->next = *members;
        *members = member;
        broadcast(*members, compose(member->id, " joined"));
    } else if (event->kind == SPOKE) {
        broadcast(*members, event->message);
    } else if (event->kind == IDLED) {
        dismiss(member, "idle for too long", PATIENCE);
    } else {
        struct member **place = members;
        while (*place != member)
            place = &(*place)->next;
        *place = member->next;
        dismiss(member, NULL, PATIENCE);
        broadcast(*members, compose(member->id, " left"));
        go_fd_release(member->connection);
        free(member);
    }
}

static void close_events_at_the_end(void) {
    go_wg_wait(&attendants);
    go_close(events);
}

static go_duration parse_seconds(const char *text) {
    char *rest;
    double seconds = strtod(text, &rest);
    if (*rest || !(seconds >= 0.001 && seconds <= 1e9)) {
        fprintf(stderr, "%s: expected a number of seconds from 0.001 to 1e9\n", text);
        exit(2);
    }
    return (go_duration)(seconds * GO_SECOND);
}

static int app(int argc, char **argv) {
    if (argc > 2)
        idle_limit = parse_seconds(argv[2]);
    go_chan(int) signals = go_chan_make(int, 1);
    go_defer(go_chan_release, signals);
    check(go_signal_notify(signals, SIGTERM), "SIGTERM");
    check(go_signal_notify(signals, SIGINT), "SIGINT");
    events = go_chan_make(struct event, 0);
    go_fd *listener = listen_and_say(argc > 1 ? argv[1] : "127.0.0.1:7000");
    go_defer(go_fd_release, listener);
    go_wg_go(&attendants, admit_members, listener);
    go(close_events_at_the_end);

    struct member *members = NULL;
    bool open = true, stopping = false;
    for (struct event event; open;) {
        if (go_select(go_on_recv(signals, NULL), go_on_recv(events, &event, &open)) == 0) {
            go_signal_stop(signals); // A second one ends the program at once.
            go_fd_close(listener);
            stopping = true;
        } else if (open) {
            handle(&members, &event);
        }
        for (struct member *member = members; stopping && member; member = member->next)
            dismiss(member, "the server is stopping", PATIENCE);
    }
    puts("stopped");
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
