// A small, fast generator for scheduling choices. Any state is a good seed.
#pragma once

#include "base/compiler.h"

GORO_INLINE uint64_t goro_random(uint64_t *state) {
    *state += 0xa0761d6478bd642fULL;
    __extension__ unsigned __int128 product = (unsigned __int128)*state * (*state ^ 0xe7037ed1a0b428dbULL);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

GORO_INLINE uint32_t goro_random_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)(((goro_random(state) >> 32) * bound) >> 32);
}

// Visits 0 .. count - 1 once each, in a random order: a random start, and a stride coprime to the count.
struct goro_tour {
    uint32_t position, stride, count, left;
};

static inline struct goro_tour goro_tour_begin(uint64_t *state, uint32_t count) {
    uint32_t stride = goro_random_below(state, count) + 1;
    for (;; stride--) {
        uint32_t a = count, b = stride;
        while (b) {
            uint32_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return (struct goro_tour){goro_random_below(state, count), stride, count, count};
    }
}

static inline bool goro_tour_next(struct goro_tour *tour, uint32_t *index) {
    if (tour->left == 0)
        return false;
    tour->left--;
    *index = tour->position;
    tour->position += tour->stride;
    if (tour->position >= tour->count)
        tour->position -= tour->count;
    return true;
}
