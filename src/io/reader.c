// A buffer in front of a go_fd. A context may have its last release while a call waits, so a call that can
// read more than once keeps the context's done channel, and uses only that.
#include "context/context.h"
#include "io/transfer.h"
#include "os/memory.h"

#include <goro/panic.h>

#include <stdlib.h>
#include <string.h>

// Most connections are idle and say little, so the buffer starts small. It doubles when a read fills it, up
// to BULK_CAPACITY, and beyond that only to hold a line.
enum { FIRST_CAPACITY = 1024, BULK_CAPACITY = 16 << 10, DEFAULT_LIMIT = 64 << 10 };

struct go_reader {
    go_fd *fd;
    char *buffer; // One byte more than `capacity`, for the terminator of a last line.
    size_t capacity, limit;
    size_t start, end; // The unread bytes.
    size_t scanned;    // So many of them are known to hold no newline.
    bool skipping;     // They are the rest of a line that was too long.
    bool ended;        // The end of the stream came with the last line, and has yet to be reported.
};

go_reader *go_reader_new(go_fd *fd, size_t limit) {
    go_reader *reader = goro_malloc(sizeof *reader);
    char *buffer = goro_malloc(FIRST_CAPACITY + 1);
    if (!reader || !buffer) {
        free(reader);
        free(buffer);
        go_panic("out of memory for a go_reader");
    }
    limit = limit == 0 ? DEFAULT_LIMIT : limit;
    *reader = (go_reader){.fd = go_fd_retain(fd),
                          .buffer = buffer,
                          .capacity = FIRST_CAPACITY,
                          .limit = limit < SIZE_MAX / 4 ? limit : SIZE_MAX / 4};
    return reader;
}

void go_reader_free(go_reader *reader) {
    if (!reader)
        return;
    go_fd_release(reader->fd);
    free(reader->buffer);
    free(reader);
}

size_t go_reader_buffered(const go_reader *reader) {
    return reader->end - reader->start;
}

static void consume(go_reader *reader, size_t count) {
    reader->start += count;
    reader->scanned = 0;
}

static size_t next_capacity(const go_reader *reader) {
    size_t doubled = 2 * reader->capacity, longest = reader->limit + strlen("\r\n");
    if (reader->end == reader->capacity && doubled <= BULK_CAPACITY)
        return doubled;
    if (go_reader_buffered(reader) == reader->capacity)
        return doubled < longest ? doubled : longest;
    return reader->capacity;
}

// Moves the unread bytes to the front of the buffer, which may be a new one.
static int make_room(go_reader *reader) {
    size_t unread = go_reader_buffered(reader), capacity = next_capacity(reader);
    if (capacity > reader->capacity) {
        char *buffer = goro_malloc(capacity + 1);
        if (!buffer)
            return -ENOMEM;
        memcpy(buffer, reader->buffer + reader->start, unread);
        free(reader->buffer);
        reader->buffer = buffer;
        reader->capacity = capacity;
    } else if (reader->start > 0) {
        memmove(reader->buffer, reader->buffer + reader->start, unread);
    }
    reader->start = 0;
    reader->end = unread;
    return 0;
}

// A terminal reports its end only once.
static bool take_end(go_reader *reader) {
    bool ended = reader->ended;
    reader->ended = false;
    return ended;
}

static ssize_t fill(go_reader *reader, struct goro_channel *done, bool carries_on) {
    if (take_end(reader))
        return 0;
    ssize_t count = make_room(reader);
    if (count == 0)
        count = goro_read(reader->fd, done, reader->buffer + reader->end, reader->capacity - reader->end,
                          carries_on);
    if (count > 0)
        reader->end += (size_t)count;
    return count;
}

