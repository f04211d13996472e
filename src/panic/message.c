#include "panic/message.h"

#include "base/compiler.h"
#include "core/report.h"

#include <stdio.h>
#include <string.h>

enum { REPORTED_PANICS = 4 };

// Ends a full buffer with an ellipsis, between two UTF-8 characters.
static void mark_as_cut(char *text, size_t size) {
    static const char ellipsis[] = "...";
    size_t end = size - sizeof ellipsis;
    while (end > 0 && (text[end] & 0xc0) == 0x80)
        end--;
    memcpy(text + end, ellipsis, sizeof ellipsis);
}

void goro_message_format(char text[GORO_MESSAGE_SIZE], const char *format, va_list arguments) {
    int kept_errno = errno;
    int length = vsnprintf(text, GORO_MESSAGE_SIZE, format, arguments);
    if (length < 0)
        length = snprintf(text, GORO_MESSAGE_SIZE, "%s", format);
    if (length >= GORO_MESSAGE_SIZE)
        mark_as_cut(text, GORO_MESSAGE_SIZE);
    errno = kept_errno;
}

void goro_message_copy(go_panic_info *info, const char *text) {
    if (!memccpy(info->message, text, '\0', sizeof info->message))
        mark_as_cut(info->message, sizeof info->message);
}

// Appends the last `count` messages, oldest first, and returns the end of the text.
static char *list_messages(char *text, const struct goro_message *message, int count) {
    if (count > 1 && message->replaced)
        text = stpcpy(list_messages(text, message->replaced, count - 1), "\n\tpanic: ");
    return stpcpy(text, message->text);
}

GORO_COLD void goro_message_report(const struct goro_message *message) {
    char text[REPORTED_PANICS * (GORO_MESSAGE_SIZE + sizeof "\n\tpanic: ")];
    list_messages(text, message, REPORTED_PANICS);
    goro_die("panic", text);
}
