// Goroutine stacks. They never move. They are cut, up to 32 at a time, from mappings that are committed as
// they are touched, and each lies above a guard. Each P caches some of the default size.
#pragma once

#include "core/processor.h"
#include "os/memory.h"

struct goro_stack {
    char *bottom;             // The guard ends here.
    struct goro_frame *frame; // Near the top; the goroutine's calls grow down from it.
    struct goro_stack_chunk *chunk;
    _Atomic(struct goro_goroutine *) owner; // The last goroutine to use it.
    // Under goro_stack_lock.
    struct goro_link link;       // In a free list.
    struct goro_link guard_link; // In the list of guards that cost mappings.
};

// Stacks of one size that lie side by side, and are unmapped together.
struct goro_stack_chunk {
    size_t stack_size;
    struct goro_stack_class *size_class;
    bool is_default_size;
    bool has_marked_guards; // Its guards cost no mapping, and are never taken away.
    uint32_t count, free_count;
    uint32_t cold; // A bit for each stack whose pages have been given back.
    struct goro_stack *stacks[32];
};

extern GORO_HIDDEN struct goro_spin goro_stack_lock;

// `size` is 0 for the default. NULL if the system refuses; goro_stack_shortage then says why.
struct goro_stack *goro_stack_take_slowly(struct goro_machine *m, size_t size);
void goro_stack_put_slowly(struct goro_machine *m, struct goro_stack *stack);

GORO_INLINE struct goro_stack *goro_stack_take(struct goro_machine *m, size_t size) {
    struct goro_processor *p = m->processor;
    if (likely(p && size == 0 && p->caches.stack_count))
        return p->caches.stacks[--p->caches.stack_count];
    return goro_stack_take_slowly(m, size);
}

// An ending goroutine may call this on the stack that it is still running on. That is safe because only the
// P's holder, which is its own thread, takes from the cache.
GORO_INLINE bool goro_stack_try_cache(struct goro_processor *p, struct goro_stack *stack) {
    if (unlikely(!p || !stack->chunk->is_default_size || p->caches.stack_count == GORO_STACK_CACHE_SIZE))
        return false;
    p->caches.stacks[p->caches.stack_count++] = stack;
    return true;
}

GORO_INLINE void goro_stack_put(struct goro_machine *m, struct goro_stack *stack) {
    if (!goro_stack_try_cache(m->processor, stack))
        goro_stack_put_slowly(m, stack);
}

// Whether a stack of the default size can be had without asking the system.
bool goro_stack_at_hand(struct goro_processor *p);

const char *goro_stack_shortage(void);

// Hands the cache of a P that nobody is using to the shared lists.
void goro_stack_flush(struct goro_processor *p);

// Marks for release the free stacks that have lain unused since the last call. True if other free stacks
// remain, for a later call.
bool goro_stacks_mark_unused(void);

// Gives a few marked stacks back to the system. False once there are none.
bool goro_stacks_release_some(struct goro_machine *m);

// Gives back all the free stacks, but for those of a size that one of the `waiting` goroutines needs.
void goro_stacks_release_unwanted(struct goro_machine *m, struct goro_goroutine **waiting, size_t count);

// Guards by page protection; see memory/guard.c. The first two are called under goro_stack_lock.
bool goro_guard_ensure(struct goro_stack *stack);
void goro_guard_forget(struct goro_stack *stack);
void goro_guard_restore(struct goro_goroutine *g);
