// The kernel's clocks, in nanoseconds.
#pragma once

#include "base/compiler.h"

#include <time.h>

#define GORO_MICROSECOND 1000LL
#define GORO_MILLISECOND 1000000LL
#define GORO_SECOND 1000000000LL

GORO_INLINE int64_t goro_clock_read(clockid_t clock) {
    struct timespec time;
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * GORO_SECOND + time.tv_nsec : 0;
}

// Real monotonic time. Timers use goro_now, which a seeded run replaces.
GORO_INLINE int64_t goro_clock(void) {
    return goro_clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec goro_timespec(int64_t time) {
    return (struct timespec){.tv_sec = time / GORO_SECOND, .tv_nsec = time % GORO_SECOND};
}
