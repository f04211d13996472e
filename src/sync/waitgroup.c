#include "base/null.h"
#include "context/context.h"
#include "frames/modules.h"
#include "sync/object.h"
#include "sync/task.h"

#include <goro.h>
#include <stdckdint.h>

struct waitgroup {
    struct goro_lock lock;
    struct goro_list waiters; // Empty whenever `count` is 0.
    long count;
};

GORO_FITS_IN(struct waitgroup, go_waitgroup);

GORO_INLINE struct waitgroup *waitgroup_of(const char *name, go_waitgroup *storage) {
    goro_check_pointer(name, "wait group", storage);
    return (struct waitgroup *)storage;
}

static GORO_NOINLINE void add_slowly(struct waitgroup *group, long change) {
    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    if (change < 0)
        goro_race_release(group);
    goro_lock(m, &group->lock);
    long count;
    bool overflows = ckd_add(&count, group->count, change);
    if (unlikely(overflows || count < 0)) {
        goro_unlock_and_leave(m, &group->lock);
        go_panic("sync: %s", overflows ? "WaitGroup counter overflow" : "negative WaitGroup counter");
    }
    group->count = count;
    if (count == 0)
        goro_claim_all(&group->waiters, &claimed);
    goro_unlock_and_wake(m, &group->lock, &claimed);
}

GORO_INLINE void add(struct waitgroup *group, long change) {
    struct goro_machine *m = goro_enter_private(&group->lock);
    if (likely(m)) {
        long count;
        if (likely(!ckd_add(&count, group->count, change) && count > 0)) {
            group->count = count;
            goro_leave_private(m);
            return;
        }
        goro_private_end(m->bias);
    }
    add_slowly(group, change);
}

void go_wg_add(go_waitgroup *wg, long n) {
    add(waitgroup_of("go_wg_add", wg), n);
}

void go_wg_done(go_waitgroup *wg) {
    add(waitgroup_of("go_wg_done", wg), -1);
}

static int wait_for_zero(struct waitgroup *group, struct goro_channel *done) {
    int error = goro_done_error(done);
    if (error)
        return error;
    struct goro_machine *m = goro_enter_blocking();
    goro_lock(m, &group->lock);
    if (group->count == 0)
        goro_unlock_and_leave(m, &group->lock);
    else
        error = goro_block(m, &(struct goro_wait){.lock = &group->lock,
                                                  .queue = &group->waiters,
                                                  .reason = GORO_WAIT_WAITGROUP,
                                                  .done = done});
    if (!error)
        goro_race_acquire(group);
    return error;
}

void go_wg_wait(go_waitgroup *wg) {
    wait_for_zero(waitgroup_of("go_wg_wait", wg), NULL);
}

int go_wg_wait_ctx(go_waitgroup *wg, go_ctx *ctx) {
    return wait_for_zero(waitgroup_of("go_wg_wait_ctx", wg), goro_context_done(ctx));
}

static void end_tasks(void *group, int count) {
    add(group, -count);
}

void go_wg_start(go_waitgroup *wg, const go_call *call) {
    goro_accept_task("go_wg_go", call);
    add(waitgroup_of("go_wg_go", wg), 1);
    goro_start_task(call, __builtin_return_address(0), end_tasks, wg, true);
}
