// Blocks are cut from slabs, one size to a slab. A free block's first word links it into a batch. The
// second names a block further on, to prefetch; in a batch's first block, it links the batches. A slab stays
// mapped until shutdown, so that a stale pointer to a goroutine can always be read, and for good if a stale
// handle may point into it.
#include "memory/pool.h"

#include "base/fork.h"
#include "core/bells.h"
#include "memory/handle.h"
#include "os/memory.h"

#define SLAB_SIZE ((size_t)2 << 20)

// The caretaker is woken to give memory back only once a class has this many free bytes.
#define SURPLUS_SIZE (SLAB_SIZE / 2)

enum { LOOK_AHEAD = GORO_CHECKED ? 1 : 10 };

struct slab {
    GORO_OWN_LINE struct slab *next;
    _Atomic(size_t) carved; // Blocks cut from it so far.
    size_t size, touched;   // Its bytes that are mapped, and those that have ever been carved.
    size_t found_free;      // Its blocks that collect_free_blocks has met.
    // A block's generation is lost with its page. So blocks are carved with one that none has yet passed.
    uint32_t generation, most_reuses;
    bool emptying; // All its blocks are free, and its pages are about to be given back.
};

// The free blocks of one class that are in no P's cache.
static struct store {
    GORO_OWN_LINE struct goro_spin lock;
    _Atomic(struct slab *) slabs;
    struct slab *current;
    struct slab *unsearched; // No slab before this one is empty.
    void **batches;
    size_t batch_count, fewest_batches, batches_after_trim;
    struct goro_pool_cache loose; // For threads with no P.
} stores[GORO_POOL_CLASSES];

enum { GOROUTINE_LINES = (sizeof(struct goro_goroutine) + GORO_CACHE_LINE - 1) / GORO_CACHE_LINE };

const struct goro_pool_layout goro_pool_layout = {&stores[GORO_POOL_GOROUTINES].slabs,
                                                  offsetof(struct slab, carved), sizeof(struct slab),
                                                  GOROUTINE_LINES *GORO_CACHE_LINE};

static bool has_handles(size_t size_class) {
    return size_class > GORO_POOL_SIZES;
}

static size_t block_size(size_t size_class) {
    if (size_class == GORO_POOL_GOROUTINES)
        return (size_t)GOROUTINE_LINES * GORO_CACHE_LINE;
    return (has_handles(size_class) ? size_class - GORO_POOL_SIZES : size_class) * GORO_CACHE_LINE;
}

static char *block_at(struct slab *slab, size_t size_class, size_t index) {
    return (char *)(slab + 1) + index * block_size(size_class);
}

static struct slab *slab_of(void *block) {
    return (struct slab *)(void *)((char *)block - (uintptr_t)block % SLAB_SIZE);
}

static bool is_surplus(size_t size_class, size_t batches) {
    return batches * GORO_POOL_BATCH * block_size(size_class) >= SURPLUS_SIZE;
}

// The functions below, down to give(), are called under the store's lock.

static struct slab *slab_with_room(size_t size_class) {
    struct store *store = &stores[size_class];
    struct slab *slab = store->current;
    if (slab && block_at(slab, size_class, load_relaxed(&slab->carved) + GORO_POOL_BATCH) <=
                    (char *)slab + slab->size)
        return slab;
    struct slab *first = load_relaxed(&store->slabs);
    for (slab = store->unsearched; slab && (load_relaxed(&slab->carved) || slab->emptying);)
        slab = slab->next;
    store->unsearched = slab;
    // A program that has filled one slab is likely to fill the next, so that gets huge pages.
    if (!slab && (slab = goro_map_aligned(SLAB_SIZE, first != NULL))) {
        if (goro_observing(GORO_OBSERVE_MEMORY))
            goro_hook_slab_mapped(slab, SLAB_SIZE);
        slab->next = first;
        slab->size = SLAB_SIZE;
        store_release(&store->slabs, slab); // Pairs with goro_each_goroutine.
    }
    return store->current = slab;
}

static void *take_batch(size_t size_class) {
    struct store *store = &stores[size_class];
    void **batch = store->batches;
    if (batch) {
        store->batches = batch[1];
        store->fewest_batches =
            (size_t)goro_min((int64_t)store->fewest_batches, (int64_t)--store->batch_count);
        return batch;
    }
    struct slab *slab = slab_with_room(size_class);
    if (!slab)
        return NULL;
    size_t first = load_relaxed(&slab->carved);
    struct goro_pool_cache carved = {0};
    for (size_t i = GORO_POOL_BATCH; i-- > 0;) {
        char *block = block_at(slab, size_class, first + i);
        if (has_handles(size_class)) {
            goro_set_seal(block, slab->generation, 0);
            block += GORO_OBJECT_LINKS;
        }
        goro_pool_cache_push(&carved, block);
    }
    store_relaxed(&slab->carved, first + GORO_POOL_BATCH);
    slab->touched = (size_t)goro_max((int64_t)slab->touched,
                                     block_at(slab, size_class, first + GORO_POOL_BATCH) - (char *)slab);
    return carved.blocks;
}

