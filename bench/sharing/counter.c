// A model of cache coherence, fed by the calls that -fsanitize=kernel-address compiles into the library.
#include "counter.h"

#include <stdatomic.h>
#include <stdint.h>

enum { LINE_SIZE = 64, TABLE_BITS = 22, THREAD_BITS = 16 };

// Each entry is a line's number above a bit for each thread that holds a copy. A collision evicts.
static _Atomic uint64_t lines[1 << TABLE_BITS];
static atomic_long count;

long shared_writes(void) {
    return count;
}

static void touch(uintptr_t address, int writes) {
    static atomic_uint threads;
    static thread_local uint64_t me;
    if (!me)
        me = 1U << threads++ % THREAD_BITS;
    uint64_t line = address / LINE_SIZE, tag = line << THREAD_BITS;
    _Atomic uint64_t *entry = &lines[line * 0x9e3779b97f4a7c15ULL >> (64 - TABLE_BITS)];
    uint64_t state = atomic_load_explicit(entry, memory_order_relaxed);
    uint64_t holders = state >> THREAD_BITS == line ? state - tag : 0;
    if (writes && holders & ~me)
        count++;
    uint64_t after = tag | me | (writes ? 0 : holders);
    if (after != state)
        atomic_store_explicit(entry, after, memory_order_relaxed);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names.
#define CALLBACKS(size)                                         \
    void __asan_load##size##_noabort(uintptr_t address, ...) {  \
        touch(address, 0);                                      \
    }                                                           \
    void __asan_store##size##_noabort(uintptr_t address, ...) { \
        touch(address, 1);                                      \
    }

CALLBACKS(1)
CALLBACKS(2)
CALLBACKS(4)
CALLBACKS(8)
CALLBACKS(16)
CALLBACKS(N)

void __asan_handle_no_return(void) {}
// NOLINTEND(bugprone-reserved-identifier)
