/**
 * @file
 * @brief Deferred calls, panics and recovery.
 *
 * A panic that will be recovered, and go_exit(), leave frames as an exception does. C++ destructors, and the
 * `cleanup` attributes of C that is compiled with `-fexceptions`, run in turn with the deferred calls. Any of
 * them may block, panic or exit. Meanwhile `std::uncaught_exceptions` counts one more.
 *
 * C++ cannot stop a panic. A `catch (...)` runs, with no `std::current_exception`, and the panic goes on when
 * it ends. A panic passes `noexcept` too. Deferred calls always run, but destructors are left out in:
 *
 * - a `noexcept` function or a destructor, and its callers up to one whose call is known to be able to throw;
 * - the rest of a function in which a destructor panics or exits, or a deferred call is cancelled;
 * - the rest of a function whose `catch (...)` throws anew, or is reached while another catch block runs;
 * - the frames beyond one that has no unwind tables, and all frames if goro was built with no unwinder.
 *
 * If the C++ runtime is libc++, or a copy with hidden symbols, a function with a `catch (...)` round the call
 * is passed by as well, and a `noexcept` function from gcc 13 or earlier may call `std::terminate`.
 *
 * While destructors run, the terminate handler is goro's, so call `std::set_terminate` before any panic. A
 * destructor must not reach a cancellation point on a thread that may be cancelled.
 *
 * Do not `longjmp` out of a block that has deferred a call, or out of go_recover(). Do not let an exception
 * leave such a block in C that is compiled without `-fexceptions`.
 */
#ifndef GORO_PANIC_H
#define GORO_PANIC_H

#include "base.h"
#include "call.h"

GORO_HIDE_EXPANSIONS
GORO_BEGIN_DECLS

/** What go_recover() caught. */
typedef struct go_panic_info {
    char message[256]; /**< The panic's text. One that does not fit is cut and ends in `...`. */
} go_panic_info;

/** A deferred call's place in its goroutine's list. The fields are the runtime's. */
typedef struct go_deferred {
    struct go_deferred *earlier; /**< The call that runs after this one. */
    const go_call *call;         /**< What to run. */
    void **list;                 /**< The head of the list. */
    uintptr_t stack_pointer;     /**< That of the function which deferred the call. */
    bool is_unwound;             /**< A panic or go_exit() is leaving that function. */
    void *cleanup_handler[4];    /**< Its place in libc's list, if it has one. */
} go_deferred;

/**
 * `go_defer(f, args...)` runs `f(args...)` when the enclosing block is left: normally, by a panic or by
 * go_exit(). The last call deferred runs first. It may block.
 *
 * The arguments follow the rules in call.h, and are copied now. The macro is a declaration: it cannot be the
 * whole body of an `if` or a loop, and a `goto` or `case` that jumps past it does not compile.
 */
#define go_defer(...) GORO_APPLY_LATER(go_defer_push, __VA_ARGS__)

/**
 * With go_defer_pop(), the functions behind go_defer(). `*deferred` and `*call` are borrowed until the call
 * has run. Never blocks.
 */
GO_API void go_defer_push(go_deferred *deferred, const go_call *call);

/** Removes `deferred`, which must be the latest one pushed, and runs its call. */
GO_API void go_defer_pop(go_deferred *deferred);

/**
 * Formats a message as `printf` does, runs the deferred calls back to the nearest go_recover(), and returns
 * from that. With no go_recover() it runs them all but no destructor, prints `panic: MESSAGE` with the
 * goroutine's stack, and exits with status 2. A panic in a deferred call replaces the one under way.
 */
GO_API __attribute__((__noreturn__, __cold__, __format__(__printf__, 1, 2))) void go_panic(const char *format,
                                                                                           ...);

/**
 * `go_recover(info, f, args...)` calls `f(args...)` here, and stops a panic from going further. It blocks if
 * `f` does. The arguments follow the rules in call.h.
 *
 * @return True if `f` panicked. Its deferred calls have then run, and `*info` is filled unless `info` is
 * NULL.
 */
#define go_recover(info, ...) GORO_APPLY(go_recover_call, (info), __VA_ARGS__)

/** The function behind go_recover(). */
GO_API bool go_recover_call(go_panic_info *info, const go_call *call);

/**
 * `array[index]`, as an lvalue. Panics with `index out of range [i] with length n` unless
 * `0 <= index < length`. Never blocks.
 */
#define go_at(array, length, index) \
    ((array)[go_check_index((ptrdiff_t)((index) | 0), (ptrdiff_t)((length) | 0))])

/** The function behind go_at(): returns `index`, or panics. */
GORO_INLINE ptrdiff_t go_check_index(ptrdiff_t index, ptrdiff_t length) {
    if (index < 0 || index >= length)
        go_panic("index out of range [%td] with length %td", index, length);
    return index;
}

GORO_END_DECLS

/** @cond INTERNAL */
// As the whole body of an `if` or a loop, only the first part is inside it. The name that it declares is then
// unknown to the second, and the error quotes that name.
#ifdef __cplusplus
#define GORO_DECLARE_CONSTANT(name) enum { name }
#else
#define GORO_DECLARE_CONSTANT(name) (void)sizeof(enum {name})
#endif
#define GORO_DEFER_BEGIN(id, ...)                                    \
    GORO_DECLARE_CONSTANT(goro_go_defer_needs_braces_round_it_##id); \
    (void)goro_go_defer_needs_braces_round_it_##id;
#define GORO_DEFER_END(id, push, leading)     \
    GORO_FORBID_JUMP(id)                      \
    GORO_DECLARE_DEFERRED(goro_deferred_##id) \
    push(GORO_DEFERRED(goro_deferred_##id), GORO_CALL(id))

// libc tells by an entry's address when its frame is left. AddressSanitizer may keep a local apart from the
// stack, unless its size is unknown.
#if defined(__SANITIZE_ADDRESS__)
#define GORO_UNDER_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GORO_UNDER_ADDRESS_SANITIZER
#endif
#endif
#ifdef GORO_UNDER_ADDRESS_SANITIZER
GORO_INLINE size_t goro_unknown_one(void) {
    size_t one = 1;
    __asm__("" : "+r"(one));
    return one;
}
static inline void goro_pop_first(void *array) {
    go_defer_pop((go_deferred *)array);
}
#define GORO_DECLARE_DEFERRED(name)                                                  \
    GORO_DIAGNOSTICS_BEGIN GORO_IGNORE("-Wvla") go_deferred name[goro_unknown_one()] \
        __attribute__((__cleanup__(goro_pop_first)));                                \
    GORO_DIAGNOSTICS_END
#define GORO_DEFERRED(name) name
#else
#define GORO_DECLARE_DEFERRED(name) go_deferred name __attribute__((__cleanup__(go_defer_pop)));
#define GORO_DEFERRED(name) &name
#endif

// gcc lets a jump skip a variable that has a cleanup, but not a variably modified type.
#if defined(__clang__) || defined(__cplusplus)
#define GORO_FORBID_JUMP(id)
#else
#define GORO_FORBID_JUMP(id)                                                                        \
    GORO_DIAGNOSTICS_BEGIN GORO_IGNORE("-Wvla") GORO_IGNORE(                                        \
        "-Wunused-local-typedefs") typedef char GORO_NAME(id, cannot_jump_past_go_defer)[(int){1}]; \
    GORO_DIAGNOSTICS_END
#endif
/** @endcond */

#endif
