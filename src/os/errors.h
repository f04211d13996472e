// No call into goro changes errno, so every function in src/os keeps it and returns a negative error.
#pragma once

#include <errno.h>

static inline void goro_restore_errno(const int *saved) {
    errno = *saved;
}

// Restores errno when the enclosing block is left. The block must not park.
#define GORO_KEEP_ERRNO const int kept_errno __attribute__((cleanup(goro_restore_errno), unused)) = errno
