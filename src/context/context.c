// The public calls on contexts. A context is one allocation: its channel, its place in the tree, its timer
// and, for a value, a binding.
#include "context/binding.h"
#include "context/tree.h"
#include "core/now.h"
#include "memory/pool.h"

#include <goro.h>

_Static_assert(sizeof(go_ctx) + sizeof(struct goro_binding) + 64 * sizeof(void *) <= GORO_POOL_MAX_SIZE,
               "the deepest binding must fit in the pool");

// It has no children in the tree, so nothing ever writes to it.
static go_ctx background;

static bool is_background(const go_ctx *ctx) {
    return !ctx || ctx == &background;
}

static go_ctx *or_background(go_ctx *ctx) {
    return ctx ? ctx : &background;
}

go_ctx *go_background(void) {
    return &background;
}

// A child that is like `parent` in every way, and has `extra` bytes after it.
static go_ctx *begin_child(struct goro_machine *m, const go_ctx *parent, size_t extra) {
    go_ctx *child = goro_context_create(m, sizeof *child + extra);
    if (unlikely(!child)) {
        goro_leave(m);
        go_panic("out of memory");
    }
    child->done = parent->done;
    child->bindings = parent->bindings;
    child->deadline = parent->deadline;
    child->has_deadline = parent->has_deadline;
    return child;
}

static void link_child(struct goro_machine *m, go_ctx *parent, go_ctx *child) {
    if (!is_background(parent))
        goro_context_adopt(m, parent, child);
}

go_ctx *go_ctx_with_cancel(go_ctx *parent) {
    struct goro_machine *m = goro_enter();
    go_ctx *child = begin_child(m, or_background(parent), 0);
    child->done = &child->channel;
    link_child(m, parent, child);
    goro_leave(m);
    return child;
}

static go_ctx *with_deadline(struct goro_machine *m, go_ctx *parent, go_time now, go_time deadline) {
    go_ctx *child = begin_child(m, or_background(parent), 0);
    child->done = &child->channel;
    if (!child->has_deadline || deadline < child->deadline) {
        child->deadline = deadline;
        child->has_deadline = true;
        if (deadline > now)
            goro_context_start_timer(m, child);
    }
    link_child(m, parent, child);
    if (deadline <= now)
        goro_context_cancel(m, child, -ETIMEDOUT); // An error from the parent has come first.
    goro_leave(m);
    return child;
}

go_ctx *go_ctx_with_deadline(go_ctx *parent, go_time deadline) {
    struct goro_machine *m = goro_enter_started();
    return with_deadline(m, parent, goro_now(), deadline);
}

go_ctx *go_ctx_with_timeout(go_ctx *parent, go_duration timeout) {
    struct goro_machine *m = goro_enter_started();
    go_time now = goro_now();
    return with_deadline(m, parent, now, goro_time_after(now, timeout));
}

go_ctx *go_ctx_with_value(go_ctx *parent, const void *key, void *value) {
    parent = or_background(parent);
    struct goro_machine *m = goro_enter();
    go_ctx *child = begin_child(m, parent, goro_binding_size(parent->bindings, key));
    struct goro_binding *binding = (struct goro_binding *)(child + 1);
    goro_binding_init(binding, parent->bindings, key, value);
    child->bindings = binding;
    link_child(m, parent, child);
    goro_leave(m);
    return child;
}

go_ctx *go_ctx_without_cancel(go_ctx *parent) {
    struct goro_machine *m = goro_enter();
    go_ctx *child = begin_child(m, or_background(parent), 0);
    child->done = NULL;
    child->has_deadline = false;
    link_child(m, parent, child);
    goro_leave(m);
    return child;
}

void go_ctx_cancel(go_ctx *ctx) {
    if (!ctx || ctx->done != &ctx->channel)
        return;
    struct goro_machine *m = goro_enter();
    goro_context_cancel(m, ctx, -ECANCELED);
    goro_leave(m);
}

go_ctx *go_ctx_retain(go_ctx *ctx) {
    if (!is_background(ctx))
        atomic_fetch_add_explicit(&ctx->references, 1, memory_order_relaxed);
    return ctx;
}

void go_ctx_release(go_ctx *ctx) {
    if (is_background(ctx))
        return;
    struct goro_machine *m = goro_enter();
    goro_context_release(m, ctx);
    goro_leave(m);
}

int go_ctx_err(go_ctx *ctx) {
    return goro_context_error(ctx);
}

go_chan(char) go_ctx_done(go_ctx *ctx) {
    return (void *)goro_context_done(ctx);
}

void *go_ctx_value(go_ctx *ctx, const void *key) {
    return goro_binding_find(or_background(ctx)->bindings, key);
}

bool go_ctx_deadline(go_ctx *ctx, go_time *deadline) {
    ctx = or_background(ctx);
    if (ctx->has_deadline && deadline)
        *deadline = ctx->deadline;
    return ctx->has_deadline;
}
