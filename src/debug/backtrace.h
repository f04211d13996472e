// Recording stacks with the compiler's unwinder. Nothing here allocates.
#pragma once

#include "base/compiler.h"

struct goro_stack;

enum { GORO_BACKTRACE_DEPTH = 64, GORO_OUTER_CALLS = 16 };

// A stack that is too deep loses its middle: `omitted` calls come before the last GORO_OUTER_CALLS.
struct goro_backtrace {
    uint64_t depth, omitted;
    bool complete; // It reaches the goroutine's entry, whose frames are left out.
    struct goro_backtrace_call {
        uintptr_t address; // Inside the calling or interrupted instruction.
        uint64_t count;    // Above 1 in a recursion.
    } calls[GORO_BACKTRACE_DEPTH];
};

// The caller's stack; in a signal handler, from where the signal struck.
void goro_backtrace_here(struct goro_backtrace *backtrace);

// The same for the thread that reports a failure, whose stack may be damaged. `signal_context` may be NULL.
void goro_backtrace_failure(struct goro_backtrace *backtrace, void *signal_context);

// Whether the instruction at `address`, or the one before it, is a system call. That is where a signal finds
// a blocked thread.
bool goro_is_at_system_call(uintptr_t address);

// Whether a signal may have found its thread half way through taking or releasing the loader's lock. The
// unwinder may need that lock, and in the handler would wait for it for ever.
bool goro_is_at_loaders_lock(const void *signal_context, const struct goro_stack *stack);

// A saved context, which must not be resumed meanwhile.
void goro_backtrace_suspended(struct goro_backtrace *backtrace, const void *context);

// A thread's stack of which only a copy, the stack pointer and the program counter are known. The copy has
// GORO_COPY_HEADROOM bytes before it, and is overwritten.
enum { GORO_COPY_HEADROOM = 1024 };
void goro_backtrace_copy(struct goro_backtrace *backtrace, uintptr_t *copy, size_t size,
                         uintptr_t stack_pointer, uintptr_t program_counter);
