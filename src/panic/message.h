// The text of a panic.
#pragma once

#include <goro/panic.h>

#include <stdarg.h>

enum { GORO_MESSAGE_SIZE = 1024 };

struct goro_message {
    const char *text;
    const struct goro_message *replaced; // That of the panic whose deferred call made this one.
};

void goro_message_format(char text[GORO_MESSAGE_SIZE], const char *format, va_list arguments);

// Copies as much as fits.
void goro_message_copy(go_panic_info *info, const char *text);

// Reports the panic, with the last few that it replaced, and ends the process.
[[noreturn]] void goro_message_report(const struct goro_message *message);
