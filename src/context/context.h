// A context, as the waits that it can end see it. context/tree.c describes the tree.
#pragma once

#include "chan/channel.h"
#include "core/hooks.h"
#include "sched/enter.h"

// Some of one context's children. Any context has one family, and one that several Ps derive from has one for
// each.
struct goro_family {
    struct goro_lock lock;
    struct goro_list to_cancel; // The members that a cancellation has yet to finish with.
    size_t members;
    bool holds_parent; // While it has members, it holds a reference to the parent.
    _Atomic(struct goro_family *) next;
};

struct go_ctx {
    struct goro_channel channel; // First: its last release frees the context.

    // Set once.
    struct goro_channel *done; // Its own channel, that of the nearest ancestor that can end, or NULL.
    struct go_ctx *parent;     // NULL for a child of the background.
    struct goro_family *family;
    const struct goro_binding *bindings; // The nearest value.
    int64_t deadline;
    bool has_deadline, has_timer;

    _Atomic(bool) has_had_children;
    bool orphaned; // Its users have all released it, so only its children keep it.
    // These keep its memory: one until it ends, and one for each cancellation at work on it.
    _Atomic(uint32_t) holds;
    _Atomic(long) references;
    struct goro_link sibling; // Under the lock of `family`.
    struct goro_timer timer;

    struct goro_family children;
    // Under the lock of `children`.
    uint16_t last_user, changes_of_user;
    _Atomic(struct goro_family_table *) families;
};

// 0, or the error of the context whose done channel, or NULL, this is.
GORO_INLINE int goro_done_error(struct goro_channel *done) {
    int error = goro_channel_error(done);
    if (error)
        goro_race_acquire(done);
    return error;
}

// `ctx` may be NULL in both.
GORO_INLINE struct goro_channel *goro_context_done(struct go_ctx *ctx) {
    goro_check_alive(ctx);
    return ctx ? ctx->done : NULL;
}

GORO_INLINE int goro_context_error(struct go_ctx *ctx) {
    return goro_done_error(goro_context_done(ctx));
}

// A call that waits more than once keeps the done channel, which may be NULL, alive in between.
GORO_INLINE void goro_done_retain(struct goro_channel *done) {
    if (done)
        atomic_fetch_add_explicit(&done->references, 1, memory_order_relaxed);
}

// Call it outside the runtime.
GORO_INLINE void goro_done_release(struct goro_channel *done) {
    if (done) {
        struct goro_machine *m = goro_enter();
        goro_channel_release(m, done);
        goro_leave(m);
    }
}
