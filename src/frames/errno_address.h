// libc lets a compiler work out the address of errno once, and keep it across a call that changes thread.
// goro.h prevents that, but a file need not include it to call something that waits.
#pragma once

#include "arch/context.h"
#include "core/goroutine.h"

// Before `g` resumes on another thread: wherever its saved registers and its frames hold the address of the
// last thread's errno, this writes `location`.
void goro_move_errno(const struct goro_goroutine *g, struct goro_saved_context *context, int *location);
