// A buffer in front of a go_fd. A context may have its last release while a call waits, so a call that can
// read more than once keeps the context's done channel, and uses only that.
//
// Messages are joined into one stream. Each comes through the buffer, which grows to hold it whole.
#include "context/context.h"
#include "core/cancellation.h"
#include "io/system.h"
#include "io/transfer.h"

#include <goro/panic.h>

#include <stdlib.h>
#include <string.h>

// Most connections are idle and say little, so the buffer starts small. It doubles when a read fills it, up
// to BULK_CAPACITY, and beyond that only to hold a line or a message.
enum { FIRST_CAPACITY = 1024, BULK_CAPACITY = 16 << 10, DEFAULT_LIMIT = 64 << 10 };

struct reader {
    struct goro_fd *fd;
    _Atomic(bool) reading; // A call is under way on the descriptor.
    _Atomic(uintptr_t) seal;
    char *buffer; // One byte more than `capacity`, for the terminator of a last line.
    size_t capacity, limit;
    size_t start, end; // The unread bytes.
    size_t scanned;    // So many of them are known to hold no newline.
    bool skipping;     // They are the rest of a line that was too long.
    int kept;          // Why the last call was cut short, yet to be reported: an error, GORO_KEPT_END or 0.
};

GORO_HAS_SEAL(struct reader);

go_reader *go_reader_new(go_fd *handle, size_t limit) {
    struct goro_fd *fd = goro_fd_of(handle);
    char *buffer = goro_malloc(FIRST_CAPACITY + 1);
    struct goro_machine *m = goro_enter();
    struct reader *reader = buffer ? goro_object_allocate(m, sizeof *reader, GORO_HANDLE_READER) : NULL;
    goro_leave(m);
    if (!reader) {
        free(buffer);
        go_panic("out of memory for a go_reader");
    }
    if (fd)
        goro_reference_add(&fd->references, GORO_REFERENCE_OF_DEPENDENT);
    uintptr_t seal = load_relaxed(&reader->seal);
    *reader = (struct reader){.fd = fd,
                              .seal = seal,
                              .buffer = buffer,
                              .capacity = FIRST_CAPACITY,
                              .limit = limit == 0 ? DEFAULT_LIMIT : goro_at_most(limit, SIZE_MAX / 4)};
    return goro_handle_of(reader);
}

static struct reader *reader_of(go_reader *handle, const char *call) {
    struct reader *reader = goro_live_object(handle, GORO_HANDLE_READER, call);
    if (unlikely(load_relaxed(&reader->reading)))
        go_panic("%s: another call is waiting on the reader; end that first, as go_fd_close does, and let it "
                 "return",
                 call);
    return reader;
}

void go_reader_free(go_reader *handle) {
    if (!handle)
        return;
    struct reader *reader = reader_of(handle, __func__);
    goro_handle_end(reader);
    goro_fd_release(reader->fd, GORO_REFERENCE_OF_DEPENDENT);
    free(reader->buffer);
    struct goro_machine *m = goro_enter();
    goro_object_free(m, reader, sizeof *reader);
    goro_leave(m);
}

static size_t buffered(const struct reader *reader) {
    return reader->end - reader->start;
}

size_t go_reader_buffered(const go_reader *reader) {
    return buffered(goro_live_object(reader, GORO_HANDLE_READER, __func__));
}

static ssize_t read_descriptor(struct reader *reader, struct goro_channel *done, struct goro_input *input) {
    store_relaxed(&reader->reading, true);
    ssize_t count = goro_read(reader->fd, done, input);
    store_relaxed(&reader->reading, false);
    return count;
}

static void consume(struct reader *reader, size_t count) {
    reader->start += count;
    reader->scanned = 0;
}

static size_t next_capacity(const struct reader *reader) {
    size_t doubled = 2 * reader->capacity, longest = reader->limit + strlen("\r\n");
    if (reader->end == reader->capacity && doubled <= BULK_CAPACITY)
        return doubled;
    if (buffered(reader) == reader->capacity)
        return goro_at_most(doubled, longest);
    return reader->capacity;
}

