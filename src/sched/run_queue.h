// A P's runnable goroutines: a run-next slot for the one just woken, and a ring. Only the holder adds to it.
// Its lock costs the holder nothing until a thief comes (sched/lock.h).
//
// The ring is first in, first out, except while stacks pile up. In that order a recursive fork and join would
// open its whole tree at once, so then the newest goroutine goes first if it is deeper in the tree than the
// oldest. The P's chores end that mode every few milliseconds, so nothing starves.
#pragma once

#include "sched/lock.h"

enum { GORO_DEPTH_FIRST_STACKS = 16 };

// Goroutines in a long ring may have left the cache, so they are fetched ahead. Each stack also costs a page
// walk, and those overlap only if they are begun together.
enum { GORO_FETCH_LEAD = 4, GORO_FETCH_BURST = 8 };

GORO_INLINE void goro_prefetch_goroutine(const struct goro_goroutine *g) {
    __builtin_prefetch(g, 1);
    __builtin_prefetch(&g->waiter, 1);
    __builtin_prefetch(&g->name, 1);
}

GORO_INLINE uint32_t goro_ring_length(struct goro_run_queue *queue) {
    return load_relaxed(&queue->tail) - load_relaxed(&queue->head);
}

// Needs no lock. A queue that holds a goroutine throughout never looks empty: the ring was empty, and nothing
// had joined it by the time that run-next was seen empty too. Demotion fills the ring before it clears the
// slot.
GORO_INLINE bool goro_run_queue_empty(struct goro_run_queue *queue) {
    uint32_t head = load_acquire(&queue->head);
    return load_acquire(&queue->tail) == head && !load_acquire(&queue->next) &&
           load_relaxed(&queue->tail) == head;
}

GORO_INLINE struct goro_goroutine **goro_ring_slot(struct goro_run_queue *queue, uint32_t position) {
    return &queue->ring[position % GORO_RUN_QUEUE_SIZE];
}

// Those down to goro_run_queue_get are called under the queue's lock. The first two fail if the ring is full.

GORO_INLINE bool goro_ring_append(struct goro_run_queue *queue, struct goro_goroutine *g) {
    if (unlikely(goro_ring_length(queue) == GORO_RUN_QUEUE_SIZE))
        return false;
    *goro_ring_slot(queue, load_relaxed(&queue->tail)) = g;
    add_relaxed(&queue->tail, 1);
    return true;
}

GORO_INLINE bool goro_run_queue_put(struct goro_run_queue *queue, struct goro_goroutine *g, bool next) {
    if (!next)
        return goro_ring_append(queue, g);
    struct goro_goroutine *displaced = load_relaxed(&queue->next);
    if (displaced && !goro_ring_append(queue, displaced))
        return false;
    store_relaxed(&queue->next, g);
    return true;
}

// The stacks of one burst of goroutines, and the records of the next. Those may be past the tail, and stale.
GORO_INLINE void goro_ring_fetch_ahead(struct goro_run_queue *queue, uint32_t first) {
    for (uint32_t i = 0; i < GORO_FETCH_BURST; i++) {
        char *context = load_relaxed(&(*goro_ring_slot(queue, first + i))->context);
        __builtin_prefetch(context ? context : (char *)queue);
        __builtin_prefetch((context ? context : (char *)queue) + GORO_CACHE_LINE);
        const struct goro_goroutine *later = *goro_ring_slot(queue, first + GORO_FETCH_BURST + i);
        goro_prefetch_goroutine(later ? later : (void *)queue);
    }
}

GORO_INLINE struct goro_goroutine *goro_ring_take_oldest(struct goro_processor *p) {
    struct goro_run_queue *queue = &p->queue;
    uint32_t head = load_relaxed(&queue->head);
    if (head == load_relaxed(&queue->tail))
        return NULL;
    if (goro_ring_length(queue) >= GORO_FETCH_LEAD + GORO_FETCH_BURST && head % GORO_FETCH_BURST == 0)
        goro_ring_fetch_ahead(queue, head + GORO_FETCH_LEAD);
    p->turns++;
    store_relaxed(&queue->head, head + 1);
    return *goro_ring_slot(queue, head);
}

GORO_INLINE bool goro_ring_newest_goes_first(struct goro_processor *p) {
    struct goro_run_queue *queue = &p->queue;
    if (likely(p->open_stacks <= GORO_DEPTH_FIRST_STACKS) || !goro_ring_length(queue))
        return false;
    struct goro_goroutine *oldest = *goro_ring_slot(queue, load_relaxed(&queue->head));
    return !oldest->stack && (*goro_ring_slot(queue, load_relaxed(&queue->tail) - 1))->depth > oldest->depth;
}

GORO_INLINE struct goro_goroutine *goro_ring_peek(struct goro_run_queue *queue, bool newest) {
    uint32_t position = newest ? load_relaxed(&queue->tail) - 1 : load_relaxed(&queue->head);
    return goro_ring_length(queue) ? *goro_ring_slot(queue, position) : NULL;
}

GORO_INLINE struct goro_goroutine *goro_ring_take(struct goro_processor *p, bool newest) {
    if (!newest)
        return goro_ring_take_oldest(p);
    p->turns++;
    add_relaxed(&p->queue.tail, -1);
    return *goro_ring_slot(&p->queue, load_relaxed(&p->queue.tail));
}

GORO_INLINE struct goro_goroutine *goro_run_queue_get(struct goro_processor *p) {
    struct goro_goroutine *next = load_relaxed(&p->queue.next);
    if (!next)
        return goro_ring_take(p, goro_ring_newest_goes_first(p));
    store_relaxed(&p->queue.next, NULL);
    return next;
}

GORO_INLINE struct goro_goroutine *goro_run_queue_pop(struct goro_machine *m, struct goro_processor *p) {
    goro_lock(m, &p->queue.lock);
    struct goro_goroutine *g = goro_run_queue_get(p);
    goro_unlock(m, &p->queue.lock);
    return g;
}

// Adds `g` to the caller's queue. A full ring first spills its newer half to the global queue.
void goro_run_queue_push(struct goro_machine *m, struct goro_goroutine *g, bool next);

// Adds to the caller's ring, which has room.
void goro_run_queue_append(struct goro_machine *m, struct goro_goroutine **goroutines, size_t count);

// Moves the goroutine in the caller's run-next slot to the back of the ring.
void goro_run_queue_demote(struct goro_machine *m);

// Takes the older half of the ring, rounded up; from an empty ring, run-next if `or_next`. Returns how many,
// at most half of GORO_RUN_QUEUE_SIZE.
size_t goro_run_queue_take_half(struct goro_machine *m, struct goro_run_queue *queue, bool or_next,
                                struct goro_goroutine **taken);

// Moves everything to the front of the global queue, since it was to run first. Nothing is added meanwhile.
// It wakes no P.
void goro_run_queue_drain(struct goro_machine *m, struct goro_run_queue *queue);
