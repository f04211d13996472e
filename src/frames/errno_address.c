// Nothing but that one word is written, so other goroutines may be using the frames meanwhile.
//
// Reading a large array at each move would cost far more than the move. Saved registers lie at a frame's ends
// or beside its frame pointer, and so as a rule does whatever the compiler spills. A spill has a fixed place,
// which holds the address whenever the function is at a given call. So the rest of a large frame is searched
// the first time, and after that only if the address was there.
#include "frames/errno_address.h"

#include "core/hooks.h"
#include "frames/sites.h"

enum { MARGIN = 384 }; // Room for the registers that AArch64 saves, and those of a variadic call.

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

// `pointer` is the frame pointer, or NULL if the frame has no need of one.
static void replace_in_middle(struct goro_site *site, const char *start, const char *end, const char *pointer,
                              struct move move) {
    enum goro_errno_use use = load_relaxed(&site->errno_use);
    if (pointer)
        replace(pointer - MARGIN > start ? pointer - MARGIN : start,
                pointer + MARGIN < end ? pointer + MARGIN : end, move);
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
    for (struct goro_site spare; top - at.stack_pointer > 2 * MARGIN;) {
        const char *bottom = at.stack_pointer, *pointer = at.frame_pointer;
        struct goro_site *site = goro_site_at(at, g, &spare);
        if (!goro_step_to_caller(&at, &site->shape, g))
            break;
        if (at.stack_pointer - bottom > 2 * MARGIN) {
            replace(done, bottom + MARGIN, move);
            done = at.stack_pointer - MARGIN;
            replace_in_middle(site, bottom + MARGIN, done,
                              site->shape.kind == GORO_FRAME_FIXED ? NULL : pointer, move);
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
