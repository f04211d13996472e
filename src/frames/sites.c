#include "frames/sites.h"

#include "arch/context.h"
#include "frames/modules.h"

// Only the pages that are touched cost memory. Past this many, new sites are read from the tables each time.
enum { MOST_SITES = 1 << 14 };

_Atomic(struct goro_site *) goro_site_buckets[GORO_SITE_BUCKETS];

struct goro_site goro_no_site;
static struct goro_site sites[MOST_SITES];
static _Atomic(size_t) sites_used;

static struct goro_site *allocate(void) {
    size_t index = load_relaxed(&sites_used) < MOST_SITES ? atomic_fetch_add(&sites_used, 1) : MOST_SITES;
    return index < MOST_SITES ? &sites[index] : NULL;
}

// The function that a goroutine's context begins with is called from nowhere else, so a walk can end a step
// early.
static bool is_outermost(struct goro_cursor at, const struct goro_frame_shape *shape,
                         const struct goro_goroutine *g) {
    return goro_context_is_root(at.return_address) ||
           (goro_step_to_caller(&at, shape, g) && goro_context_is_root(at.return_address));
}

// Two threads may learn one site at once, and then either copy will do.
struct goro_site *goro_site_at(struct goro_cursor at, const struct goro_goroutine *g,
                               struct goro_site *spare) {
    uintptr_t address = at.return_address;
    struct goro_site *site = goro_site_find(address);
    if (site)
        return site;
    // The call may be its function's last instruction, so the return address may be in the next. A site in a
    // foreign module is not kept, because nobody would say when that was unloaded.
    struct goro_frame_rule rule = {.shape.kind = GORO_FRAME_FOREIGN};
    if (!goro_module_rule(address - 1, &rule) || !(site = allocate()))
        site = spare;
    site->first = rule.start + 1;
    site->shape = rule.shape;
    if (is_outermost(at, &rule.shape, g))
        site->shape.kind = GORO_FRAME_OUTERMOST;
    site->count = rule.end - rule.start;
    site->fixed_count = site->shape.kind == GORO_FRAME_FIXED ? site->count : 0;
    site->outermost_count = site->shape.kind == GORO_FRAME_OUTERMOST ? site->count : 0;
    store_relaxed(&site->errno_reach, 0);
    site->address = address;
    if (site != spare) {
        for (size_t i = 0; i <= GORO_GUESSES; i++)
            store_relaxed(&site->guesses[i], &goro_no_site);
        _Atomic(struct goro_site *) *bucket = goro_site_bucket(address);
        for (site->next = load_acquire(bucket); !atomic_compare_exchange_weak(bucket, &site->next, site);) {
        }
    }
    return site;
}
