#include "frames/foreign.h"

bool goro_is_rest_plainly_movable(struct goro_machine *m, struct goro_site *below, uintptr_t return_address,
                                  const char *stack_pointer, _Atomic(struct goro_site *) *next_guess) {
    struct goro_plain_walk walk = {return_address, stack_pointer, next_guess};
    do {
        below = walk.next_guess == below->guesses
                    ? goro_site_find(walk.return_address)
                    : goro_site_after_guess(m, below, walk.next_guess - 1, walk.return_address);
        if (!below || !(below->fixed_count | below->outermost_count))
            return false;
    } while (!goro_follow_guesses(&walk, below));
    return true;
}

static bool is_known_movable(struct goro_machine *m, struct goro_cursor at) {
    for (struct goro_site *below = goro_site_find(at.return_address); likely(below);) {
        const struct goro_site *site = below;
        _Atomic(struct goro_site *) *next = below->guesses;
        do {
            if (!goro_step_to_caller(&at, &site->shape, m->current))
                return site->shape.kind == GORO_FRAME_OUTERMOST;
            site = load_acquire(next++);
        } while (likely(goro_site_covers(site, at.return_address)));
        below = goro_site_after_guess(m, below, next - 1, at.return_address);
    }
    return false;
}

static GORO_NOINLINE enum goro_frame_kind walk_and_learn(const struct goro_goroutine *g,
                                                         struct goro_cursor at) {
    struct goro_site spare, *site;
    do
        site = goro_site_at(at, g, &spare);
    while (goro_step_to_caller(&at, &site->shape, g));
    return site->shape.kind < GORO_FRAME_OUTERMOST ? GORO_FRAME_FOREIGN
                                                   : site->shape.kind; // A wild frame pointer.
}

enum goro_frame_kind goro_walk_frames(struct goro_machine *m, uintptr_t return_address,
                                      const char *stack_pointer, const char *frame_pointer) {
    struct goro_cursor at = {return_address, stack_pointer, frame_pointer};
    return likely(is_known_movable(m, at)) ? GORO_FRAME_OUTERMOST : walk_and_learn(m->current, at);
}
