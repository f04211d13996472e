// Nothing but that one word is written, so other goroutines may be using the frames meanwhile.
//
// Reading a large array at each move would cost far more than the move. Saved registers lie at a frame's
// ends, and so as a rule does whatever the compiler spills. A spill has a fixed place, which holds the
// address whenever the function is at a given call. So the middle of a large frame is searched the first
// time, and after that only if the address was there.
#include "frames/errno_address.h"

#include "core/hooks.h"
#include "frames/sites.h"

enum { FRAME_END = 384 }; // Room for the registers that AArch64 saves, and those of a variadic call.

struct move {
    int *from, *to;
};

static GORO_UNSANITIZED bool replace(const void *start, const void *end, struct move move) {
    bool found = false;
    for (int **word = (int **)start; word < (int **)end; word++)
        if (unlikely(*word == move.from)) {
            *word = move.to;
            found = true;
        }
    return found;
}

static void replace_in_middle(struct goro_site *site, const char *start, const char *end, struct move move) {
    enum goro_errno_use use = load_relaxed(&site->errno_use);
    if (use == GORO_ERRNO_ABSENT)
        return;
    bool found = replace(start, end, move);
    if (use == GORO_ERRNO_UNKNOWN)
        store_relaxed(&site->errno_use, found ? GORO_ERRNO_PRESENT : GORO_ERRNO_ABSENT);
}

static void replace_in_frames(const struct goro_goroutine *g, struct goro_saved_context *context,
                              struct move move) {
    const char *done = (const char *)context, *top = (const char *)g->stack->frame;
    if (done < g->stack->bottom || done > top) // Code without tables has given it a stack of its own making.
        return;
    struct goro_cursor at = {goro_unsigned_address((const void *)context->resume),
                             (const char *)(context + 1),
                             (const char *)context->frame_pointer}; // NOLINT(performance-no-int-to-ptr)
    for (struct goro_site spare; top - at.stack_pointer > 2 * FRAME_END;) {
        const char *bottom = at.stack_pointer;
        struct goro_site *site = goro_site_at(at, g, &spare);
        if (!goro_step_to_caller(&at, &site->shape, g))
            break;
        if (at.stack_pointer - bottom > 2 * FRAME_END) {
            replace(done, bottom + FRAME_END, move);
            done = at.stack_pointer - FRAME_END;
            replace_in_middle(site, bottom + FRAME_END, done, move);
        }
    }
    replace(done, top, move);
}

void goro_move_errno(const struct goro_goroutine *g, struct goro_saved_context *context, int *location) {
    bool observed = goro_observing(GORO_OBSERVE_MEMORY);
    if (unlikely(observed))
        goro_hook_search_begins();
    replace_in_frames(g, context, (struct move){context->errno_location, location});
    if (unlikely(observed))
        goro_hook_search_ends();
}
