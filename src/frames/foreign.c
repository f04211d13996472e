#include "frames/foreign.h"

static bool is_known_movable(const struct goro_goroutine *g, struct goro_cursor at) {
    const struct goro_site *site = goro_site_find(at.return_address);
    while (likely(site) && goro_step_to_caller(&at, &site->shape, g)) {
        site = load_acquire(&site->caller);
        if (unlikely(!goro_site_covers(site, at.return_address)))
            site = goro_site_find(at.return_address);
    }
    return site && site->shape.kind == GORO_FRAME_OUTERMOST;
}

// Guesses change only in the wake of a new site. Were each miss to change one, Ps that reach a site from
// different callers would fight over its cache line.
static GORO_NOINLINE enum goro_frame_kind walk_and_learn(const struct goro_goroutine *g,
                                                         struct goro_cursor at) {
    struct goro_site spare, *site, *below = NULL;
    bool has_learnt = false;
    do {
        bool is_new = !goro_site_find(at.return_address);
        site = goro_site_at(at, g, &spare);
        if (site == &spare) {
            below = NULL;
            continue;
        }
        has_learnt |= is_new;
        if (has_learnt && below && load_relaxed(&below->caller) != site)
            store_release(&below->caller, site);
        below = site;
    } while (goro_step_to_caller(&at, &site->shape, g));
    return site->shape.kind;
}

enum goro_frame_kind goro_walk_frames(const struct goro_goroutine *g, uintptr_t return_address,
                                      const char *stack_pointer, const char *frame_pointer) {
    struct goro_cursor at = {return_address, stack_pointer, frame_pointer};
    return likely(is_known_movable(g, at)) ? GORO_FRAME_OUTERMOST : walk_and_learn(g, at);
}
