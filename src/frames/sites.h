// What has been learnt of each place that a goroutine's calls return to. Reading the tables takes a hundred
// times as long as a switch, so it is done once for each. Nothing here takes a lock.
#pragma once

#include "frames/cursor.h"

enum { GORO_GUESSES = 14 };

struct goro_site {
    // `shape` holds for `count` return addresses from `first`. So that one comparison can also test its kind,
    // each of the other two counts is the same for a frame of that kind, and otherwise 0.
    GORO_OWN_LINE uintptr_t first;
    uintptr_t fixed_count, outermost_count;
    struct goro_frame_shape shape;
    // Guesses at the sites above it, nearest first. Each is checked, so it may be wrong, but a walk that
    // follows them has no load that waits for another. They begin as goro_no_site, which the last remains.
    _Atomic(struct goro_site *) guesses[GORO_GUESSES + 1];
    uintptr_t count;
    uintptr_t address;             // The one by which it is found.
    struct goro_site *next;        // In its bucket.
    _Atomic(uint32_t) errno_reach; // See frames/errno_address.c.
};

extern GORO_HIDDEN struct goro_site goro_no_site; // It covers nothing.

enum { GORO_SITE_BUCKETS = 4096 };

extern GORO_HIDDEN _Atomic(struct goro_site *) goro_site_buckets[GORO_SITE_BUCKETS];

GORO_INLINE _Atomic(struct goro_site *) *goro_site_bucket(uintptr_t address) {
    return &goro_site_buckets[address % GORO_SITE_BUCKETS];
}

GORO_INLINE struct goro_site *goro_site_find(uintptr_t address) {
    struct goro_site *site = load_acquire(goro_site_bucket(address)); // Pairs with goro_site_at.
    while (likely(site) && unlikely(site->address != address))
        site = site->next;
    return site;
}

GORO_INLINE bool goro_site_covers(const struct goro_site *site, uintptr_t address) {
    return address - site->first < site->count;
}

// goro_site_find, after the guess of `below` at `guess` has proved wrong. Only one such in thousands is
// replaced, or Ps that reach a site from different callers would fight over its cache line. A guess that is
// often wrong is soon that one.
GORO_INLINE struct goro_site *goro_site_after_guess(struct goro_machine *m, struct goro_site *below,
                                                    _Atomic(struct goro_site *) *guess, uintptr_t address) {
    enum { ONE_IN = 8191 }; // A prime, so as not to keep step with a loop.
    struct goro_site *site = goro_site_find(address);
    if (site && guess != &below->guesses[GORO_GUESSES] &&
        unlikely(load_relaxed(guess) == &goro_no_site || ++m->wrong_guesses % ONE_IN == 0))
        store_release(guess, site);
    return site;
}

// The site of a frame of `g`, which is learnt if need be. If it cannot be kept, the result is `spare`.
struct goro_site *goro_site_at(struct goro_cursor at, const struct goro_goroutine *g,
                               struct goro_site *spare);