// Gives out the next `size` bytes as a line, and drops `ending` more.
static int deliver(go_reader *reader, size_t size, size_t ending, char **line, size_t *length) {
    char *text = reader->buffer + reader->start;
    consume(reader, size + ending);
    if (ending && size > 0 && text[size - 1] == '\r')
        size--;
    if (size > reader->limit)
        return -EMSGSIZE;
    text[size] = '\0';
    *line = text;
    if (length)
        *length = size;
    return 1;
}

// A line from the buffer: 1, -EMSGSIZE, or 0 if that takes more input.
static int take_line(go_reader *reader, char **line, size_t *length) {
    for (;;) {
        char *unread = reader->buffer + reader->start;
        size_t size = go_reader_buffered(reader);
        char *newline = memchr(unread + reader->scanned, '\n', size - reader->scanned);
        if (reader->skipping) {
            consume(reader, newline ? (size_t)(newline - unread) + 1 : size);
            reader->skipping = !newline;
        } else if (newline) {
            return deliver(reader, (size_t)(newline - unread), 1, line, length);
        } else if (size > reader->limit && size - (unread[size - 1] == '\r') > reader->limit) {
            consume(reader, size);
            reader->skipping = true;
            return -EMSGSIZE;
        } else {
            reader->scanned = size;
        }
        if (!newline)
            return 0;
    }
}

static int await_line(go_reader *reader, struct goro_channel *done, char **line, size_t *length) {
    ssize_t count;
    for (bool carries_on = false; (count = fill(reader, done, carries_on)) > 0;) {
        int result = take_line(reader, line, length);
        if (result)
            return result;
        // Only the buffer's size cut that read short, so the rest of the line may have been there all along.
        // The limit bounds how far this can overrun a deadline.
        carries_on = reader->end == reader->capacity && !reader->skipping;
    }
    if (count < 0 || go_reader_buffered(reader) == 0)
        return (int)count;
    reader->ended = true;
    return deliver(reader, go_reader_buffered(reader), 0, line, length);
}

int go_reader_line_ctx(go_reader *reader, go_ctx *ctx, char **line, size_t *length) {
    *line = NULL;
    if (length)
        *length = 0;
    int result = take_line(reader, line, length);
    if (result)
        return result;
    struct goro_channel *done = goro_context_done(ctx);
    goro_done_retain(done);
    result = await_line(reader, done, line, length);
    goro_done_release(done);
    return result;
}

int go_reader_line(go_reader *reader, char **line, size_t *length) {
    return go_reader_line_ctx(reader, NULL, line, length);
}

ssize_t go_reader_read_ctx(go_reader *reader, go_ctx *ctx, void *buffer, size_t size) {
    if (size == 0)
        return 0;
    reader->skipping = false;
    if (go_reader_buffered(reader) == 0) {
        if (size >= reader->capacity)
            return take_end(reader) ? 0 : go_read_ctx(reader->fd, ctx, buffer, size);
        ssize_t count = fill(reader, goro_context_done(ctx), false);
        if (count <= 0)
            return count;
    }
    if (size > go_reader_buffered(reader))
        size = go_reader_buffered(reader);
    memcpy(buffer, reader->buffer + reader->start, size);
    consume(reader, size);
    return (ssize_t)size;
}

ssize_t go_reader_read(go_reader *reader, void *buffer, size_t size) {
    return go_reader_read_ctx(reader, NULL, buffer, size);
}

ssize_t go_reader_read_full_ctx(go_reader *reader, go_ctx *ctx, void *buffer, size_t size) {
    struct goro_channel *done = size > go_reader_buffered(reader) ? goro_context_done(ctx) : NULL;
    goro_done_retain(done);
    ssize_t count = go_reader_read_ctx(reader, ctx, buffer, size);
    if (count > 0 && (size_t)count < size)
        count = goro_read_rest(reader->fd, done, buffer, size, (size_t)count);
    goro_done_release(done);
    return count;
}

ssize_t go_reader_read_full(go_reader *reader, void *buffer, size_t size) {
    return go_reader_read_full_ctx(reader, NULL, buffer, size);
}
