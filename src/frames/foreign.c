#include "frames/foreign.h"

// Guesses change only in the wake of a new site. Were each miss to change one, Ps that reach a site from
// different callers would fight over its cache line.
enum goro_frame_kind goro_walk_frames(const struct goro_goroutine *g, struct goro_cursor at) {
    if (goro_is_known_movable(g, at))
        return GORO_FRAME_OUTERMOST;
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
