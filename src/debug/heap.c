// Under a checker the runtime's objects come from malloc, so that it sees each one made and freed.
#include "base/print.h"
#include "core/hooks.h"
#include "debug/backtrace.h"
#include "debug/shadow.h"
#include "memory/handle.h"
#include "os/errors.h"

#include <stdlib.h>

enum { KEPT_BUCKETS = 1021 };

// What a frame pointer points to, on both CPUs.
struct frame {
    struct frame *caller;
    uintptr_t return_address;
};

static struct goro_spin keeping;
static struct kept {
    struct kept *next;
    void *block;
} *kept[KEPT_BUCKETS];

void goro_hook_keep(void *block) {
    if (!goro_under_valgrind())
        return;
    struct kept *entry = goro_shadow_allocate(sizeof *entry),
                **bucket = &kept[(uintptr_t)block % KEPT_BUCKETS];
    goro_spin_lock(&keeping, GORO_RANK_LAST);
    *entry = (struct kept){*bucket, block};
    *bucket = entry;
    goro_spin_unlock(&keeping);
}

void goro_hook_let_go(void *block) {
    if (!goro_under_valgrind())
        return;
    struct kept *entry, **link = &kept[(uintptr_t)block % KEPT_BUCKETS];
    goro_spin_lock(&keeping, GORO_RANK_LAST);
    while ((entry = *link) && entry->block != block)
        link = &entry->next;
    if (entry)
        *link = entry->next;
    goro_spin_unlock(&keeping);
    goro_shadow_free(entry);
}

// Frees `block`, or allocates if it is NULL. Meanwhile its frame claims to have been called from `callers`.
static GORO_NOINLINE void *use_heap(void *block, size_t size, struct frame *callers) {
    GORO_KEEP_ERRNO;
    volatile struct frame *own = __builtin_frame_address(0);
    struct frame *caller = own->caller;
    own->caller = callers;
    goro_races_ignore_begin();
    if (block)
        free(block);
    else if (posix_memalign(&block, GORO_CACHE_LINE, size) != 0)
        block = NULL;
    goro_races_ignore_end();
    own->caller = caller;
    return size ? block : NULL;
}

// AddressSanitizer follows frame pointers to say who made an object and who freed it. The library would be
// slower with them, so it unwinds its own stack and lays out a chain for the occasion.
__attribute__((no_sanitize_address)) static void *use_heap_for_caller(void *block, size_t size) {
    if (!goro_under_address_sanitizer())
        return use_heap(block, size, NULL);
    struct goro_backtrace backtrace;
    struct frame chain[GORO_BACKTRACE_DEPTH + 1];
    goro_backtrace_here(&backtrace);
    for (size_t i = 0; i < backtrace.depth; i++)
        chain[i] = (struct frame){&chain[i + 1], backtrace.calls[i].address + 1};
    chain[backtrace.depth] = (struct frame){0};
    return use_heap(block, size, &chain[goro_min(2, (int64_t)backtrace.depth)]); // Past the unwinding itself.
}

void *goro_hook_allocate(size_t size) {
    return use_heap_for_caller(NULL, size);
}

// A leak checker must be able to follow a handle. LeakSanitizer takes one that points into the object, and
// Valgrind only its address, but it keeps freed blocks out of use. ThreadSanitizer seeks no leaks.
static uint32_t next_generation(void) {
    static _Atomic(uint32_t) count;
    if (goro_under_valgrind())
        return 0;
    uint32_t next = atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
    return goro_observing(GORO_OBSERVE_RACES) ? next : next * GORO_HIGH_GENERATIONS;
}

void *goro_hook_allocate_object(size_t size) {
    void *object = use_heap_for_caller(NULL, size);
    if (object)
        goro_set_seal(object, next_generation() - 1, 0);
    return object;
}

void goro_hook_free(void *block) {
    goro_hook_let_go(block);
    use_heap_for_caller(block, 0);
}

void *goro_shadow_allocate(size_t size) {
    GORO_KEEP_ERRNO;
    goro_races_ignore_begin();
    void *block = calloc(1, size);
    goro_races_ignore_end();
    if (!block)
        goro_fatal("out of memory for a sanitizer's records");
    return block;
}

void goro_shadow_free(void *block) {
    if (block)
        use_heap(block, 0, NULL);
}
