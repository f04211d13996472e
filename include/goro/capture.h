/*
 * How the macros fill a go_call. Nothing here is for direct use.
 *
 * Integers and pointers that are known to reach integer registers unchanged are stored straight into the
 * record. Any other call is really made, but to a stub that poses as the function: the compiler converts and
 * places the arguments, and the stub saves the argument registers and the top of the stack.
 *
 * Each language defines GORO_APPLY(use, (leading...), f, args...), which captures f(args...) and evaluates
 * `use(leading..., call)`; GORO_APPLY_INT, for an f that must return int; and GORO_APPLY_LATER, for go_defer.
 * They are forms of one GORO_CAPTURE. Between the form's _BEGIN and _END, that declares GORO_RECORD(id), a
 * filled record that is no larger than the call needs, and the type GORO_RESULT(id), which is f's result.
 */
#ifndef GORO_CAPTURE_H
#define GORO_CAPTURE_H
/** @cond INTERNAL */

#include "base.h"
#include "types.h"

GORO_HIDE_EXPANSIONS

// A record holds a header, the integer registers, then (with GORO_CALL_FULL) vector registers and stack.
#define GORO_CALL_HEADER_BYTES 16
#define GORO_CALL_VECTOR_BYTES 128
#if defined(__x86_64__) && defined(__LP64__)
#define GORO_CALL_REGISTERS 6
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define GORO_CALL_REGISTERS 8
#else
#error "goro runs on 64-bit x86 and Arm only"
#endif

#define GORO_CALL_FULL 1        // The record holds vector registers and stack.
#define GORO_CALL_LONG_DOUBLE 2 // The result is a long double, which x86-64 leaves on the x87 stack.

#define GORO_CALL_WORDS_SIZE(count) (GORO_CALL_HEADER_BYTES + 8 * (count))
#define GORO_CALL_FULL_SIZE(stack_bytes) \
    (GORO_CALL_WORDS_SIZE(GORO_CALL_REGISTERS) + GORO_CALL_VECTOR_BYTES + (stack_bytes))

#define GORO_NAME(id, part) goro_##part##_##id
#define GORO_RECORD(id) GORO_NAME(id, record)
#define GORO_RESULT(id) GORO_NAME(id, result)
#define GORO_CALL(id) (goro_require_abi(), (const go_call *)(const void *)GORO_RECORD(id))

GORO_BEGIN_DECLS

typedef void (*goro_function)(void);

// Returns the stub, whose next call on this thread fills `record` as its header directs. The stub then
// returns, or jumps to `resume` if that jmp_buf is not NULL.
GO_API goro_function go_call_capture(uint64_t *record, void *resume);

GORO_END_DECLS

GORO_INLINE void goro_call_begin(uint64_t *record, goro_function function, uint32_t size, bool full,
                                 bool long_double) {
    uint64_t flags = (full ? GORO_CALL_FULL : 0) | (long_double ? GORO_CALL_LONG_DOUBLE : 0);
    record[0] = (uintptr_t)function;
    record[1] = size | flags << 32;
}

#define GORO_NOT_A_FUNCTION "goro: pass the function and then its arguments: go(f, a, b), not go(f(a, b))"
#define GORO_TOO_MANY "goro: more than 12 arguments; pass a pointer to a struct"
#define GORO_LARGE_ARGUMENT "goro: an argument is larger than 16 bytes; pass a pointer to it"
#define GORO_STRUCT_RESULT "goro: the function returns a struct; give it back through a pointer or a channel"
#define GORO_NOT_INT "goro: a function in a group must return int, 0 for success"

#ifdef __cplusplus
#include "capture_cxx.h"
#else
#include "capture_c.h"
#endif

// The form for a function that must return int.
#define GORO_USE_INT_BEGIN GORO_USE_BEGIN
#define GORO_USE_INT_END(id, ...)     \
    GORO_INT_RESULT(GORO_RESULT(id)); \
    GORO_USE_END(id, __VA_ARGS__)

#define GORO_SPREAD(...) __VA_ARGS__

/** @endcond */
#endif
