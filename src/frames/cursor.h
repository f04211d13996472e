// A place in a goroutine's stack, and the step from a frame to its caller's.
#pragma once

#include "frames/tables.h"
#include "memory/stack.h"

struct goro_cursor {
    uintptr_t return_address; // Into the frame's function.
    const char *stack_pointer, *frame_pointer;
};

#if defined(__aarch64__) && defined(__clang__)
#define GORO_CALLER_STACK_POINTER __builtin_sponentry() // There, __builtin_dwarf_cfa gives the frame pointer.
#else
#define GORO_CALLER_STACK_POINTER __builtin_dwarf_cfa()
#endif

// The frame of the calling function's caller, as the first two or all three fields of a cursor.
#define GORO_CALLER_PLACE (uintptr_t)__builtin_return_address(0), GORO_CALLER_STACK_POINTER
#define GORO_CALLER_FRAME GORO_CALLER_PLACE, *(const char **)__builtin_frame_address(0)

// On AArch64 a stored return address may have a signature in its upper bits.
GORO_INLINE uintptr_t goro_unsigned_address(const void *stored) {
#if defined(__aarch64__)
    return (uintptr_t)stored & (((uintptr_t)1 << 48) - 1);
#else
    return (uintptr_t)stored;
#endif
}

GORO_INLINE const char *goro_stack_word(const char *address) {
    return *(const char *const *)(const void *)address;
}

GORO_INLINE uintptr_t goro_return_address_below(const char *top, const struct goro_frame_shape *shape) {
#if defined(__x86_64__)
    (void)shape;
    return goro_unsigned_address(goro_stack_word(top - sizeof(void *))); // Where the call put it.
#else
    return goro_unsigned_address(goro_stack_word(top + shape->return_address));
#endif
}

// False if there is no caller to go to. A frame pointer is checked against the stack of `g`, since assembly
// may use that register without telling the tables.
GORO_INLINE bool goro_step_to_caller(struct goro_cursor *at, const struct goro_frame_shape *shape,
                                     const struct goro_goroutine *g) {
    const char *top;
    if (likely(shape->kind == GORO_FRAME_FIXED)) {
        top = at->stack_pointer + shape->size;
    } else if (shape->kind >= GORO_FRAME_OUTERMOST || at->frame_pointer < at->stack_pointer ||
               at->frame_pointer >= (const char *)g->stack->frame) {
        return false;
    } else if (likely(shape->kind == GORO_FRAME_POINTED)) {
        top = at->frame_pointer + shape->size;
    } else {
        top = goro_stack_word(at->frame_pointer + shape->size);
        at->frame_pointer = goro_stack_word(at->frame_pointer);
    }
    if (shape->frame_pointer)
        at->frame_pointer = goro_stack_word(top + shape->frame_pointer);
    at->return_address = goro_return_address_below(top, shape);
    at->stack_pointer = top;
    return true;
}
