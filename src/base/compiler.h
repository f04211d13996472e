// Compiler hints, short names for atomics, and assertions.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#ifndef GORO_CHECKED
#define GORO_CHECKED 0
#endif

#define GORO_CACHE_LINE 64
#define GORO_OWN_LINE alignas(GORO_CACHE_LINE)
#define GORO_INLINE static inline __attribute__((always_inline))
#define GORO_NOINLINE __attribute__((noinline))
#define GORO_COLD __attribute__((cold, noinline))
// For code that reads other functions' frames.
#define GORO_UNSANITIZED __attribute__((no_sanitize("address")))
// On an extern variable: lets position-independent code reach it without the global offset table.
#define GORO_HIDDEN __attribute__((visibility("hidden")))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define container_of(pointer, type, member) ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)
// For a word with one writer at a time and readers elsewhere: no locked instruction.
#define add_relaxed(object, amount) store_relaxed(object, load_relaxed(object) + (amount))
#define compiler_barrier() atomic_signal_fence(memory_order_seq_cst)
#define full_fence() atomic_thread_fence(memory_order_seq_cst)

[[noreturn]] GORO_COLD void goro_assertion_failed(const char *condition, const char *file, int line);
void goro_random_delay(void);

#define goro_assert(condition) \
    (likely(condition) ? (void)0 : goro_assertion_failed(#condition, __FILE__, __LINE__))

// goro_assert is on in every build. This one is on only in the checked build, and is for a condition that
// would slow a fast path or that needs that build's record of locks.
#define goro_checked_assert(condition) (GORO_CHECKED ? goro_assert(condition) : (void)0)

// Marks a window in which another thread may act. The checked build sometimes pauses here, so that tests meet
// the race.
#define goro_racy_point() (GORO_CHECKED ? goro_random_delay() : (void)0)

static inline int64_t goro_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t goro_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// `unit` is a power of two.
static inline size_t goro_round_up(size_t size, size_t unit) {
    return (size + unit - 1) & ~(unit - 1);
}
