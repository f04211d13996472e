#include "memory/stack.h"

#include "base/fork.h"
#include "core/bells.h"
#include "core/scheduler.h"
#include "memory/pool.h"
#include "os/memory.h"

#define CHUNK_SIZE ((size_t)12 << 20)

// The kernel makes a new mapping wait for every thread that is faulting in stacks or marking guards. So a
// class that has grown large maps several chunks at once: one more for each GROWTH_DIVISOR that it has.
enum { GROWTH_DIVISOR = 32, MAX_CHUNKS_AT_ONCE = 8 };

// The top of a stack is its most used part. If every top lay at one offset in its page, all would compete for
// the same few cache sets, so they take this many different offsets.
enum { COLOURS = 16 };

enum { BATCH = GORO_STACK_CACHE_SIZE / 2, SIZE_CLASSES = 32 };

// Class 0 has the default size; class n has 2^n bytes.
static struct goro_stack_class {
    struct goro_list warm; // The most recently used first.
    struct goro_list cold; // Their pages have been given back.
    size_t chunk_count, warm_count, fewest_warm, to_release;
} classes[SIZE_CLASSES];

struct goro_spin goro_stack_lock;

static const char *_Atomic shortage = "";

static_assert(sizeof(struct goro_stack) <= GORO_CACHE_LINE, "a million goroutines pay for each byte");

static struct goro_stack *stack_of(struct goro_link *link) {
    return container_of(link, struct goro_stack, link);
}

// The distance between stacks. It is an odd number of pages, or their tops would compete for a few sets of
// the TLB.
static size_t stride_of(const struct goro_stack_chunk *chunk) {
    return (GORO_GUARD_SIZE + chunk->stack_size) | goro_page_size();
}

static uint32_t bit_of(const struct goro_stack *stack) {
    return 1U << (size_t)(stack->bottom - stack->chunk->stacks[0]->bottom) / stride_of(stack->chunk);
}

static void free_chunk(struct goro_machine *m, struct goro_stack_chunk *chunk) {
    for (uint32_t i = 0; i < chunk->count; i++)
        goro_pool_put(m, goro_pool_class(sizeof(struct goro_stack)), chunk->stacks[i]);
    goro_pool_put(m, goro_pool_class(sizeof *chunk), chunk);
}

// Makes a chunk like `model` of the memory at `base`.
static struct goro_stack_chunk *make_chunk(struct goro_machine *m, const struct goro_stack_chunk *model,
                                           char *base) {
    struct goro_stack_chunk *chunk = goro_pool_take(m, goro_pool_class(sizeof *chunk));
    if (!chunk)
        return NULL;
    *chunk = *model;
    size_t stride = stride_of(model);
    for (chunk->count = 0; chunk->count < model->count; chunk->count++) {
        struct goro_stack *stack = goro_pool_take(m, goro_pool_class(sizeof *stack));
        if (!stack) {
            free_chunk(m, chunk);
            return NULL;
        }
        char *bottom = base + chunk->count * stride + GORO_GUARD_SIZE;
        size_t below_top = (size_t)(chunk->count % COLOURS + 1) * GORO_CACHE_LINE;
        static_assert(sizeof(struct goro_frame) <= GORO_CACHE_LINE, "the frame has one line");
        *stack = (struct goro_stack){
            .bottom = bottom, .frame = (void *)(bottom + chunk->stack_size - below_top), .chunk = chunk};
        chunk->stacks[chunk->count] = stack;
    }
    chunk->has_marked_guards = goro_mark_guards(base, stride, chunk->count, GORO_GUARD_SIZE);
    // Guards by page protection split the mapping. The kernel merges the pieces again, when a guard is
    // removed, only if the mapping was written to before it was split.
    if (!chunk->has_marked_guards)
        *(volatile char *)chunk->stacks[0]->frame = 0;
    goro_prefault(chunk->stacks[0]->bottom + chunk->stack_size - goro_page_size(), stride, chunk->count);
    return chunk;
}

