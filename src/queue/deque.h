// The goroutines of one lane of one P, oldest first, in a circular array that grows. It has no limit, so no
// goroutine ever loses its place. Every call but goro_deque_length is made under the run queue's lock.
#pragma once

#include "core/processor.h"

// Goroutines in a long deque may have left the cache, so they are fetched ahead. Each stack also costs a page
// walk, and those overlap only if they are begun together.
enum { GORO_FETCH_LEAD = 4, GORO_FETCH_BURST = 8 };

GORO_INLINE void goro_prefetch_goroutine(const struct goro_goroutine *g) {
    __builtin_prefetch(g, 1);
    __builtin_prefetch(&g->waiter, 1);
    __builtin_prefetch(&g->name, 1);
}

GORO_INLINE uint32_t goro_deque_length(struct goro_deque *deque) {
    return load_relaxed(&deque->length);
}

// `place` is 0 for the oldest.
GORO_INLINE struct goro_goroutine **goro_deque_slot(struct goro_deque *deque, uint32_t place) {
    return &deque->slots[(deque->head + place) & deque->mask];
}

GORO_INLINE bool goro_deque_is_full(struct goro_deque *deque) {
    return goro_deque_length(deque) > deque->mask;
}

// It has room.
GORO_INLINE void goro_deque_append(struct goro_deque *deque, struct goro_goroutine *g) {
    uint32_t length = goro_deque_length(deque);
    *goro_deque_slot(deque, length) = g;
    store_relaxed(&deque->length, length + 1);
}

// The stacks of one burst of goroutines, and the records of the next. Those may be past the end, and stale.
GORO_INLINE void goro_deque_fetch_ahead(struct goro_deque *deque) {
    if (deque->head % GORO_FETCH_BURST || goro_deque_length(deque) < GORO_FETCH_LEAD + GORO_FETCH_BURST)
        return;
    for (uint32_t i = GORO_FETCH_LEAD; i < GORO_FETCH_LEAD + GORO_FETCH_BURST; i++) {
        char *context = load_relaxed(&(*goro_deque_slot(deque, i))->context);
        __builtin_prefetch(context ? context : (char *)deque);
        __builtin_prefetch((context ? context : (char *)deque) + GORO_CACHE_LINE);
        const struct goro_goroutine *later = *goro_deque_slot(deque, i + GORO_FETCH_BURST);
        goro_prefetch_goroutine(later ? later : (void *)deque);
    }
}

// It is not empty.
GORO_INLINE struct goro_goroutine *goro_deque_take(struct goro_deque *deque, bool newest) {
    uint32_t left = goro_deque_length(deque) - 1;
    store_relaxed(&deque->length, left);
    if (newest)
        return *goro_deque_slot(deque, left);
    struct goro_goroutine *g = *goro_deque_slot(deque, 0);
    deque->head = left ? deque->head + 1 : 0; // After a burst, only the start of a large array stays in use.
    goro_deque_fetch_ahead(deque);
    return g;
}

// Takes the oldest and appends `g`. It is not empty, and may be full.
GORO_INLINE struct goro_goroutine *goro_deque_rotate(struct goro_deque *deque, struct goro_goroutine *g) {
    struct goro_goroutine *oldest = *goro_deque_slot(deque, 0);
    *goro_deque_slot(deque, goro_deque_length(deque)) = g;
    deque->head++;
    goro_deque_fetch_ahead(deque);
    return oldest;
}

// The others keep their order.
void goro_deque_make_newest(struct goro_deque *deque, uint32_t place);

// False if the system refuses the memory.
bool goro_deque_grow(struct goro_deque *deque);

// Makes it empty, in the GORO_BATCH slots at `first_slots`, and frees any larger array.
void goro_deque_reset(struct goro_deque *deque, struct goro_goroutine **first_slots);