static void put_batch(size_t size_class, void **batch) {
    struct store *store = &stores[size_class];
    batch[1] = store->batches;
    store->batches = batch;
    if (is_surplus(size_class, ++store->batch_count))
        goro_notice_unused_memory();
}

static void give(size_t size_class, void *block) {
    struct goro_pool_cache *loose = &stores[size_class].loose;
    if (loose->count == GORO_POOL_BATCH) {
        put_batch(size_class, loose->blocks);
        *loose = (struct goro_pool_cache){0};
    }
    goro_pool_cache_push(loose, block);
}

// A batch in the store may go to another core, or lie long enough to leave the cache. So each block gets the
// address of one further on, for its taker to prefetch.
static void point_ahead(void **batch) {
    void **ahead = batch;
    for (int i = 0; i < LOOK_AHEAD; i++)
        ahead = *ahead;
    for (int i = LOOK_AHEAD; i < GORO_POOL_BATCH; i++, batch = *batch, ahead = *ahead)
        batch[1] = ahead;
}

static void *refill_and_pop(struct goro_pool_cache *cache, void *batch) {
    if (!batch)
        return NULL;
    *cache = (struct goro_pool_cache){.blocks = batch, .count = GORO_POOL_BATCH};
    return goro_pool_cache_pop(cache);
}

void *goro_pool_take_slowly(struct goro_machine *m, size_t size_class) {
    struct store *store = &stores[size_class];
    struct goro_pool_cache *cache = m->processor ? &m->processor->caches.pools[size_class] : &store->loose;
    if (m->processor && cache->full_batch)
        return refill_and_pop(cache, cache->full_batch);
    goro_spin_lock(&store->lock, GORO_RANK_POOL);
    void *block = cache->count ? goro_pool_cache_pop(cache) : refill_and_pop(cache, take_batch(size_class));
    goro_spin_unlock(&store->lock);
    return block;
}

void goro_pool_put_slowly(struct goro_machine *m, size_t size_class, void *block) {
    struct store *store = &stores[size_class];
    if (!m->processor) {
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        give(size_class, block);
        goro_spin_unlock(&store->lock);
        return;
    }
    // The cache is full. If it gave all its blocks to the store, the next take would fetch them back. So it
    // keeps this batch, and gives up the one before.
    struct goro_pool_cache *cache = &m->processor->caches.pools[size_class];
    if (cache->full_batch) {
        point_ahead(cache->full_batch);
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        put_batch(size_class, cache->full_batch);
        goro_spin_unlock(&store->lock);
    }
    *cache = (struct goro_pool_cache){.full_batch = cache->blocks};
    goro_pool_cache_push(cache, block);
}

void goro_pool_flush(struct goro_processor *p) {
    for (size_t size_class = 0; size_class < GORO_POOL_CLASSES; size_class++) {
        struct goro_pool_cache *cache = &p->caches.pools[size_class];
        if (!cache->count && !cache->full_batch)
            continue;
        goro_spin_lock(&stores[size_class].lock, GORO_RANK_POOL);
        if (cache->full_batch)
            put_batch(size_class, cache->full_batch);
        while (cache->count)
            give(size_class, goro_pool_cache_pop(cache));
        goro_spin_unlock(&stores[size_class].lock);
        *cache = (struct goro_pool_cache){0};
    }
}

static void note_free_block(size_t size_class, void *block) {
    struct slab *slab = slab_of(block);
    slab->found_free++;
    if (has_handles(size_class)) {
        uint32_t reuses =
            (goro_generation((char *)block - GORO_OBJECT_LINKS) - slab->generation) % GORO_GENERATIONS;
        slab->most_reuses = (uint32_t)goro_max(slab->most_reuses, reuses);
    }
}

// Takes the class's free blocks out of the store, and counts them by slab.
static void *collect_free_blocks(size_t size_class) {
    struct store *store = &stores[size_class];
    goro_spin_lock(&store->lock, GORO_RANK_POOL);
    void **batch = store->batches;
    struct goro_pool_cache loose = store->loose, all = {0};
    store->batches = NULL;
    store->batch_count = 0;
    store->loose = (struct goro_pool_cache){0};
    goro_spin_unlock(&store->lock);

    for (;;) {
        while (loose.count) {
            void *block = goro_pool_cache_pop(&loose);
            note_free_block(size_class, block);
            goro_pool_cache_push(&all, block);
        }
        if (!batch)
            return all.blocks;
        loose = (struct goro_pool_cache){.blocks = batch, .count = GORO_POOL_BATCH};
        batch = batch[1];
    }
}

// Marks the wholly free slabs as `emptying`, and drops their blocks from the store.
static void find_free_slabs(size_t size_class) {
    struct store *store = &stores[size_class];
    void **blocks = collect_free_blocks(size_class);

    goro_spin_lock(&store->lock, GORO_RANK_POOL);
    for (struct slab *slab = load_relaxed(&store->slabs); slab; slab = slab->next) {
        slab->emptying = slab->found_free == load_relaxed(&slab->carved);
        if (slab->emptying)
            slab->generation = (slab->generation + slab->most_reuses) % GORO_GENERATIONS;
        slab->found_free = slab->most_reuses = 0;
        if (slab->emptying && slab == store->current)
            store->current = NULL;
    }
    goro_spin_unlock(&store->lock);

    for (void **next; blocks; blocks = next) {
        next = *blocks;
        if (slab_of(blocks)->emptying)
            continue;
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        give(size_class, blocks);
        goro_spin_unlock(&store->lock);
    }
}