// Returns how many it made. If the system is short of memory, a single one is made smaller.
static size_t make_chunks(struct goro_machine *m, struct goro_stack_class *size_class, size_t wanted,
                          struct goro_stack_chunk **chunks) {
    size_t size = size_class == classes ? goro_settings.stack_size : (size_t)1 << (size_class - classes);
    struct goro_stack_chunk model = {.stack_size = goro_round_up(size, goro_page_size()),
                                     .size_class = size_class,
                                     .is_default_size = size_class == classes};
    size_t stride = stride_of(&model);
    model.count = (uint32_t)goro_max(1, goro_min((int64_t)(CHUNK_SIZE / stride), GORO_MAX_GUARD_BATCH));
    char *base;
    while (!(base = goro_map(wanted * model.count * stride)))
        if (wanted > 1 || (model.count /= 2) == 0)
            return 0;
    size_t length = model.count * stride, made = 0;
    while (made < wanted && (chunks[made] = make_chunk(m, &model, base + made * length)))
        made++;
    if (made < wanted)
        goro_unmap(base + made * length, (wanted - made) * length);
    return made;
}

// The next four are called under the lock.

static void list_as_warm(struct goro_stack *stack) {
    struct goro_stack_class *size_class = stack->chunk->size_class;
    goro_list_prepend(&size_class->warm, &stack->link);
    size_class->warm_count++;
    stack->chunk->free_count++;
}

static void unlist(struct goro_stack *stack) {
    struct goro_stack_chunk *chunk = stack->chunk;
    struct goro_stack_class *size_class = chunk->size_class;
    chunk->free_count--;
    if (unlikely(chunk->cold) && chunk->cold & bit_of(stack)) {
        chunk->cold &= ~bit_of(stack);
        goro_list_remove(&size_class->cold, &stack->link);
        return;
    }
    goro_list_remove(&size_class->warm, &stack->link);
    if (--size_class->warm_count < size_class->fewest_warm)
        size_class->fewest_warm = size_class->warm_count;
}

static struct goro_link *first_free(struct goro_stack_class *size_class) {
    struct goro_link *link = goro_list_first(&size_class->warm);
    return link ? link : goro_list_first(&size_class->cold);
}

static struct goro_stack *take_guarded(struct goro_stack_class *size_class) {
    struct goro_link *link = first_free(size_class);
    if (!link)
        return NULL;
    struct goro_stack *stack = stack_of(link);
    unlist(stack);
    if (likely(stack->chunk->has_marked_guards) || goro_guard_ensure(stack))
        return stack;
    list_as_warm(stack);
    shortage = "the limit on mappings (vm.max_map_count) leaves none for its guard";
    return NULL;
}

static struct goro_stack_class *class_of(size_t size) {
    if (size == 0)
        return classes;
    return &classes[64 - __builtin_clzll((size_t)goro_max((int64_t)size, GORO_MIN_STACK_SIZE) - 1)];
}

struct goro_stack *goro_stack_take_slowly(struct goro_machine *m, size_t size) {
    struct goro_stack_class *size_class = class_of(size);
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    if (!first_free(size_class)) {
        size_t wanted =
            (size_t)goro_min(1 + (int64_t)size_class->chunk_count / GROWTH_DIVISOR, MAX_CHUNKS_AT_ONCE);
        goro_spin_unlock(&goro_stack_lock);
        struct goro_stack_chunk *chunks[MAX_CHUNKS_AT_ONCE];
        size_t made = make_chunks(m, size_class, wanted, chunks);
        if (made == 0 && wanted > 1)
            made = make_chunks(m, size_class, 1, chunks);
        if (made == 0) {
            shortage =
                "the system refused to map it (see ulimit -v, vm.overcommit_memory and vm.max_map_count)";
            return NULL;
        }
        goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
        size_class->chunk_count += made;
        for (size_t k = 0; k < made; k++)
            for (uint32_t i = 0; i < chunks[k]->count; i++)
                list_as_warm(chunks[k]->stacks[i]);
    }
    struct goro_stack *stack = take_guarded(size_class);
    struct goro_processor *p = m->processor;
    if (stack && p && size == 0)
        for (struct goro_stack *more; p->caches.stack_count < BATCH && (more = take_guarded(size_class));)
            p->caches.stacks[p->caches.stack_count++] = more;
    goro_spin_unlock(&goro_stack_lock);
    return stack;
}

static void put_in_shared_lists(struct goro_stack **stacks, size_t count) {
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    for (size_t i = 0; i < count; i++)
        list_as_warm(stacks[i]);
    goro_spin_unlock(&goro_stack_lock);
    goro_notice_unused_memory();
}

