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

// Whether that is the outermost, with no call. It is also false if a site has yet to be learnt, or if any
// frame is not fixed: following the frame pointer would take twice the instructions.
GORO_INLINE bool goro_is_plainly_movable(struct goro_machine *m, uintptr_t return_address,
                                         const char *stack_pointer) {
    for (struct goro_site *below = goro_site_find(return_address); likely(below);) {
        const struct goro_site *site = below;
        _Atomic(struct goro_site *) *next = below->guesses;
        if (unlikely(!site->fixed_count))
            return site->shape.kind == GORO_FRAME_OUTERMOST;
        do {
            stack_pointer += site->shape.size;
            return_address = goro_return_address_below(stack_pointer, &site->shape);
            site = load_acquire(next++);
        } while (return_address - site->first < site->fixed_count);
        if (likely(goro_site_covers(site, return_address)))
            return site->shape.kind == GORO_FRAME_OUTERMOST;
        below = goro_site_after_guess(m, below, next - 1, return_address);
    }
    return false;
}
