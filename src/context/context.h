// A context, as the waits that it can end see it. context/tree.c describes the tree.
#pragma once

#include "chan/channel.h"
#include "core/hooks.h"
#include "sched/enter.h"

#include <goro/base.h>

// Some of one context's children. Any context has one family, and one that several Ps derive from has one for
// each.
struct goro_family {
    struct goro_lock lock;
    struct goro_list to_cancel; // The members that a cancellation has yet to finish with.
    size_t members;
    bool holds_parent; // While it has members, it holds a reference to the parent.
    _Atomic(struct goro_family *) next;
};

struct goro_context {
    struct goro_channel channel; // First: its last drop frees the context.

    // Set once.
    struct goro_channel *done;   // Its own channel, that of the nearest ancestor that can end, or NULL.
    struct goro_context *parent; // NULL for a child of the background.
    struct goro_family *family;
    const struct goro_binding *bindings; // The nearest value.
    int64_t deadline;
    bool has_deadline, has_timer;

    _Atomic(bool) has_had_children;
    bool orphaned; // Its users have all released it, so only its children keep it.
    // These keep its memory: one until it ends, and one for each cancellation at work on it.
    _Atomic(uint32_t) holds;
    _Atomic(uint64_t) references;
    struct goro_link sibling; // Under the lock of `family`.
    struct goro_timer timer;

    struct goro_family children;
    // Under the lock of `children`.
    uint16_t last_user, changes_of_user;
    _Atomic(struct goro_family_table *) families;
};

// The done channel of a live handle, which may be NULL. The macros panic in the name of their caller.
GORO_INLINE struct goro_channel *goro_context_done_for(go_ctx *ctx, const char *call) {
    return ctx ? ((struct goro_context *)goro_live_object(ctx, GORO_HANDLE_CONTEXT, call))->done : NULL;
}

#define goro_context_done(ctx) goro_context_done_for(ctx, __func__)
#define goro_context_error(ctx) goro_done_error(goro_context_done(ctx))

// go_ctx_with_cancel for an object that provides the context to the program, and its release by that object.
go_ctx *goro_context_provide(go_ctx *parent, const char *call);
void goro_context_release_provided(go_ctx *ctx);
