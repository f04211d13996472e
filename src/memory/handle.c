#include "memory/handle.h"

#include "core/machine.h"

#include <goro/panic.h>

static const struct description {
    enum goro_handle_kind kind;
    const char *name, *remedy;
} descriptions[] = {
    {GORO_HANDLE_CONTEXT, "context",
     "give each user that may outlive the others a reference, from go_ctx_retain"},
    {GORO_HANDLE_TIMER, "timer", "go_timer_free or go_timer_detach must be the last call on it"},
    {GORO_HANDLE_GROUP, "group", "go_group_wait frees it, and must be the last call on it"},
    {GORO_HANDLE_DESCRIPTOR, "descriptor",
     "give each user that may outlive the others a reference, from go_fd_retain"},
    {GORO_HANDLE_READER, "reader", "go_reader_free must be the last call on it"},
    {GORO_HANDLE_CHANNEL | GORO_HANDLE_SENDABLE, "channel",
     "give each user that may outlive the others a reference, from go_chan_retain (the channel of a context "
     "or "
     "a timer is released with it)"},
};

static const struct description *describe(enum goro_handle_kind kind) {
    const struct description *description = descriptions;
    while (!(description->kind & kind))
        description++;
    return description;
}

static void leave_if_entered(void) {
    struct goro_machine *m = goro_machine();
    if (m && load_relaxed(&m->in_runtime))
        goro_leave(m);
}

void goro_panic_borrowed(enum goro_handle_kind kind, const char *call) {
    leave_if_entered();
    if (kind == GORO_HANDLE_SENDABLE)
        go_panic("%s: the channel is borrowed from a context or a timer; only receive from it", call);
    go_panic("%s: the %s is borrowed from %s, which releases it; release only the references that you retain",
             call, describe(kind)->name, kind == GORO_HANDLE_CONTEXT ? "a group" : "a context or a timer");
}

// The live object that `handle` stands for, if it is of a kind that the call does not take; or NULL.
static const struct description *other_kind(const void *handle, enum goro_handle_kind kind) {
    for (size_t i = 0; i < sizeof descriptions / sizeof *descriptions; i++)
        if (!(descriptions[i].kind & kind) && goro_handle_is_live(handle, descriptions[i].kind))
            return &descriptions[i];
    return NULL;
}

void goro_panic_released(const void *handle, enum goro_handle_kind kind, const char *call) {
    leave_if_entered();
    const struct description *wanted = describe(kind);
    if (!handle)
        go_panic("%s: the %s is NULL", call, wanted->name);
    goro_check_alive(goro_handle_object(handle)); // A memory checker can say who released it.
    if (kind == GORO_HANDLE_SENDABLE && goro_handle_is_live(handle, GORO_HANDLE_CHANNEL))
        goro_panic_borrowed(kind, call);
    const struct description *given = other_kind(handle, kind);
    if (given)
        go_panic("%s: it takes a %s, but was given a %s", call, wanted->name, given->name);
    go_panic("%s: use of a released %s; %s", call, wanted->name, wanted->remedy);
}
