// The context switch. A suspended context is a stack pointer; the callee-saved registers, the floating-point
// mode, the return address and its last thread's errno_mark lie at it, as struct
// goro_saved_context.
#pragma once

#include "base/compiler.h"

#if defined(__x86_64__)
struct goro_float_mode {
    uint32_t mxcsr;
    uint16_t x87_control, unused;
};
struct goro_saved_context {
    struct goro_float_mode float_mode;
    uintptr_t errno_mark;
    uintptr_t r15, r14, r13, r12, argument /* rbx */, frame_pointer;
    void (*resume)(void);
};
#elif defined(__aarch64__)
struct goro_float_mode {
    uint64_t fpcr, fpsr;
};
struct goro_saved_context {
    struct goro_float_mode float_mode;
    uintptr_t errno_mark;
    uint64_t padding, d8_to_d15[8];
    uintptr_t argument /* x19 */, x20_to_x28[9], frame_pointer;
    void (*resume)(void);
};
#endif

// Suspends the caller and resumes `target`, whose own call returns `result`. Off the old stack, it stores
// that stack's pointer in `*save` with release order, so another thread may resume it from then on. Last, it
// clears `*flag`. Nothing is left for the caller to do, so this can be a tail call.
int goro_context_switch(_Atomic(void *) *save, void *target, int result, _Atomic(bool) *flag,
                        uintptr_t errno_mark);

// Where a new context begins: the outermost frame for unwinders. Calls the function held in `argument`.
void goro_context_begin(void);

GORO_INLINE bool goro_context_is_root(uintptr_t return_address) {
    enum { CALL_SIZE = 4 };
    return return_address - (uintptr_t)goro_context_begin <= CALL_SIZE;
}

// Calls `function(argument)` on the caller's stack. To an unwinder, that call was made by `context`, a
// suspended one.
void goro_context_inspect(const void *context, void (*function)(void *), void *argument);

// The floating-point mode of a new context. It has no exception flags set.
extern GORO_HIDDEN struct goro_float_mode goro_new_float_mode;

// The first gives that mode to the calling thread, and the second takes it from the calling thread.
void goro_context_reset_float_mode(void);
void goro_context_adopt_float_mode(void);

// The calling thread's mode, with its exception flags.
void goro_context_save_float_mode(struct goro_float_mode *mode);

// Builds a context below `top`, which is 16-byte aligned. `entry` must not return. It has had no thread.
GORO_INLINE void *goro_context_make(void *top, void (*entry)(void)) {
    struct goro_saved_context *context = (struct goro_saved_context *)top - 1;
    *context = (struct goro_saved_context){
        .float_mode = goro_new_float_mode, .argument = (uintptr_t)entry, .resume = goro_context_begin};
    return context;
}
