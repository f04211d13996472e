// A goroutine from its first run to its end.
#pragma once

#include "sched/enter.h"

// The caller's frame, be it a goroutine or a plain thread. Call it outside the runtime.
struct goro_frame *goro_current_frame(void);

// Whether the caller is a goroutine.
bool goro_on_goroutine(void);

// Ends the calling goroutine, whose deferred calls have run. Call it outside the runtime.
[[noreturn]] void goro_goroutine_exit(void);

// For the scheduler.

// Gives `g` its stack and a context that starts it.
void goro_goroutine_prepare(struct goro_machine *m, struct goro_goroutine *g, struct goro_stack *stack);
