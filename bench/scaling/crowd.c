#include "scaling/scaling.h"

#include <stdatomic.h>

struct member {
    const struct crowd *crowd;
    long number;
    go_ctx *ctx;
};

static go_waitgroup arriving, leaving;
static go_sema gate;
static atomic_long right_outcomes;

int wait_at_gate(ANY_MEMBER, go_ctx *ctx) {
    return go_sema_acquire_ctx(&gate, ctx, 1);
}

int wait_pinned_at_gate(long member, go_ctx *ctx) {
    go_lock_thread();
    int error = wait_at_gate(member, ctx);
    go_unlock_thread();
    return error;
}

void open_gate(long n) {
    go_sema_release(&gate, n);
}

void let_others_block(void) {
    go_stats stats;
    do {
        go_yield();
        go_stats_read(&stats);
    } while (stats.local_queued + stats.global_queued);
}

static void wait_for_the_rest(ANY_MEMBER, go_waitgroup *rest) {
    go_wg_done(rest);
    go_wg_wait(rest);
}

// A new stack costs more than most waits, and would hide their growth.
static void make_stacks(long n) {
    go_waitgroup rest = {0};
    go_wg_add(&rest, n);
    TOGETHER(n, wait_for_the_rest, &rest);
}

static void *take_part(void *argument) {
    const struct member *member = argument;
    go_wg_done(&arriving);
    int outcome = member->crowd->wait(member->number, member->ctx);
    right_outcomes += outcome == (member->crowd->release ? 0 : -ECANCELED);
    go_wg_done(&leaving);
    return NULL;
}

int64_t run_crowd(const struct crowd *crowd, long n) {
    struct member *members = allocate(n, sizeof *members);
    for (long i = 0; i < n; i++) {
        bool has_context = crowd->with_contexts || !crowd->release;
        members[i] = (struct member){crowd, i, has_context ? go_ctx_with_cancel(NULL) : NULL};
    }
    if (crowd->prepare)
        crowd->prepare(n);
    if (!crowd->on_plain_threads)
        make_stacks(n);

    start_clock();
    go_wg_add(&arriving, n);
    go_wg_add(&leaving, n);
    for (long i = 0; i < n; i++) {
        if (crowd->on_plain_threads)
            pthread_detach(start_plain_thread(take_part, &members[i]));
        else
            go(take_part, &members[i]);
    }
    go_wg_wait(&arriving);
    if (crowd->release)
        crowd->release(n);
    else
        for (long i = 0; i < n; i++)
            go_ctx_cancel(members[scattered(i, n)].ctx);
    go_wg_wait(&leaving);
    stop_clock();

    for (long i = 0; i < n; i++)
        go_ctx_release(members[i].ctx);
    free(members);
    return right_outcomes;
}
