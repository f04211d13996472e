// The public calls on contexts. A context is one allocation: its channel, its place in the tree, its timer
// and, for a value, a binding.
#include "context/binding.h"
#include "context/tree.h"
#include "core/now.h"
#include "memory/pool.h"

#include <goro.h>

static_assert(sizeof(struct goro_context) + sizeof(struct goro_binding) + 64 * sizeof(void *) <=
                  GORO_POOL_MAX_SIZE,
              "the deepest binding must fit in the pool");

// It has no children in the tree, so nothing ever writes to it.
static GORO_OWN_LINE struct goro_context background = {.channel.seal = (uintptr_t)&background +
                                                                       GORO_SEAL_FOR(GORO_HANDLE_CONTEXT)};

GORO_INLINE struct goro_context *context_of(go_ctx *ctx, const char *call) {
    return ctx ? goro_live_object(ctx, GORO_HANDLE_CONTEXT, call) : &background;
}

go_ctx *go_background(void) {
    return goro_handle_of(&background);
}

// A child that is like `parent` in every way, and has `extra` bytes after it.
static struct goro_context *begin_child(struct goro_machine *m, const struct goro_context *parent,
                                        size_t extra) {
    struct goro_context *child = goro_context_create(m, sizeof *child + extra);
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

GORO_INLINE void link_child(struct goro_machine *m, struct goro_context *parent, struct goro_context *child) {
    if (parent != &background)
        goro_context_adopt(m, parent, child);
    goro_handle_begin(goro_handle_of(child), GORO_HANDLE_CONTEXT | GORO_HANDLE_CHANNEL);
}

GORO_INLINE go_ctx *with_cancel(go_ctx *handle, uint64_t reference, const char *call) {
    struct goro_machine *m = goro_enter();
    struct goro_context *parent = context_of(handle, call), *child = begin_child(m, parent, 0);
    child->done = &child->channel;
    store_relaxed(&child->references, reference);
    link_child(m, parent, child);
    goro_leave(m);
    return goro_handle_of(child);
}

go_ctx *go_ctx_with_cancel(go_ctx *parent) {
    return with_cancel(parent, GORO_REFERENCE_OF_PROGRAM, __func__);
}

go_ctx *goro_context_provide(go_ctx *parent, const char *call) {
    return with_cancel(parent, GORO_REFERENCE_OF_PROVIDER, call);
}

static go_ctx *with_deadline(struct goro_machine *m, struct goro_context *parent, go_time now,
                             go_time deadline) {
    struct goro_context *child = begin_child(m, parent, 0);
    go_ctx *handle =
        goro_handle_of(child); // Read later, it would wait for the timer's stores, and so would its users.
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
    return handle;
}

go_ctx *go_ctx_with_deadline(go_ctx *parent, go_time deadline) {
    struct goro_machine *m = goro_enter_started();
    return with_deadline(m, context_of(parent, __func__), goro_now(), deadline);
}

go_ctx *go_ctx_with_timeout(go_ctx *parent, go_duration timeout) {
    struct goro_machine *m = goro_enter_started();
    go_time now = goro_now();
    return with_deadline(m, context_of(parent, __func__), now, goro_time_after(now, timeout));
}

go_ctx *go_ctx_with_value(go_ctx *handle, const void *key, void *value) {
    struct goro_machine *m = goro_enter();
    struct goro_context *parent = context_of(handle, __func__);
    struct goro_context *child = begin_child(m, parent, goro_binding_size(parent->bindings, key));
    struct goro_binding *binding = (struct goro_binding *)(child + 1);
    goro_binding_init(binding, parent->bindings, key, value);
    child->bindings = binding;
    link_child(m, parent, child);
    goro_leave(m);
    return goro_handle_of(child);
}

go_ctx *go_ctx_without_cancel(go_ctx *handle) {
    struct goro_machine *m = goro_enter();
    struct goro_context *parent = context_of(handle, __func__), *child = begin_child(m, parent, 0);
    child->done = NULL;
    child->has_deadline = false;
    link_child(m, parent, child);
    goro_leave(m);
    return goro_handle_of(child);
}

void go_ctx_cancel(go_ctx *handle) {
    struct goro_machine *m = goro_enter();
    struct goro_context *ctx = context_of(handle, __func__);
    if (ctx->done == &ctx->channel)
        goro_context_cancel(m, ctx, -ECANCELED);
    goro_leave(m);
}

go_ctx *go_ctx_retain(go_ctx *handle) {
    struct goro_context *ctx = context_of(handle, __func__);
    if (ctx != &background)
        goro_reference_add(&ctx->references, GORO_REFERENCE_OF_PROGRAM);
    return handle;
}

void go_ctx_release(go_ctx *handle) {
    struct goro_context *ctx = context_of(handle, __func__);
    if (ctx == &background)
        return;
    goro_reference_check(&ctx->references, handle, GORO_HANDLE_CONTEXT, __func__);
    struct goro_machine *m = goro_enter();
    goro_context_release(m, ctx, GORO_REFERENCE_OF_PROGRAM);
    goro_leave(m);
}

void goro_context_release_provided(go_ctx *handle) {
    struct goro_machine *m = goro_enter();
    goro_context_release(m, goro_handle_object(handle), GORO_REFERENCE_OF_PROVIDER);
    goro_leave(m);
}

int go_ctx_err(go_ctx *ctx) {
    goro_recover_if_forked();
    return goro_context_error(ctx);
}

go_chan(char) go_ctx_done(go_ctx *ctx) {
    struct goro_channel *done = goro_context_done(ctx);
    if (likely(done == goro_handle_object(ctx))) // Its own channel has its handle.
        return (void *)ctx;
    return done ? goro_handle_of(done) : NULL;
}

void *go_ctx_value(go_ctx *ctx, const void *key) {
    return goro_binding_find(context_of(ctx, __func__)->bindings, key);
}

bool go_ctx_deadline(go_ctx *handle, go_time *deadline) {
    const struct goro_context *ctx = context_of(handle, __func__);
    if (ctx->has_deadline && deadline)
        *deadline = ctx->deadline;
    return ctx->has_deadline;
}
