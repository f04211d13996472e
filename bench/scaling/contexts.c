#include "scaling/scaling.h"

static go_ctx *root, **contexts;
static go_time moment;

static void make_root(ANY_SIZE) {
    root = go_ctx_with_cancel(go_background());
}

static void cancel_root(ANY_SIZE) {
    go_ctx_cancel(root);
}

static void make_contexts(long n, go_ctx *(*make)(long i)) {
    make_root(n);
    contexts = allocate(n, sizeof(go_ctx *));
    for (long i = 0; i < n; i++)
        contexts[i] = make(i);
}

// Gives how many had ended with `error`.
static int64_t release_contexts(long n, int error) {
    int64_t right = 0;
    go_ctx_release(root);
    for (long i = 0; i < n; i++) {
        right += go_ctx_err(contexts[i]) == error;
        go_ctx_release(contexts[i]);
    }
    free(contexts);
    return right;
}

static go_ctx *previous(long i) {
    return i ? contexts[i - 1] : root;
}

static go_ctx *child(ANY_MEMBER) {
    return go_ctx_with_cancel(root);
}

static go_ctx *child_until_the_moment(ANY_MEMBER) {
    return go_ctx_with_deadline(root, moment);
}

static go_ctx *link_with_value(long i) {
    return go_ctx_with_value(previous(i), &contexts[i], &contexts[i]);
}

static go_ctx *link_of_either_kind(long i) {
    return i % 2 ? go_ctx_with_cancel(previous(i)) : go_ctx_with_value(previous(i), &root, NULL);
}

static go_ctx *link_with_earlier_deadline(long i) {
    return go_ctx_with_timeout(previous(i), 1000 * GO_HOUR - i * GO_SECOND);
}

static go_ctx *link_without_cancel(long i) {
    return go_ctx_without_cancel(previous(i));
}

// Every other child is replaced, and then the parent cancels them all.
static int64_t context_children(long n) {
    make_contexts(n, child);
    for (long i = 1; i < n; i += 2) {
        go_ctx_release(contexts[i]);
        contexts[i] = child(i);
    }
    cancel_root(n);
    return release_contexts(n, -ECANCELED);
}

static int64_t context_chain(long n) {
    make_contexts(n, link_of_either_kind);
    cancel_root(n);
    return release_contexts(n, -ECANCELED);
}

static int64_t context_chain_detached(long n) {
    make_contexts(n, link_without_cancel);
    for (long i = 0; i < n; i++)
        go_ctx_release(go_ctx_retain(contexts[i]));
    cancel_root(n);
    return release_contexts(n, 0);
}

// It is cancelled link by link, from the far end.
static int64_t context_deadline_chain(long n) {
    make_contexts(n, link_with_earlier_deadline);
    for (long i = n - 1; i >= 0; i--)
        if (go_ctx_deadline(contexts[i], &(go_time){0}))
            go_ctx_cancel(contexts[i]);
    return release_contexts(n, -ECANCELED);
}

static int64_t context_deadlines(long n) {
    moment = go_now() + 30 * GO_MS;
    make_contexts(n, child_until_the_moment);
    for (long i = 0; i < n; i++)
        go_recv(go_ctx_done(contexts[i]), NULL);
    return release_contexts(n, -ETIMEDOUT);
}

static int64_t context_values(long n) {
    make_contexts(n, link_with_value);
    int64_t found = 0;
    for (long i = 0; i < n; i++)
        found += go_ctx_value(contexts[n - 1], &contexts[i]) == &contexts[i];
    release_contexts(n, 0);
    return found;
}

static int wait_for_root(long member, go_ctx *ctx) {
    (void)ctx;
    return wait_at_gate(member, root) != -ECANCELED;
}

const struct job context_jobs[] = {
    {"context-children", 1000000, .run = context_children},
    {"context-chain", 100000, .run = context_chain},
    {"context-chain-detached", 100000, .run = context_chain_detached},
    {"context-deadline-chain", 100000, .run = context_deadline_chain},
    {"context-deadlines", 100000, .run = context_deadlines},
    {"context-values", 100000, .run = context_values},
    RELEASED("context-waiters", CROWD, make_root, wait_for_root, cancel_root),
    {0},
};
