// Memory and text that grow without malloc, whose lock a preempted or crashed thread may hold.
#pragma once

#include "base/compiler.h"

// Ready when zeroed. Growing may move it.
struct goro_buffer {
    char *bytes;
    size_t length, capacity;
};

// Adds `size` bytes at the end and returns them; NULL when out of memory.
void *goro_buffer_extend(struct goro_buffer *buffer, size_t size);
void goro_buffer_free(struct goro_buffer *buffer);

// Out of memory, these add nothing.
void goro_text_add(struct goro_buffer *text, const char *string);
void goro_text_number(struct goro_buffer *text, uint64_t number);
void goro_text_format(struct goro_buffer *text, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Adds the inside of a JSON string, which is also safe on a terminal: valid UTF-8 with no control character.
void goro_text_escape(struct goro_buffer *text, const char *string);

// Writes all of it, waiting if the descriptor does not block. 0 or a negative error.
int goro_text_write(const struct goro_buffer *text, int descriptor);
