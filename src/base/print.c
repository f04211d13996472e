#include "base/print.h"

#include "base/cancellation.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { TEXT_SIZE = 1024 };

void goro_print(int descriptor, const char *format, ...) {
    GORO_FORBID_CANCELLATION;
    int saved = errno;
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int64_t length = goro_min(vsnprintf(text, sizeof text, format, arguments), TEXT_SIZE - 1);
    va_end(arguments);
    for (int64_t done = 0; done < length;) {
        ssize_t written = write(descriptor, text + done, (size_t)(length - done));
        if (written < 0 && errno != EINTR)
            break;
        done += goro_max(written, 0);
    }
    errno = saved;
}

void goro_fatal(const char *format, ...) {
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    goro_print(STDERR_FILENO, "fatal error: %s\n", text);
    _exit(2);
}
