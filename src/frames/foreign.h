// Whether a goroutine is beneath another library's frames. That library may hold a lock or a value that
// belongs to the thread, so the goroutine must keep the thread to itself while it waits.
//
// Every park walks the frames. A search of the stack for foreign addresses would not do, since stale ones
// would tie a thread to each of a million goroutines.
#pragma once

#include "frames/sites.h"

// The kind of the frame at which the walk ends: outermost, opaque or foreign. `m` is the
// caller's, and the rest is GORO_CALLER_FRAME.
enum goro_frame_kind goro_walk_frames(struct goro_machine *m, uintptr_t return_address,
                                      const char *stack_pointer, const char *frame_pointer);

// A walk over fixed frames only, which needs no frame pointer and so takes half the instructions.
struct goro_plain_walk {
    uintptr_t return_address;
    const char *stack_pointer;
    _Atomic(struct goro_site *) *next_guess;
};

// Goes on from `site` while its guesses are right and fixed. True if it comes to the outermost frame.
GORO_INLINE bool goro_follow_guesses(struct goro_plain_walk *walk, struct goro_site *site) {
    walk->next_guess = site->guesses;
    while (walk->return_address - site->first < site->fixed_count) {
        walk->stack_pointer += site->shape.size;
        walk->return_address = goro_return_address_below(walk->stack_pointer, &site->shape);
        site = load_acquire(walk->next_guess++);
    }
    return walk->return_address - site->first < site->outermost_count;
}

// The rest of goro_is_plainly_movable, once the guesses of `below` have given out.
bool goro_is_rest_plainly_movable(struct goro_machine *m, struct goro_site *below, uintptr_t return_address,
                                  const char *stack_pointer, _Atomic(struct goro_site *) *next_guess);

// Whether goro_walk_frames would end at the outermost frame. It is also false if a site has yet to be learnt,
// or if any frame is not fixed.
GORO_INLINE bool goro_is_plainly_movable(struct goro_machine *m, uintptr_t return_address,
                                         const char *stack_pointer) {
    struct goro_plain_walk walk = {return_address, stack_pointer, NULL};
    struct goro_site *site = load_acquire(goro_site_bucket(return_address)); // This too is only a guess.
    return likely(site) &&
           (likely(goro_follow_guesses(&walk, site)) ||
            goro_is_rest_plainly_movable(m, site, walk.return_address, walk.stack_pointer, walk.next_guess));
}
