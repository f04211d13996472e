// Reading the kernel's small text files without stdio.
#pragma once

#include "base/cancellation.h"
#include "os/descriptor.h"
#include "os/errors.h"

#include <fcntl.h>
#include <unistd.h>

// Fills `text` with the start of the file, terminated. False if it is empty or cannot be read.
static inline bool goro_read_small_file(const char *path, char *text, size_t size) {
    GORO_FORBID_CANCELLATION;
    GORO_KEEP_ERRNO;
    int descriptor = goro_own_descriptor(open(path, O_RDONLY | O_CLOEXEC));
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, text, size - 1);
    close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}
