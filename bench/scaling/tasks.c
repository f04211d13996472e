// Waiting for others' work: onces, wait groups and groups.
#include "scaling/scaling.h"

static struct call {
    go_once once;
    go_sema may_end;
} *calls;
static go_waitgroup tasks;
static go_group *group;

static void stay_in_call(struct call *call) {
    go_wg_done(&tasks);
    go_sema_acquire(&call->may_end, 1);
}

static void make_call(struct call *call) {
    go_once_do(&call->once, stay_in_call, call);
}

static void begin_calls(long n) {
    calls = allocate(n, sizeof *calls);
    go_wg_add(&tasks, n);
    for (long i = 0; i < n; i++)
        go(make_call, &calls[i]);
    go_wg_wait(&tasks);
}

static int wait_for_own_call(long member, go_ctx *ctx) {
    return go_once_do_ctx(&calls[member].once, ctx, abort);
}

static void end_calls(long n) {
    for (long i = 0; i < n; i++)
        go_sema_release(&calls[scattered(i, n)].may_end, 1);
}

static void begin_one_call(ANY_SIZE) {
    begin_calls(1);
}

static int wait_for_the_call(ANY_MEMBER, go_ctx *ctx) {
    return wait_for_own_call(0, ctx);
}

static void end_the_call(ANY_SIZE) {
    end_calls(1);
}

static void add_tasks(long n) {
    go_wg_add(&tasks, n);
}

static int wait_for_tasks(ANY_MEMBER, go_ctx *ctx) {
    return go_wg_wait_ctx(&tasks, ctx);
}

static void end_tasks(long n) {
    for (long i = 0; i < n; i++)
        go_wg_done(&tasks);
}

static int yield(void) {
    go_yield();
    return 0;
}

static int64_t group_wide_limit(long n) {
    group = go_group_new(NULL, (int)(n / 10 + 1));
    for (long i = 0; i < n; i++)
        if (!go_group_try_go(group, yield))
            go_group_go(group, yield);
    return go_group_wait(group) == 0 ? n : 0;
}

static void fill_group(ANY_SIZE) {
    group = go_group_new(NULL, 1);
    go_group_go(group, wait_at_gate, 0, go_group_ctx(group));
}

static int start_in_group(ANY_MEMBER, go_ctx *ctx) {
    return go_group_go_ctx(group, ctx, yield);
}

static int wait_for_group(ANY_MEMBER, go_ctx *ctx) {
    return go_group_wait_ctx(group, ctx);
}

const struct job task_jobs[] = {
    RELEASED("once-waiters", CROWD, begin_one_call, wait_for_the_call, end_the_call),
    CANCELLED("once-leaving", CROWD, begin_one_call, wait_for_the_call),
    RELEASED("many-onces", CROWD, begin_calls, wait_for_own_call, end_calls),
    RELEASED("waitgroup-waiters", CROWD, add_tasks, wait_for_tasks, end_tasks),
    CANCELLED("waitgroup-leaving", CROWD, add_tasks, wait_for_tasks),
    {"group-wide-limit", 100000, .run = group_wide_limit},
    RELEASED("group-starters", CROWD, fill_group, start_in_group, open_gate),
    CANCELLED("group-starters-leaving", CROWD, fill_group, start_in_group),
    RELEASED("group-waiters", CROWD, fill_group, wait_for_group, open_gate),
    {0},
};
