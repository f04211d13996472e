#include "debug/text.h"

#include "base/cancellation.h"
#include "os/memory.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 64 << 10, FORMAT_SIZE = 512 };

void *goro_buffer_extend(struct goro_buffer *buffer, size_t size) {
    size_t length = buffer->length;
    if (!buffer->bytes || length + size > buffer->capacity) {
        size_t capacity = goro_round_up(2 * (length + size) + 1, FIRST_CAPACITY);
        char *bytes = goro_map(capacity);
        if (!bytes)
            return NULL;
        if (buffer->bytes)
            memcpy(bytes, buffer->bytes, length);
        goro_buffer_free(buffer);
        *buffer = (struct goro_buffer){.bytes = bytes, .capacity = capacity};
    }
    buffer->length = length + size;
    return buffer->bytes + length;
}

void goro_buffer_free(struct goro_buffer *buffer) {
    if (buffer->bytes)
        goro_unmap(buffer->bytes, buffer->capacity);
    *buffer = (struct goro_buffer){0};
}

static void add_bytes(struct goro_buffer *text, const void *bytes, size_t size) {
    char *end = goro_buffer_extend(text, size);
    if (end)
        memcpy(end, bytes, size);
}

void goro_text_add(struct goro_buffer *text, const char *string) {
    add_bytes(text, string, strlen(string));
}

void goro_text_number(struct goro_buffer *text, uint64_t number) {
    char digits[20], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    add_bytes(text, first, (size_t)(end - first));
}

void goro_text_format(struct goro_buffer *text, const char *format, ...) {
    char formatted[FORMAT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(formatted, sizeof formatted, format, arguments);
    va_end(arguments);
    goro_text_add(text, formatted);
}

// The length of the UTF-8 character at `at`, or 0 if there is none.
static size_t decode(const unsigned char *at, uint32_t *character) {
    static const uint32_t smallest[] = {[2] = 0x80, 0x800, 0x10000};
    *character = *at;
    if (*at < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~((uint32_t)*at << 24));
    if (length < 2 || length > 4)
        return 0;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (at[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character >= smallest[length] && *character <= 0x10ffff && !surrogate ? length : 0;
}

void goro_text_escape(struct goro_buffer *text, const char *string) {
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        uint32_t character;
        size_t length = decode(at, &character);
        if (!length)
            goro_text_add(text, "\\ufffd");
        else if (character == '"' || character == '\\')
            goro_text_format(text, "\\%c", (int)character);
        else if (character < ' ' || (character >= 0x7f && character < 0xa0))
            goro_text_format(text, "\\u%04x", character);
        else
            add_bytes(text, at, length);
        at += length ? length : 1;
    }
}

int goro_text_write(const struct goro_buffer *text, int descriptor) {
    GORO_FORBID_CANCELLATION;
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(descriptor, text->bytes + done, text->length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}