void goro_stack_put_slowly(struct goro_machine *m, struct goro_stack *stack) {
    struct goro_processor *p = m->processor;
    if (!p || !stack->chunk->is_default_size) {
        put_in_shared_lists(&stack, 1);
        return;
    }
    put_in_shared_lists(p->caches.stacks, BATCH);
    p->caches.stack_count -= BATCH;
    for (uint32_t i = 0; i < p->caches.stack_count; i++)
        p->caches.stacks[i] = p->caches.stacks[i + BATCH];
    p->caches.stacks[p->caches.stack_count++] = stack;
}

void goro_stack_flush(struct goro_processor *p) {
    if (p->caches.stack_count)
        put_in_shared_lists(p->caches.stacks, p->caches.stack_count);
    p->caches.stack_count = 0;
}

bool goro_stack_at_hand(struct goro_processor *p) {
    return p->caches.stack_count || first_free(classes);
}

const char *goro_stack_shortage(void) {
    return shortage;
}

bool goro_stacks_mark_unused(void) {
    bool any_left = false;
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    for (struct goro_stack_class *size_class = classes; size_class < classes + SIZE_CLASSES; size_class++) {
        size_class->to_release = size_class->fewest_warm;
        size_class->fewest_warm = size_class->warm_count;
        any_left |= size_class->warm_count > size_class->to_release;
    }
    goro_spin_unlock(&goro_stack_lock);
    return any_left;
}

// Called under the lock, which it releases. Only unmapping a whole chunk frees its page tables.
static void release(struct goro_machine *m, struct goro_stack *stack) {
    struct goro_stack_chunk *chunk = stack->chunk;
    struct goro_stack_class *size_class = chunk->size_class;
    bool whole = chunk->free_count == chunk->count;
    size_t warm_before = size_class->warm_count;
    for (uint32_t i = 0; i < chunk->count; i++) {
        if (whole || chunk->stacks[i] == stack)
            unlist(chunk->stacks[i]);
        if (whole)
            goro_guard_forget(chunk->stacks[i]);
    }
    size_class->chunk_count -= whole;
    size_class->to_release -=
        (size_t)goro_min((int64_t)size_class->to_release, (int64_t)(warm_before - size_class->warm_count));
    goro_spin_unlock(&goro_stack_lock);

    if (whole) {
        goro_unmap(chunk->stacks[0]->bottom - GORO_GUARD_SIZE, chunk->count * stride_of(chunk));
        free_chunk(m, chunk);
        return;
    }
    goro_discard(stack->bottom, chunk->stack_size);
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    store_relaxed(&stack->owner, NULL); // In the child of a fork, the chunk may outlast the pool's slabs.
    if (chunk->free_count + 1 == chunk->count) { // All are free now, so a later trim can unmap the chunk.
        list_as_warm(stack);
    } else {
        goro_list_append(&size_class->cold, &stack->link);
        chunk->cold |= bit_of(stack);
        chunk->free_count++;
    }
    goro_spin_unlock(&goro_stack_lock);
}

bool goro_stacks_release_some(struct goro_machine *m) {
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    for (struct goro_stack_class *size_class = classes; size_class < classes + SIZE_CLASSES; size_class++) {
        if (size_class->to_release && size_class->warm_count) {
            release(m, stack_of(goro_list_first(&size_class->warm)->previous));
            return true;
        }
    }
    goro_spin_unlock(&goro_stack_lock);
    return false;
}

void goro_stacks_release_unwanted(struct goro_machine *m, struct goro_goroutine **waiting, size_t count) {
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    for (struct goro_stack_class *size_class = classes; size_class < classes + SIZE_CLASSES; size_class++)
        size_class->to_release = size_class->warm_count;
    for (size_t i = 0; i < count; i++)
        class_of(waiting[i]->stack_size)->to_release = 0;
    goro_spin_unlock(&goro_stack_lock);
    while (goro_stacks_release_some(m)) {
    }
}

// The stacks of abandoned goroutines, and those in the Ps' caches, never come back, so their chunks stay
// mapped. If the lists were being changed, the same goes for every stack but the forker's.
GORO_IN_CHILD(GORO_FORK_RESET) {
    if (!goro_spin_was_held_at_fork(&goro_stack_lock))
        return;
    for (struct goro_stack_class *size_class = classes; size_class < classes + SIZE_CLASSES; size_class++)
        *size_class = (struct goro_stack_class){0};
    if (goro_scheduler.forker) {
        struct goro_stack_chunk *chunk = goro_scheduler.forker->stack->chunk;
        chunk->free_count = chunk->cold = 0;
        if (chunk->size_class)
            chunk->size_class->chunk_count = 1;
    }
}
