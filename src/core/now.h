// The clock of timers, which a seeded run replaces with a virtual one.
#pragma once

#include "core/hooks.h"
#include "os/clock.h"

// The time of timers and of go_now.
GORO_INLINE int64_t goro_now(void) {
    return unlikely(goro_observing(GORO_OBSERVE_SEED)) ? goro_hook_now() : goro_clock();
}

// When goro_clock will have reached that time.
GORO_INLINE int64_t goro_real_time(int64_t when) {
    return unlikely(goro_observing(GORO_OBSERVE_SEED)) ? goro_hook_real_time(when) : when;
}

// `now + duration`, at most GORO_NEVER - 1: far off, but still a pending timer.
GORO_INLINE int64_t goro_time_after(int64_t now, int64_t duration) {
    return duration >= GORO_NEVER - now ? GORO_NEVER - 1 : now + duration;
}
