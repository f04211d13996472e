// Nothing says which words are live, so a stale copy is replaced too. That does no harm, unless a variable of
// a byte or two has since been put inside the copy, with the very value that was there. To keep such copies
// rare, a saved context holds the address inverted.
//
// Reading a large array at each move would cost far more than the move. Saved registers lie at a frame's ends
// or beside its frame pointer, which are always searched. What the compiler spills lies at a fixed distance
// from the top, and is there whenever the function is at a given call. So the whole of a large frame is
// searched only the first time, and its site notes how far down later searches must reach.
#include "frames/errno_address.h"

#include "core/hooks.h"
#include "frames/sites.h"

enum { MARGIN = 384 }; // Room for the registers that AArch64 saves, and those of a variadic call.

struct move {
    int *from, *to;
};

// Returns the lowest copy, or `end`. Other threads may be writing to the goroutine's variables.
static GORO_UNSANITIZED const char *replace(const char *start, const char *end, struct move move) {
    const char *lowest = end;
    for (_Atomic(int *) *word = (void *)start; (const char *)word < end; word++)
        if (unlikely(load_relaxed(word) == move.from) &&
            atomic_compare_exchange_strong(word, &(int *){move.from}, move.to) && lowest == end)
            lowest = (const char *)word;
    return lowest;
}

static const char *clamp(const char *address, const char *start, const char *end) {
    return address < start ? start : address > end ? end : address;
}

// `frame` is larger than two margins, and ends at `top`.
static void replace_in_large(struct goro_cursor frame, const char *top, struct goro_site *site,
                             struct move move) {
    const char *bottom = frame.stack_pointer;
    if (site->shape.kind == GORO_FRAME_FIXED) {
        replace(bottom, bottom + MARGIN, move);
        bottom += MARGIN; // What is there will be there next time, and need not count.
    }
    uint32_t reach = load_relaxed(&site->errno_reach);
    const char *lowest = replace(reach ? clamp(top - reach, bottom, top) : bottom, top, move);
    if (!reach)
        store_relaxed(&site->errno_reach, (uint32_t)(top - lowest) + MARGIN);
    if (site->shape.kind != GORO_FRAME_FIXED) {
        replace(bottom, bottom + MARGIN, move);
        replace(clamp(frame.frame_pointer - MARGIN, bottom, top),
                clamp(frame.frame_pointer + MARGIN, bottom, top), move);
    }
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
        struct goro_cursor frame = at;
        struct goro_site *site = goro_site_at(at, g, &spare);
        if (!goro_step_to_caller(&at, &site->shape, g))
            break;
        if (at.stack_pointer - frame.stack_pointer > 2 * MARGIN) {
            replace(done, frame.stack_pointer, move);
            replace_in_large(frame, at.stack_pointer, site, move);
            done = at.stack_pointer;
        }
    }
    replace(done, top, move);
}

void goro_move_errno(const struct goro_goroutine *g, struct goro_saved_context *context, int *location) {
    bool observed = goro_observing(GORO_OBSERVE_MEMORY);
    if (unlikely(observed))
        goro_hook_search_begins();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    replace_in_frames(g, context, (struct move){(int *)~context->errno_mark, location});
    if (unlikely(observed))
        goro_hook_search_ends();
}
