// Memory for the runtime's small objects. Unlike malloc, it may be used inside the runtime, and only there.
// Each P caches free blocks and trades them with the others in batches. Blocks are aligned to cache lines.
#pragma once

#include "core/hooks.h"
#include "core/processor.h"

// Class 0 holds only goroutines; class n holds blocks of n cache lines. Class GORO_POOL_SIZES + n has the
// same size, and holds only objects that have handles (memory/handle.h).
enum { GORO_POOL_GOROUTINES = 0, GORO_POOL_BATCH = GORO_CHECKED ? 4 : 64 };
#define GORO_POOL_MAX_SIZE ((size_t)GORO_POOL_SIZES * GORO_CACHE_LINE)

void *goro_pool_take_slowly(struct goro_machine *m, size_t size_class);
void goro_pool_put_slowly(struct goro_machine *m, size_t size_class, void *block);

GORO_INLINE void *goro_pool_cache_pop(struct goro_pool_cache *cache) {
    void **block = cache->blocks;
    cache->blocks = *block;
    cache->count--;
    return block;
}

GORO_INLINE void goro_pool_cache_push(struct goro_pool_cache *cache, void *block) {
    ((void **)block)[0] = ((void **)block)[1] = cache->blocks;
    cache->blocks = block;
    cache->count++;
}

GORO_INLINE void *goro_pool_take(struct goro_machine *m, size_t size_class) {
    struct goro_processor *p = m->processor;
    if (likely(p && p->caches.pools[size_class].count))
        return goro_pool_cache_pop(&p->caches.pools[size_class]);
    return goro_pool_take_slowly(m, size_class);
}

GORO_INLINE void goro_pool_put(struct goro_machine *m, size_t size_class, void *block) {
    struct goro_processor *p = m->processor;
    if (likely(p && p->caches.pools[size_class].count < GORO_POOL_BATCH))
        goro_pool_cache_push(&p->caches.pools[size_class], block);
    else
        goro_pool_put_slowly(m, size_class, block);
}

GORO_INLINE size_t goro_pool_class(size_t size) {
    goro_assert(size > 0 && size <= GORO_POOL_MAX_SIZE);
    return (size + GORO_CACHE_LINE - 1) / GORO_CACHE_LINE;
}

// Up to GORO_POOL_MAX_SIZE bytes, not zeroed; NULL when out of memory.
GORO_INLINE void *goro_allocate(struct goro_machine *m, size_t size) {
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        return goro_hook_allocate(size);
    return goro_pool_take(m, goro_pool_class(size));
}

GORO_INLINE void goro_free(struct goro_machine *m, void *block, size_t size) {
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_free(block);
    else
        goro_pool_put(m, goro_pool_class(size), block);
}

// Hands the caches of a P that nobody is using to the shared store.
void goro_pool_flush(struct goro_processor *p);

// Gives wholly free slabs back to the system, if blocks have lain unused since the last call. True if a later
// call may give more.
bool goro_pool_trim(void);

// At shutdown: gives back every slab that holds no live object. Only what a stale handle may point into stays
// mapped, to be used again after a restart.
void goro_pool_unmap(void);

// How a debugger, which cannot call goro_each_goroutine, does the same. A slab's first word links the next.
extern GORO_HIDDEN const struct goro_pool_layout {
    const void *first_slab; // The address of the pointer.
    size_t count_offset, first_block_offset, block_size;
} goro_pool_layout;

// Calls `visit` on every live goroutine until it returns false. It takes no lock and stops nobody, so it is
// safe in a signal handler, and a record may change under the visitor; its memory stays readable.
void goro_each_goroutine(bool (*visit)(struct goro_goroutine *g, void *argument), void *argument);
