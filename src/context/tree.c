// The tree of contexts. Nothing here recurses, and no two of its locks are ever held at once.
//
// Families. A family is a set of children with a lock of its own. A child belongs to one of its parent's
// families from birth to its last release. A parent that several Ps derive from gets a family for each, so a
// child's whole life writes to nothing that they share.
//
// Lifetime. `references` counts users, and children are counted only in their families. When the last user
// goes, the context is orphaned: each family that has members takes a reference, until it has none. So a
// context ends only when it has no children.
//
// Cancelling closes a context's channel, then works through the `to_cancel` list of each family, depth first.
// A new child checks the channel under its family's lock, so it is either found or born done. A child leaves
// the list only when its whole subtree is done. Cancellations that meet therefore help each other instead of
// waiting, and an empty list means that there is nothing left to do below.
//
// A tree can be any size, so long walks go in batches. Between two, a walk has only holds or a reference, and
// can be preempted. A deadline fires on a thread's own stack, which does one batch and leaves the rest to a
// goroutine.
#include "context/tree.h"

#include "base/fork.h"
#include "core/now.h"
#include "events/timer.h"
#include "memory/pool.h"
#include "sched/spawn.h"

#include <goro/call.h>

#include <errno.h>
#include <string.h>

enum {
    CHANGES_BEFORE_SPLITTING = GORO_CHECKED ? 2 : 8,
    STEPS_PER_BATCH = 1024,
    TABLE_SIZE = GORO_POOL_MAX_SIZE / sizeof(void *),
};

// Each P's family, indexed by goro_bias.user. An entry is stored once, with release, under the lock of the
// context's first family.
struct goro_family_table {
    _Atomic(struct goro_family *) of_user[TABLE_SIZE];
};

static void init_family(struct goro_machine *m, struct goro_family *family) {
    goro_lock_init(m, &family->lock);
    atomic_init(&family->to_cancel.first, NULL);
    family->members = 0;
    family->holds_parent = false;
    atomic_init(&family->next, NULL);
}

static struct goro_family *next_family(struct goro_family *family) {
    return load_acquire(&family->next); // Pairs with the store in add_family.
}

struct goro_context *goro_context_create(struct goro_machine *m, size_t size) {
    struct goro_context *ctx = goro_channel_embed(m, size, GORO_CHANNEL_SIGNAL);
    if (unlikely(!ctx))
        return NULL;
    ctx->done = NULL;
    ctx->parent = NULL;
    ctx->bindings = NULL;
    ctx->has_deadline = ctx->has_timer = ctx->orphaned = false;
    atomic_init(&ctx->has_had_children, false);
    atomic_init(&ctx->holds, 1);
    atomic_init(&ctx->references, GORO_REFERENCE_OF_PROGRAM);
    ctx->sibling.next = NULL;
    init_family(m, &ctx->children);
    ctx->last_user = m->bias->user;
    ctx->changes_of_user = 0;
    atomic_init(&ctx->families, NULL);
    return ctx;
}

// Keeps the context's memory. It cannot end meanwhile, because the caller has a reference, or holds a lock
// that ending it takes: its family's or the timer wheel's.
static void add_hold(struct goro_context *ctx) {
    atomic_fetch_add_explicit(&ctx->holds, 1, memory_order_relaxed);
}

static GORO_NOINLINE void free_families(struct goro_machine *m, struct goro_context *ctx) {
    for (struct goro_family *family = next_family(&ctx->children), *next; family; family = next) {
        next = next_family(family);
        goro_free(m, family, sizeof *family);
    }
    goro_free(m, load_relaxed(&ctx->families), sizeof(struct goro_family_table));
}

static void drop_hold(struct goro_machine *m, struct goro_context *ctx) {
    // With one hold left the context has ended, and nothing can hold it again.
    if (load_acquire(&ctx->holds) != 1 &&
        atomic_fetch_sub_explicit(&ctx->holds, 1, memory_order_acq_rel) != 1)
        return;
    if (unlikely(load_relaxed(&ctx->families)))
        free_families(m, ctx);
    goro_channel_drop(m, &ctx->channel);
}

