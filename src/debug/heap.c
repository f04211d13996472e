// Under a checker the runtime's objects come from malloc, so that it sees each one made and freed.
#include "base/print.h"
#include "core/hooks.h"
#include "debug/backtrace.h"
#include "debug/shadow.h"
#include "memory/handle.h"
#include "os/errors.h"

#include <stdlib.h>

enum { BUCKETS = 32749 };

// What a frame pointer points to, on both CPUs.
struct frame {
    struct frame *caller;
    uintptr_t return_address;
};

// A set of blocks. A chain is whole at every instant, for the child of a fork.
struct set {
    struct goro_spin lock;
    _Atomic(struct member *) buckets[BUCKETS];
};

struct member {
    _Atomic(struct member *) next;
    uintptr_t key;
};

static struct set kept;    // By address, for Valgrind to find.
static struct set objects; // Those with handles, by an address that is `hidden` from leak checkers.

static uintptr_t hidden(const void *block) {
    return ~(uintptr_t)block;
}

static void add(struct set *set, uintptr_t key) {
    struct member *member = goro_shadow_allocate(sizeof *member);
    member->key = key;
    goro_spin_lock(&set->lock, GORO_RANK_LAST);
    store_relaxed(&member->next, load_relaxed(&set->buckets[key % BUCKETS]));
    store_release(&set->buckets[key % BUCKETS], member);
    goro_spin_unlock(&set->lock);
}

static void take_out(struct set *set, uintptr_t key) {
    struct member *member;
    _Atomic(struct member *) *link = &set->buckets[key % BUCKETS];
    goro_spin_lock(&set->lock, GORO_RANK_LAST);
    while ((member = load_relaxed(link)) && member->key != key)
        link = &member->next;
    if (member)
        store_relaxed(link, load_relaxed(&member->next));
    goro_spin_unlock(&set->lock);
    goro_shadow_free(member);
}

void goro_hook_keep(void *block) {
    if (goro_under_valgrind())
        add(&kept, (uintptr_t)block);
}

void goro_hook_let_go(void *block) {
    if (goro_under_valgrind())
        take_out(&kept, (uintptr_t)block);
}

void goro_hook_each_object(unsigned kind, goro_object_visitor *visit) {
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct member *member = load_relaxed(&objects.buckets[i]), *next; member; member = next) {
            next = load_relaxed(&member->next);
            void *object = (void *)~member->key;
            if (goro_object_is(object, kind))
                visit(object);
        }
    }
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
    if (object) {
        goro_set_seal(object, next_generation() - 1, 0);
        add(&objects, hidden(object));
    }
    return object;
}

void goro_hook_free(void *block) {
    goro_hook_let_go(block);
    take_out(&objects, hidden(block));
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
