// Finding the next frame that has destructors or cleanups to run, and running them.
//
// A forced unwinding cannot pass a frame by, and some frames would end the program. So each landing is a
// forced unwinding of its own, which is made to begin at the frame that has been chosen.
#pragma once

#include "arch/context.h"
#include "frames/cursor.h"
#include "panic/exception.h"

struct goro_landing {
    uintptr_t bottom, top; // The frame's stack pointer and its caller's. Both are 0 for no frame.
    bool catches;
    struct goro_cxx_runtime runtime;
    struct goro_saved_context registers;
    int *errno_location; // Of the thread on which they were saved.
};

// What is known of the frames that are to be left. Each is named by its stack pointer.
struct goro_route {
    uintptr_t limit;         // The first that is not.
    bool expects_signal;     // One that brings a cancellation interrupts only what is meant to throw.
    uintptr_t expected_from; // The caller of the last landing, which expects the unwinding to reach it.
    // A search has been made from there already, with this result. Without it, deferred calls that each
    // panicked would each search the whole stack.
    uintptr_t searched_from;
    struct goro_landing found;
    uintptr_t personality; // The last that was looked up, and its runtime.
    struct goro_cxx_runtime runtime;
};

// Where a search begins.
struct goro_departure {
    struct goro_cursor at; // Only the stack pointer is needed, but the rest makes it quicker.
    bool is_unexpected;    // The frame has called a noexcept function.
};

void goro_find_landing(struct goro_route *route, struct goro_departure from, struct goro_landing *landing);

// Destroys the frames below `landing`, and runs its code. `stop` is called as it is reached, and again when
// the unwinding is resumed; the second call must not return.
[[noreturn]] void goro_land(const struct goro_landing *landing, struct _Unwind_Exception *exception,
                            _Unwind_Stop_Fn stop);

// libc has an unwinder of its own. If goro's is a private copy, libc's cannot run goro's cleanups until that
// has been used once.
void goro_prepare_unwinder(void);

// _Unwind_GetCFA, which there may be no unwinder to supply.
uintptr_t goro_stack_pointer_of(struct _Unwind_Context *frame);