// Makes `ctx` itself done. A value's context has nothing to close, as it shares an ancestor's channel.
static void close_one(struct goro_machine *m, struct goro_context *ctx, int error) {
    if (ctx->done == &ctx->channel && !goro_channel_error(ctx->done) &&
        goro_channel_close(m, ctx->done, error) && ctx->has_timer)
        goro_timer_stop(m, &ctx->timer);
}

// The first child left to cancel in `family` or a later one, with a hold on it; or NULL.
static struct goro_context *next_to_cancel(struct goro_machine *m, struct goro_family *family) {
    for (; family; family = next_family(family)) {
        goro_lock(m, &family->lock);
        struct goro_link *link = goro_list_first(&family->to_cancel);
        struct goro_context *child = link ? container_of(link, struct goro_context, sibling) : NULL;
        if (child)
            add_hold(child);
        goro_unlock(m, &family->lock);
        if (child)
            return child;
    }
    return NULL;
}

// Under the lock of its family.
static void remove_from_cancel_list(struct goro_context *child) {
    if (goro_linked(&child->sibling))
        goro_list_remove(&child->family->to_cancel, &child->sibling);
}

// One batch below `root`, which is closed. Gives where the next must start, or NULL if nothing is left. Every
// context on the path from `root` down to `at` has a hold.
static struct goro_context *cancel_one_batch(struct goro_machine *m, struct goro_context *root,
                                             struct goro_context *at) {
    struct goro_family *family = &at->children;
    for (int steps = 0; steps < STEPS_PER_BATCH; steps++) {
        struct goro_context *child = next_to_cancel(m, family);
        if (child) {
            close_one(m, child, goro_done_error(at->done));
            at = child;
            family = &child->children;
        } else if (at == root) {
            return NULL;
        } else {
            struct goro_context *finished = at;
            at = finished->parent;
            family = finished->family;
            goro_lock(m, &family->lock);
            remove_from_cancel_list(finished);
            goro_unlock(m, &family->lock);
            drop_hold(m, finished);
        }
    }
    return at;
}

// The caller keeps its thread, and so `m`.
static GORO_COLD void allow_preemption(struct goro_machine *m) {
    goro_leave(m);
    goro_enter();
}

// Does the remaining batches, and drops the hold on `root`.
static void finish_cancelling(struct goro_machine *m, struct goro_context *root, struct goro_context *at) {
    while (unlikely(at = cancel_one_batch(m, root, at)))
        allow_preemption(m);
    drop_hold(m, root);
}

// Most contexts never have a child. Closing such a one can come last, so it needs no hold.
static bool cancel_if_childless(struct goro_machine *m, struct goro_context *ctx, int error) {
    if (load_relaxed(&ctx->has_had_children))
        return false;
    if (ctx->has_timer)
        goro_timer_stop(m, &ctx->timer);
    goro_lock(m, &ctx->channel.lock);
    bool childless = !load_relaxed(&ctx->has_had_children);
    if (childless)
        goro_channel_close_locked(m, &ctx->channel, error);
    else
        goro_unlock(m, &ctx->channel.lock);
    return childless;
}

// Whoever sees it done may make the last release while this is still at work, hence the hold.
void goro_context_cancel(struct goro_machine *m, struct goro_context *ctx, int error) {
    if (cancel_if_childless(m, ctx, error))
        return;
    add_hold(ctx);
    close_one(m, ctx, error);
    finish_cancelling(m, ctx, ctx);
}

static void finish_expiring(struct goro_context *root, struct goro_context *at) {
    struct goro_machine *m = goro_enter();
    finish_cancelling(m, root, at);
    goro_leave(m);
}

static GORO_NOINLINE int start_goroutine(struct goro_machine *m, const go_call *call) {
    return goro_spawn(m, &(struct goro_spawn){.call = call, .site = __builtin_return_address(0)});
}

