// How contexts are linked, cancelled and freed. All of these are called inside the runtime, with no lock
// held.
#pragma once

#include "context/context.h"

// `size` bytes that start with a context. It has one reference, no parent, and neither `done` nor a deadline.
// NULL when out of memory.
struct goro_context *goro_context_create(struct goro_machine *m, size_t size);

// Cancels `ctx` with -ETIMEDOUT at its deadline. The runtime is running, and `ctx` has no parent yet.
void goro_context_start_timer(struct goro_machine *m, struct goro_context *ctx);

// Makes `child` keep `parent` alive and, if it has a `done`, end with it.
void goro_context_adopt(struct goro_machine *m, struct goro_context *parent, struct goro_context *child);

// These two may leave the runtime for a moment, on the same thread.

// When it returns, `ctx` and all its descendants are done. `ctx` has a channel of its own.
void goro_context_cancel(struct goro_machine *m, struct goro_context *ctx, int error);

// Drops a reference of the given sort.
void goro_context_release(struct goro_machine *m, struct goro_context *ctx, uint64_t reference);
