#pragma once

#include <errno.h>
#include <sys/types.h>

// The process or the machine has run out of something, and the same call may succeed later.
static inline bool goro_is_shortage(ssize_t result) {
    return result == -EMFILE || result == -ENFILE || result == -ENOBUFS || result == -ENOMEM;
}