static GORO_COLD bool leave_to_goroutine(struct goro_machine *m, struct goro_context *root,
                                         struct goro_context *at) {
    return GORO_APPLY(start_goroutine, (m), finish_expiring, root, at) == 0;
}

static bool claim_deadline(struct goro_timer *timer) {
    add_hold(container_of(timer, struct goro_context, timer));
    return true;
}

static void fire_deadline(struct goro_machine *m, struct goro_timer *timer, int64_t when) {
    (void)when;
    struct goro_context *ctx = container_of(timer, struct goro_context, timer);
    goro_race_acquire(timer);
    close_one(m, ctx, -ETIMEDOUT);
    for (struct goro_context *at = ctx; (at = cancel_one_batch(m, ctx, at));)
        if (leave_to_goroutine(m, ctx, at)) // Without memory for one, the work goes on here.
            return;
    drop_hold(m, ctx);
}

// Nobody else can see the context yet, so no stop races with this start.
void goro_context_start_timer(struct goro_machine *m, struct goro_context *ctx) {
    static const struct goro_timer_kind deadline_class = {.claim = claim_deadline, .fire = fire_deadline};
    ctx->has_timer = true;
    ctx->timer = (struct goro_timer){0};
    goro_race_release(&ctx->timer);
    goro_timer_start(m, &ctx->timer, &deadline_class, goro_min(ctx->deadline, GORO_NEVER - 1));
}

// Without memory, the parent stays as it is.
static GORO_COLD void split_families(struct goro_machine *m, struct goro_context *parent) {
    struct goro_family_table *table = goro_allocate(m, sizeof *table), *none = NULL;
    if (!table)
        return;
    memset(table, 0, sizeof *table);
    if (!atomic_compare_exchange_strong(&parent->families, &none, table))
        goro_free(m, table, sizeof *table);
}

static GORO_COLD struct goro_family *add_family(struct goro_machine *m, struct goro_context *parent,
                                                _Atomic(struct goro_family *) *entry) {
    struct goro_family *first = &parent->children, *added = goro_allocate(m, sizeof *added);
    if (!added)
        return first;
    init_family(m, added);
    goro_lock(m, &first->lock);
    struct goro_family *existing = load_relaxed(entry);
    if (!existing) {
        added->holds_parent = first->holds_parent;
        atomic_init(&added->next, next_family(first));
        store_release(&first->next, added);
        store_release(entry, added);
    }
    goro_unlock(m, &first->lock);
    if (!existing)
        return added;
    goro_free(m, added, sizeof *added);
    return existing;
}

static struct goro_family *family_for(struct goro_machine *m, struct goro_context *parent) {
    struct goro_family_table *table = load_acquire(&parent->families);
    if (!table)
        return &parent->children;
    _Atomic(struct goro_family *) *entry = &table->of_user[m->bias->user % TABLE_SIZE];
    struct goro_family *family = load_acquire(entry);
    return likely(family) ? family : add_family(m, parent, entry);
}

// Under the lock of the first family: whether it has passed between Ps often enough to be split.
static bool should_split(struct goro_machine *m, struct goro_context *parent) {
    if (likely(parent->last_user == m->bias->user))
        return false;
    parent->last_user = m->bias->user;
    return ++parent->changes_of_user >= CHANGES_BEFORE_SPLITTING;
}

void goro_context_adopt(struct goro_machine *m, struct goro_context *parent, struct goro_context *child) {
    // Under the lock, so that cancel_if_childless either sees this or has closed the channel before it.
    if (!load_acquire(&parent->has_had_children)) {
        goro_lock(m, &parent->channel.lock);
        store_release(&parent->has_had_children, true);
        goro_unlock(m, &parent->channel.lock);
    }
    struct goro_family *family = family_for(m, parent);
    child->parent = parent;
    child->family = family;

    goro_lock(m, &family->lock);
    if (family->members++ == 0 && unlikely(family->holds_parent))
        goro_reference_add(&parent->references, GORO_REFERENCE_OF_DEPENDENT);
    int error = goro_done_error(parent->done);
    if (child->done && parent->done && !error)
        goro_list_append(&family->to_cancel, &child->sibling);
    bool splits = family == &parent->children && should_split(m, parent);
    goro_unlock(m, &family->lock);

    if (error)
        close_one(m, child, error);
    if (unlikely(splits))
        split_families(m, parent);
}

