/**
 * @file
 * @brief A function call, saved to be made later.
 *
 * go(), go_defer() and every other macro that takes `f, args...` save the call in a #go_call and pass it to
 * a plain function. They share these rules.
 *
 * - `f` is a function or a function pointer; in C++, also a lambda that captures nothing. Its result is
 *   `void` or a scalar. If it is NULL, the macro panics and has no other effect.
 * - There are up to 12 arguments: integers, floats, pointers, and structs of up to 16 bytes. They are checked
 *   against the prototype, converted and copied at once. An array is passed as its pointer.
 * - What a pointer points to is not copied, and must outlive the call. A compound literal among the
 *   arguments ends with the macro (in go_defer(), with the block), so pass its value and not its address.
 * - A pointer of the wrong type is an error. That includes anything but a channel or a `void *` for
 * go_close(), go_chan_release(), go_len() and go_cap(), when `f` is that name.
 * - As in any macro, an argument with a comma between braces needs parentheses: `go(f, ((point){1, 2}))`.
 */
#ifndef GORO_CALL_H
#define GORO_CALL_H

#include "base.h"

/** The number of words that the largest call needs. */
#define GO_CALL_WORDS 72

/**
 * A function and its arguments.
 *
 * A function that takes a `const go_call *` reads only the first `size` bytes, and does not keep the pointer
 * unless it says so. To make one by hand, use go_call_init(), or put up to six integers or pointers in
 * `words`, each extended to 64 bits, with `flags` 0 and `size` 16 plus 8 for each.
 */
typedef struct __attribute__((__may_alias__)) go_call {
    void (*function)(void);        /**< The function, whatever its real type. */
    uint32_t size;                 /**< How many leading bytes of this record matter; a multiple of 8. */
    uint32_t flags;                /**< 0, unless the macros saved more than integer registers. */
    uint64_t words[GO_CALL_WORDS]; /**< The arguments. */
} go_call;

/** Makes `*call` stand for `function(argument)`. Never blocks. */
GORO_INLINE void go_call_init(go_call *call, void (*function)(void *), void *argument) {
    call->function = (void (*)(void))function;
    call->size = offsetof(go_call, words) + sizeof(uint64_t);
    call->flags = 0;
    call->words[0] = (uintptr_t)argument;
}

#include "capture.h"

#endif
