// System call filters. One may kill the process for a call that it does not allow, and cannot be asked which
// those are. So under any filter the runtime keeps to the calls that systemd's @system-service has always
// had, less @privileged and @resources; tests/filter_test.c lists them.
#pragma once

#include "os/errors.h"

#include <sys/prctl.h>

// Ask just before each call from outside that list: a program may install its filter at any time.
static inline bool goro_calls_are_filtered(void) {
    GORO_KEEP_ERRNO;
    return prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L) != 0;
}
