// Leaving frames, for a panic or go_exit.
#pragma once

#include "frames/cursor.h"
#include "panic/deferred.h"

#include <setjmp.h>

struct goro_unwinding;

// Where an unwinding ends. It is in the list of deferred calls.
struct goro_recovery {
    go_deferred entry;
    struct goro_unwinding *outer; // The one under way when it began.
    bool recovers;                // If not, it only passes a panic on, and nothing beyond it recovers either.
    go_panic_info *info;          // For the message, or NULL.
    bool has_message, is_exiting; // What has arrived.
    jmp_buf resume;
};

// Begins a panic, or with no `message` an exit. `from` is the first frame to leave.
[[noreturn]] void goro_unwind(const char *message, struct goro_cursor from);

// Makes the call beneath `recovery`, whose `recovers` and `info` are set. True if an unwinding has ended it.
bool goro_call_with_recovery(struct goro_recovery *recovery, const go_call *call);

// Runs the list as far as `last`, whose cleanup attribute an unwinding has reached.
void goro_run_unwound(go_deferred *last);