// Moves the unread bytes to the front of the buffer, which may be a new one.
static int make_room(struct reader *reader, size_t capacity) {
    size_t unread = buffered(reader);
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

static bool has_messages(const struct reader *reader) {
    return reader->fd && reader->fd->traits.kind == GORO_FD_MESSAGES;
}

// Adds at least a byte to the buffer, and gives how many; or 0 at the end, or an error.
static ssize_t fill(struct reader *reader, struct goro_channel *done, bool carries_on) {
    if (unlikely(reader->kept)) { // A terminal reports its end only once.
        int cause = reader->kept;
        reader->kept = 0;
        return cause == GORO_KEPT_END ? 0 : cause;
    }
    for (size_t capacity = next_capacity(reader);;) {
        int error = make_room(reader, capacity);
        if (error)
            return error;
        struct goro_input input = {.buffer = reader->buffer + reader->end,
                                   .size = reader->capacity - reader->end,
                                   .whole = true,
                                   .carries_on = carries_on};
        ssize_t count = read_descriptor(reader, done, &input);
        carries_on = count > 0 && (size_t)count > input.size; // That was only a look at the message.
        if (carries_on) {
            capacity = reader->end + (size_t)count;
        } else if (!input.empty) {
            reader->end += (size_t)goro_max(count, 0);
            return count;
        }
    }
}

// Gives out the next `size` bytes as a line, and drops `ending` more.
static int deliver(struct reader *reader, size_t size, size_t ending, char **line, size_t *length) {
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
static int take_line(struct reader *reader, char **line, size_t *length) {
    for (;;) {
        char *unread = reader->buffer + reader->start;
        size_t size = buffered(reader);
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

static int await_line(struct reader *reader, struct goro_channel *done, char **line, size_t *length) {
    ssize_t count;
    for (bool carries_on = false; (count = fill(reader, done, carries_on)) > 0;) {
        int result = take_line(reader, line, length);
        if (result)
            return result;
        // If the buffer's size or the end of a message cut that read short, the rest of the line may have
        // been there all along. The limit bounds how far this can overrun a deadline.
        carries_on = (reader->end == reader->capacity || has_messages(reader)) && !reader->skipping;
    }
    if (count < 0 || buffered(reader) == 0)
        return (int)count;
    reader->kept = GORO_KEPT_END;
    return deliver(reader, buffered(reader), 0, line, length);
}

static int read_line(struct reader *reader, struct goro_channel *done, char **line, size_t *length) {
    *line = NULL;
    if (length)
        *length = 0;
    int result = take_line(reader, line, length);
    if (result)
        return result;
    goro_done_retain(done);
    result = await_line(reader, done, line, length);
    goro_done_release(done);
    return result;
}

int go_reader_line_ctx(go_reader *reader, go_ctx *ctx, char **line, size_t *length) {
    goro_cancellation_point();
    return read_line(reader_of(reader, __func__), goro_context_done(ctx), line, length);
}

int go_reader_line(go_reader *reader, char **line, size_t *length) {
    goro_cancellation_point();
    return read_line(reader_of(reader, __func__), NULL, line, length);
}

static ssize_t read_some(struct reader *reader, struct goro_channel *done, char *buffer, size_t size) {
    int error = goro_check_buffer(buffer, size);
    if (error || size == 0)
        return error;
    reader->skipping = false;
    if (buffered(reader) == 0) {
        if (size >= reader->capacity && !reader->kept && !has_messages(reader))
            return read_descriptor(reader, done, &(struct goro_input){.buffer = buffer, .size = size});
        ssize_t count = fill(reader, done, false);
        if (count <= 0)
            return count;
    }
    size = goro_at_most(size, buffered(reader));
    memcpy(buffer, reader->buffer + reader->start, size);
    consume(reader, size);
    return (ssize_t)size;
}

ssize_t go_reader_read_ctx(go_reader *reader, go_ctx *ctx, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_some(reader_of(reader, __func__), goro_context_done(ctx), buffer, size);
}

ssize_t go_reader_read(go_reader *reader, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_some(reader_of(reader, __func__), NULL, buffer, size);
}

// goro_read_rest would cut off the message that goes beyond `size`.
static ssize_t read_rest_of_messages(struct reader *reader, struct goro_channel *done, char *buffer,
                                     size_t size, size_t moved) {
    for (ssize_t count; moved < size; moved += (size_t)count) {
        if ((count = read_some(reader, done, buffer + moved, size - moved)) <= 0) {
            // An expired deadline fails the next call anyway, unless it is moved.
            if (count != -ETIMEDOUT || goro_done_error(done))
                reader->kept = count ? (int)count : GORO_KEPT_END;
            break;
        }
    }
    return (ssize_t)moved;
}

static ssize_t read_rest(struct reader *reader, struct goro_channel *done, char *buffer, size_t size,
                         size_t moved) {
    if (has_messages(reader))
        return read_rest_of_messages(reader, done, buffer, size, moved);
    store_relaxed(&reader->reading, true);
    ssize_t count = goro_read_rest(reader->fd, done, buffer, size, moved);
    store_relaxed(&reader->reading, false);
    return count;
}

static ssize_t read_full(struct reader *reader, struct goro_channel *done, char *buffer, size_t size) {
    if (size <= buffered(reader))
        return read_some(reader, NULL, buffer, size);
    goro_done_retain(done);
    ssize_t count = read_some(reader, done, buffer, size);
    if (count > 0 && (size_t)count < size)
        count = read_rest(reader, done, buffer, size, (size_t)count);
    goro_done_release(done);
    return count;
}

ssize_t go_reader_read_full_ctx(go_reader *reader, go_ctx *ctx, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_full(reader_of(reader, __func__), goro_context_done(ctx), buffer, size);
}

ssize_t go_reader_read_full(go_reader *reader, void *buffer, size_t size) {
    goro_cancellation_point();
    return read_full(reader_of(reader, __func__), NULL, buffer, size);
}
