// A program that starts with 0, 1 or 2 closed may later print to them, or point them at /dev/null. So no
// descriptor that the library opens stays there. All of them are close-on-exec.
#pragma once

#include "os/errors.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Gives a new descriptor a higher number if need be. False, with no change, if none is free.
static inline bool goro_move_above_stdio(int *descriptor) {
    if (*descriptor < 0 || *descriptor > STDERR_FILENO)
        return true;
    GORO_KEEP_ERRNO;
    long moved = syscall(SYS_fcntl, *descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved < 0)
        return false;
    syscall(SYS_close, *descriptor);
    *descriptor = (int)moved;
    return true;
}

// Takes the result of a call that opens one, which is -1 with errno set if it failed. Returns the descriptor,
// or a negative error.
static inline int goro_own_descriptor(long opened) {
    int descriptor = opened < 0 ? -errno : (int)opened;
    if (goro_move_above_stdio(&descriptor))
        return descriptor;
    syscall(SYS_close, descriptor);
    return -EMFILE;
}
