// Go's errgroup. A task holds one of `limit` places from before it starts until its result is recorded. A
// task that ends passes its place to the oldest starter that waits for one, so `running` cannot touch 0 in
// between.
#include "base/null.h"
#include "context/context.h"
#include "memory/pool.h"
#include "sync/object.h"
#include "sync/task.h"

#include <goro.h>
#include <limits.h>

struct go_group {
    struct goro_lock lock;
    struct goro_list starters, waiters;
    long running, limit;
    _Atomic(int) result; // Written before the task gives up its place, so the lock orders it.
    go_ctx *ctx;
};

#define NO_LIMIT LONG_MAX

go_group *go_group_new(go_ctx *parent, int limit) {
    go_ctx *ctx = go_ctx_with_cancel(parent);
    struct goro_machine *m = goro_enter();
    go_group *group = goro_allocate(m, sizeof *group);
    if (unlikely(!group)) {
        goro_leave(m);
        go_ctx_release(ctx);
        go_panic("out of memory");
    }
    *group = (go_group){.limit = limit > 0 ? limit : NO_LIMIT, .ctx = ctx};
    goro_lock_init(m, &group->lock);
    goro_leave(m);
    return group;
}

go_ctx *go_group_ctx(go_group *group) {
    return group->ctx;
}

static void end_task(void *argument, int result) {
    go_group *group = argument;
    if (result && atomic_compare_exchange_strong(&group->result, &(int){0}, result))
        go_ctx_cancel(group->ctx);

    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    goro_race_release(group);
    goro_lock(m, &group->lock);
    struct goro_waiter *starter = goro_claim_next(&group->starters);
    if (!starter && --group->running == 0)
        goro_claim_all(&group->waiters, &claimed);
    goro_unlock(m, &group->lock);
    // Run next, the starter would start one task and wait again. Behind the tasks that are already runnable,
    // it finds their places free too.
    if (starter)
        goro_wake_later(m, starter->goroutine, 0);
    else if (!goro_list_empty(&claimed))
        goro_wake_all(m, &claimed, 0);
    goro_leave(m);
}

// 0, the error of `done`, or -EAGAIN in place of a wait that is not allowed.
GORO_INLINE int start(go_group *group, struct goro_channel *done, bool can_block, const go_call *call,
                      const void *site) {
    bool limited = group->limit != NO_LIMIT;
    struct goro_machine *m = can_block && limited ? goro_enter_blocking() : goro_enter();
    goro_lock(m, &group->lock);
    int error = 0;
    if (group->running < group->limit) {
        group->running++;
        goro_unlock_and_leave(m, &group->lock);
    } else if (can_block) {
        error = goro_block(
            m, &(struct goro_wait){
                   .lock = &group->lock, .queue = &group->starters, .reason = GORO_WAIT_GROUP, .done = done});
    } else {
        goro_unlock_and_leave(m, &group->lock);
        error = -EAGAIN;
    }
    if (error)
        return error;
    if (limited)
        goro_race_acquire(group);
    goro_start_task(call, site, end_task, group, false);
    return 0;
}

void go_group_start(go_group *group, const go_call *call) {
    goro_check_call("go_group_go", call);
    start(group, NULL, true, call, __builtin_return_address(0));
}

int go_group_start_ctx(go_group *group, go_ctx *ctx, const go_call *call) {
    goro_check_call("go_group_go_ctx", call);
    int error = goro_context_error(ctx);
    return error ? error : start(group, goro_context_done(ctx), true, call, __builtin_return_address(0));
}

bool go_group_try_start(go_group *group, const go_call *call) {
    goro_check_call("go_group_try_go", call);
    return start(group, NULL, false, call, __builtin_return_address(0)) == 0;
}

int go_group_wait_ctx(go_group *group, go_ctx *ctx) {
    int error = goro_context_error(ctx);
    if (error)
        return error;
    struct goro_machine *m = goro_enter_blocking();
    goro_lock(m, &group->lock);
    if (group->running == 0)
        goro_unlock_and_leave(m, &group->lock);
    else
        error = goro_block(m, &(struct goro_wait){.lock = &group->lock,
                                                  .queue = &group->waiters,
                                                  .reason = GORO_WAIT_GROUP,
                                                  .done = goro_context_done(ctx)});
    if (!error)
        goro_race_acquire(group);
    return error;
}

int go_group_wait(go_group *group) {
    go_group_wait_ctx(group, NULL);
    int result = load_relaxed(&group->result);
    go_ctx_cancel(group->ctx); // Others may have retained it.
    go_ctx_release(group->ctx);
    struct goro_machine *m = goro_enter();
    goro_free(m, group, sizeof *group);
    goro_leave(m);
    return result;
}
