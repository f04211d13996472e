// The list of deferred calls.
//
// frame->deferred heads it, latest first, and its entries live on the caller's stack. An entry is a deferred
// call or, if it has no call, a recovery in progress. It leaves the list before it runs, so it runs once even
// if it panics.
#pragma once

#include "core/machine.h"
#include "os/cleanup.h"

#include <goro/panic.h>

// Whether libc may run code on this stack as it ends the thread, before goro hears of that: a plain thread's
// destructors, or the handlers of pthread_cleanup_push, which pin a goroutine.
GORO_INLINE bool goro_libc_unwinds_first(void) {
    struct goro_machine *m = goro_machine();
    return unlikely(m->role != GORO_MACHINE_WORKER || (m->pins && goro_latest_program_handler()));
}

// Makes the entry one of libc's cleanup handlers too, so that it runs in its turn.
void goro_show_to_libc(go_deferred *deferred);

GORO_INLINE void goro_deferred_push(struct goro_frame *frame, go_deferred *deferred, const go_call *call,
                                    const void *stack_pointer) {
    deferred->earlier = frame->deferred;
    deferred->call = call;
    deferred->list = &frame->deferred;
    deferred->stack_pointer = (uintptr_t)stack_pointer;
    deferred->is_unwound = false;
    *deferred->cleanup_handler = NULL;
    frame->deferred = deferred;
    if (goro_libc_unwinds_first())
        goro_show_to_libc(deferred);
}

// Returns false if the entry has already left, as it has when its cleanup attribute runs after it.
GORO_INLINE bool goro_deferred_take(go_deferred *deferred) {
    if (unlikely(!deferred->list))
        return false;
    *deferred->list = deferred->earlier;
    deferred->list = NULL;
    if (unlikely(*deferred->cleanup_handler))
        goro_cleanup_pop(deferred->cleanup_handler);
    return true;
}
