// Go's errgroup. A task holds one of `limit` places from before it starts until its result is recorded. A
// task that ends passes its place to the oldest starter that waits for one, so `running` cannot touch 0 in
// between.
#include "base/null.h"
#include "context/context.h"
#include "frames/modules.h"
#include "memory/handle.h"
#include "sync/object.h"
#include "sync/task.h"

#include <goro.h>

struct group {
    struct goro_lock lock;
    _Atomic(uintptr_t) seal;
    _Atomic(int) result; // Written before the task gives up its place, so the lock orders it.
    struct goro_list starters, waiters;
    long running;
    int limit;            // 0 for none.
    _Atomic(bool) ending; // go_group_wait has begun.
    go_ctx *ctx;
};

GORO_HAS_SEAL(struct group);

go_group *go_group_new(go_ctx *parent, int limit) {
    go_ctx *ctx = goro_context_provide(parent, __func__);
    struct goro_machine *m = goro_enter();
    struct group *group = goro_object_allocate(m, sizeof *group, GORO_HANDLE_GROUP);
    if (unlikely(!group)) {
        goro_leave(m);
        goro_context_release_provided(ctx);
        go_panic("out of memory");
    }
    uintptr_t seal = load_relaxed(&group->seal);
    *group = (struct group){.seal = seal, .limit = limit > 0 ? limit : 0, .ctx = ctx};
    goro_lock_init(m, &group->lock);
    goro_leave(m);
    return goro_handle_of(group);
}

static struct group *group_of(go_group *handle, const char *call) {
    return goro_live_object(handle, GORO_HANDLE_GROUP, call);
}

go_ctx *go_group_ctx(go_group *group) {
    return group_of(group, __func__)->ctx;
}

static void end_task(void *argument, int result) {
    struct group *group = argument;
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
GORO_INLINE int start(struct group *group, struct goro_channel *done, bool can_block, const go_call *call,
                      const void *site) {
    bool limited = group->limit != 0;
    struct goro_machine *m = can_block && limited ? goro_enter_blocking() : goro_enter();
    goro_lock(m, &group->lock);
    int error = 0;
    if (!limited || group->running < group->limit) {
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
    goro_accept_task("go_group_go", call);
    start(group_of(group, "go_group_go"), NULL, true, call, __builtin_return_address(0));
}

int go_group_start_ctx(go_group *handle, go_ctx *ctx, const go_call *call) {
    const char *name = "go_group_go_ctx";
    goro_accept_task(name, call);
    struct group *group = group_of(handle, name);
    struct goro_channel *done = goro_context_done_for(ctx, name);
    int error = goro_done_error(done);
    return error ? error : start(group, done, true, call, __builtin_return_address(0));
}

bool go_group_try_start(go_group *group, const go_call *call) {
    goro_accept_task("go_group_try_go", call);
    return start(group_of(group, "go_group_try_go"), NULL, false, call, __builtin_return_address(0)) == 0;
}

static int await_tasks(struct group *group, struct goro_channel *done) {
    int error = 0;
    struct goro_machine *m = goro_enter_blocking();
    goro_lock(m, &group->lock);
    if (group->running == 0)
        goro_unlock_and_leave(m, &group->lock);
    else
        error = goro_block(
            m, &(struct goro_wait){
                   .lock = &group->lock, .queue = &group->waiters, .reason = GORO_WAIT_GROUP, .done = done});
    if (!error)
        goro_race_acquire(group);
    return error;
}

int go_group_wait_ctx(go_group *handle, go_ctx *ctx) {
    struct group *group = group_of(handle, __func__);
    int error = goro_context_error(ctx);
    return error ? error : await_tasks(group, goro_context_done(ctx));
}

int go_group_wait(go_group *handle) {
    struct group *group = group_of(handle, __func__);
    if (atomic_exchange_explicit(&group->ending, true, memory_order_relaxed))
        go_panic("go_group_wait: the group is released by an earlier go_group_wait; others can use "
                 "go_group_wait_ctx");
    await_tasks(group, NULL);
    goro_handle_end(group);
    int result = load_relaxed(&group->result);
    go_ctx_cancel(group->ctx); // Others may have retained it.
    goro_context_release_provided(group->ctx);
    struct goro_machine *m = goro_enter();
    goro_object_free(m, group, sizeof *group);
    goro_leave(m);
    return result;
}
