// Whether a goroutine is beneath another library's frames. That library may hold a lock or a value that
// belongs to the thread, so the goroutine must keep the thread to itself while it waits.
//
// Every park walks the frames. A search of the stack for foreign addresses would not do, since stale ones
// would tie a thread to each of a million goroutines.
#pragma once

#include "frames/sites.h"

// The kind of the frame at which the walk ends: outermost, opaque, or any other if it is foreign. `g` is the
// caller's goroutine, and `at` one of its frames that has only goro's below it.
enum goro_frame_kind goro_walk_frames(const struct goro_goroutine *g, struct goro_cursor at);

// Whether that is the outermost, with no call. It is also false if a site has yet to be learnt.
GORO_INLINE bool goro_is_known_movable(const struct goro_goroutine *g, struct goro_cursor at) {
    const struct goro_site *site = goro_site_find(at.return_address);
    if (unlikely(!site))
        return false;
    while (goro_step_to_caller(&at, &site->shape, g)) {
        site = load_acquire(&site->caller);
        if (unlikely(!goro_site_covers(site, at.return_address)) &&
            !(site = goro_site_find(at.return_address)))
            return false;
    }
    return site->shape.kind == GORO_FRAME_OUTERMOST;
}
