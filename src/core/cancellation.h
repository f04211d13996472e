// Cancellation, on paths that must cost an ordinary goroutine nothing; see base/cancellation.h.
#pragma once

#include "base/cancellation.h"
#include "core/pins.h"

// A program cannot mean to cancel the thread of a goroutine that may leave it at any call.
GORO_INLINE bool goro_may_be_cancelled(void) {
    struct goro_machine *m = goro_machine();
    return unlikely(!m || m->role == GORO_MACHINE_PLAIN || goro_is_surely_pinned(m));
}

// GORO_FORBID_CANCELLATION, where there may be any. The block may park, since such a caller keeps its thread.
#define GORO_POSTPONE_CANCELLATION \
    GORO_RESTORES_CANCELLATION = goro_may_be_cancelled() ? goro_forbid_cancellation() : PTHREAD_CANCEL_DISABLE

// For the start of a public call that stands in for one of libc's cancellation points, so that a loop round
// it can be cancelled. Nothing may be held yet.
GORO_INLINE void goro_cancellation_point(void) {
    if (goro_may_be_cancelled())
        pthread_testcancel();
}