static void trim(size_t size_class) {
    struct store *store = &stores[size_class];
    find_free_slabs(size_class);
    for (struct slab *slab = load_acquire(&store->slabs); slab; slab = slab->next) {
        if (!slab->emptying)
            continue;
        if (load_relaxed(&slab->carved))
            goro_discard((char *)slab + goro_page_size(), slab->size - goro_page_size());
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        store_relaxed(&slab->carved, 0);
        slab->emptying = false;
        store->unsearched = load_relaxed(&store->slabs);
        goro_spin_unlock(&store->lock);
    }
}

bool goro_pool_trim(void) {
    bool more = false;
    for (size_t size_class = 0; size_class < GORO_POOL_CLASSES; size_class++) {
        struct store *store = &stores[size_class];
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        // Blocks that the last trim had to keep, in slabs that are partly in use, do not count.
        size_t kept = store->batches_after_trim =
            (size_t)goro_min((int64_t)store->batches_after_trim, (int64_t)store->fewest_batches);
        bool due = is_surplus(size_class, store->fewest_batches - kept);
        more |= !due && is_surplus(size_class, store->batch_count - kept);
        store->fewest_batches = store->batch_count;
        goro_spin_unlock(&store->lock);
        if (!due)
            continue;
        trim(size_class);
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        store->batches_after_trim = store->fewest_batches = store->batch_count;
        goro_spin_unlock(&store->lock);
    }
    return more;
}

// No handle has ever pointed past what has been carved.
static void unmap_untouched(struct slab *slab) {
    size_t size = goro_round_up(slab->touched, goro_page_size());
    size_t earlier = slab->size;
    slab->size = size; // First, for the child of a fork.
    if (size < earlier)
        goro_unmap((char *)slab + size, earlier - size);
}

void goro_pool_unmap(void) {
    for (size_t size_class = 0; size_class < GORO_POOL_CLASSES; size_class++) {
        struct store *store = &stores[size_class];
        (has_handles(size_class) ? trim : find_free_slabs)(size_class);
        goro_spin_lock(&store->lock, GORO_RANK_POOL);
        // A slab leaves the list before it is unmapped, since the child of a fork walks the list.
        for (struct slab *slab = load_relaxed(&store->slabs), *kept = NULL, *next; slab; slab = next) {
            next = slab->next;
            if (!slab->emptying) {
                if (has_handles(size_class) && !load_relaxed(&slab->carved))
                    unmap_untouched(slab);
                kept = slab;
                continue;
            }
            if (kept)
                kept->next = next;
            else
                store_release(&store->slabs, next);
            if (goro_observing(GORO_OBSERVE_MEMORY))
                goro_hook_slab_unmapped(slab, SLAB_SIZE);
            goro_unmap(slab, SLAB_SIZE);
        }
        store->unsearched = load_relaxed(&store->slabs);
        store->fewest_batches = store->batches_after_trim = 0;
        goro_spin_unlock(&store->lock);
    }
}

void goro_each_goroutine(bool (*visit)(struct goro_goroutine *g, void *argument), void *argument) {
    for (struct slab *slab = load_acquire(&stores[GORO_POOL_GOROUTINES].slabs); slab; slab = slab->next) {
        for (size_t i = 0; i < load_relaxed(&slab->carved); i++) {
            struct goro_goroutine *g = (void *)block_at(slab, GORO_POOL_GOROUTINES, i);
            if (load_acquire(&g->id) && !visit(g, argument))
                return;
        }
    }
}

void goro_each_object(unsigned kind, goro_object_visitor *visit) {
    if (goro_observing(GORO_OBSERVE_MEMORY))
        return goro_hook_each_object(kind, visit);
    for (size_t size_class = GORO_POOL_SIZES + 1; size_class < GORO_POOL_CLASSES; size_class++)
        for (struct slab *slab = load_relaxed(&stores[size_class].slabs); slab; slab = slab->next)
            for (size_t i = 0; i < load_relaxed(&slab->carved); i++)
                if (goro_object_is(block_at(slab, size_class, i), kind))
                    visit(block_at(slab, size_class, i));
}

// The free blocks in the Ps' caches are lost, and so are those of a store that was being changed.
GORO_IN_CHILD(GORO_FORK_RESET) {
    for (struct store *store = stores; store < stores + GORO_POOL_CLASSES; store++) {
        if (goro_spin_was_held_at_fork(&store->lock))
            *store = (struct store){.slabs = load_relaxed(&store->slabs), .current = store->current};
        for (struct slab *slab = load_relaxed(&store->slabs); slab; slab = slab->next) {
            slab->found_free = 0;
            slab->emptying = false;
        }
    }
}