// Passes a context that has no users to its children. False if it has none.
static bool orphan(struct goro_machine *m, struct goro_context *ctx) {
    if (!load_relaxed(&ctx->has_had_children) || ctx->orphaned)
        return false;
    ctx->orphaned = true;
    store_relaxed(&ctx->references, GORO_REFERENCE_OF_DEPENDENT);
    for (struct goro_family *family = &ctx->children; family; family = next_family(family)) {
        goro_lock(m, &family->lock);
        family->holds_parent = true;
        if (family->members)
            goro_reference_add(&ctx->references, GORO_REFERENCE_OF_DEPENDENT);
        goro_unlock(m, &family->lock);
    }
    return !goro_reference_drop(&ctx->references, GORO_REFERENCE_OF_DEPENDENT);
}

// True if that leaves the caller with a reference to the parent, which the family held.
static bool leave_family(struct goro_machine *m, struct goro_context *child) {
    struct goro_family *family = child->family;
    goro_lock(m, &family->lock);
    remove_from_cancel_list(child);
    bool frees_reference = --family->members == 0 && family->holds_parent;
    goro_unlock(m, &family->lock);
    return frees_reference;
}

void goro_context_release(struct goro_machine *m, struct goro_context *ctx, uint64_t reference) {
    for (size_t steps = 1; ctx && goro_reference_drop(&ctx->references, reference) && !orphan(m, ctx);
         steps++) {
        // A waiter that this wakes must find the handle ended, rather than use it as the memory goes.
        goro_handle_end_provider(ctx);
        goro_channel_release_provided(&ctx->channel);
        close_one(m, ctx, -ECANCELED);
        struct goro_context *parent = ctx->parent && leave_family(m, ctx) ? ctx->parent : NULL;
        drop_hold(m, ctx);
        ctx = parent;
        reference = GORO_REFERENCE_OF_DEPENDENT;
        if (unlikely(steps % STEPS_PER_BATCH == 0))
            allow_preemption(m);
    }
}

// In the child of a fork the lists may be torn, and a cancellation half done. So they are made again from
// each context's `parent`, which never changes. A count that is too high only keeps a context's memory.

static void cut_loose(void *object) {
    struct goro_context *ctx = object;
    ctx->timer = (struct goro_timer){0};
    ctx->sibling = (struct goro_link){0};
    for (struct goro_family *family = &ctx->children; family; family = load_relaxed(&family->next))
        family->to_cancel = (struct goro_list){0};
}

static void join_family(void *object) {
    struct goro_context *ctx = object;
    if (ctx->done && ctx->parent && ctx->parent->done)
        goro_list_append(&ctx->family->to_cancel, &ctx->sibling);
}

// It stays inside the runtime between batches, since entering again would wait for this very recovery.
static void carry_on(void *object) {
    struct goro_context *ctx = object;
    struct goro_machine *m = goro_machine();
    if (ctx->done != &ctx->channel)
        return;
    if (ctx->has_timer && ctx->deadline <= goro_now())
        close_one(m, ctx, -ETIMEDOUT);
    if (goro_channel_error(ctx->done)) {
        for (struct goro_context *at = ctx; at;)
            at = cancel_one_batch(m, ctx, at);
    } else if (ctx->has_timer) {
        goro_context_start_timer(m, ctx);
    }
}

GORO_IN_CHILD(GORO_FORK_REVIVE) {
    goro_each_object(GORO_HANDLE_CONTEXT, cut_loose);
    goro_each_object(GORO_HANDLE_CONTEXT, join_family);
    goro_each_object(GORO_HANDLE_CONTEXT, carry_on);
}
