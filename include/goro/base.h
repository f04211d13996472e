/**
 * @file
 * @brief The version, the types that every topic uses, and `errno`.
 */
#ifndef GORO_BASE_H
#define GORO_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GORO_VERSION_MAJOR 0 /**< The first part of the version. */
#define GORO_VERSION_MINOR 2 /**< The second part of the version. */
#define GORO_VERSION_PATCH 0 /**< The third part of the version. */
#define GORO_VERSION "0.2.0" /**< The version of these headers, as text. */

/** @cond INTERNAL */
#if __has_attribute(noplt)
#define GO_API __attribute__((__visibility__("default"), __noplt__))
#else
#define GO_API __attribute__((__visibility__("default")))
#endif

#ifdef __cplusplus
#define GORO_BEGIN_DECLS extern "C" {
#define GORO_END_DECLS }
#else
#define GORO_BEGIN_DECLS
#define GORO_END_DECLS
#endif

#define GORO_INLINE static inline __attribute__((always_inline))
#define GORO_PASTE(a, b) GORO_PASTE_EXPANDED(a, b)
#define GORO_PASTE_EXPANDED(a, b) a##b

// gcc adds three lines to an error for each macro that it passed through, unless that is a system header's.
// So a header with such macros says this after its includes, and the error points at the user's own line.
#ifdef __clang__
#define GORO_HIDE_EXPANSIONS
#else
#define GORO_HIDE_EXPANSIONS _Pragma("GCC system_header")
#endif

// These surround a use of __COUNTER__, which clang's -Wpedantic takes for a feature of a later standard. They
// have no effect within the argument of another macro.
#if defined(__clang__) && __clang_major__ >= 22
#define GORO_COUNTER_BEGIN _Pragma("GCC diagnostic push") GORO_IGNORE("-Wc2y-extensions")
#define GORO_COUNTER_END GORO_DIAGNOSTICS_END
#else
#define GORO_COUNTER_BEGIN
#define GORO_COUNTER_END
#endif

// From here to GORO_DIAGNOSTICS_END, a pointer of the wrong type is an error where C settles for a warning.
// The temporaries that are declared there may nest.
#define GORO_STRICT_BEGIN                                                                   \
    GORO_DIAGNOSTICS_BEGIN GORO_PRAGMA(GCC diagnostic error "-Wincompatible-pointer-types") \
        GORO_PRAGMA(GCC diagnostic error "-Wint-conversion") GORO_IGNORE("-Wshadow")
#define GORO_DIAGNOSTICS_BEGIN _Pragma("GCC diagnostic push")
#define GORO_DIAGNOSTICS_END _Pragma("GCC diagnostic pop")
#define GORO_IGNORE(warning) GORO_PRAGMA(GCC diagnostic ignored warning)
#define GORO_PRAGMA(text) _Pragma(#text)
/** @endcond */

GORO_BEGIN_DECLS

/** A moment on the monotonic clock, in nanoseconds. */
typedef int64_t go_time;

/** A length of time, in nanoseconds. */
typedef int64_t go_duration;

/** A context: a cancellation signal, a deadline and values, handed down a tree of work. */
typedef struct go_ctx go_ctx;

/** Returns the version of the library in use, in the form of #GORO_VERSION. Never blocks. */
GO_API const char *go_version(void);

/**
 * Returns the address of `errno`, which is good until the next call that can block. Never blocks.
 *
 * The C library lets compilers keep that address across calls. The runtime replaces the copies that it finds
 * when a goroutine changes thread, and this header defines `errno` through this function so that there are
 * none. With gcc it is then an `_Atomic int`, so call this function where you would write `&errno`.
 */
GO_API int *go_errno_location(void);

/** @cond INTERNAL */
// The number is the soname's. Only a library that agrees with what these headers compile in has this
// function.
GO_API void go_library_with_abi_1(void);

// Makes the caller's program fail to link with any other library. It calls nothing.
GORO_INLINE void goro_require_abi(void) {
    __asm__ volatile("" : : "r"(go_library_with_abi_1));
}

// Each file that includes this header tells the library that its module is no stranger to goro, and where its
// C++ runtime keeps exceptions; see src/runtime/libraries.c. The references are weak, so that the header can
// be included for its types alone.
GO_API __attribute__((__weak__)) void go_module_loaded(void (*function)(void), void *(*cxx_runtime)(void));
extern __attribute__((__visibility__("default"), __weak__)) void *
goro_cxx_runtime(void) __asm__("__cxa_get_globals");

#ifndef GORO_LIBRARY_SOURCE
static __attribute__((__constructor__(101))) void goro_on_load(void) {
    if (go_module_loaded)
        go_module_loaded(goro_on_load, goro_cxx_runtime);
}
#endif
/** @endcond */

GORO_END_DECLS

/** @cond INTERNAL */
#undef errno
#if defined(__clang__) || defined(__cplusplus)
#define errno (*go_errno_location())
#else
// In `errno = blocking_call()`, gcc takes the address before the call, unless the target is atomic.
#define errno (*(_Atomic int *)go_errno_location())
#endif
/** @endcond */

#endif
