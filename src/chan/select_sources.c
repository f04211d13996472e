// A select with sources, such as descriptors. Each stands in as a receive from the channel that arming it
// gives. A source that is ready when armed closes that with -EPIPE. Any other close is only a hint, and the
// select starts over.
#include "chan/select.h"
#include "core/now.h"
#include "sched/enter.h"

struct source_select {
    const go_case *cases;
    go_case *copies; // What it selects on.
    size_t count;
    size_t armed; // The sources among so many cases are armed.
    bool on_heap;
};

// A channel may have its last release between two waits.
static void hold_channels(const struct source_select *select) {
    for (size_t i = 0; i < select->count; i++)
        if (goro_case_channel(&select->cases[i]))
            goro_channel_hold(goro_case_channel(&select->cases[i]));
}

static bool is_source(const go_case *one) {
    return goro_case_is_source(one) && one->object;
}

static void arm(struct source_select *select) {
    for (; select->armed < select->count; select->armed++) {
        const go_case *one = &select->cases[select->armed];
        if (is_source(one))
            select->copies[select->armed].object = one->as.source.arm(one->object);
    }
}

// Each source that has had a hint is armed again before it is disarmed, which keeps it alive.
static void rearm(struct source_select *select) {
    for (size_t i = 0; i < select->count; i++) {
        const go_case *one = &select->cases[i];
        if (is_source(one) && goro_channel_error(goro_case_channel(&select->copies[i]))) {
            void *earlier = select->copies[i].object;
            select->copies[i].object = one->as.source.arm(one->object);
            one->as.source.disarm(one->object, earlier);
        }
    }
}

// It also runs if arming a source panics.
static void finish(struct source_select *select) {
    for (size_t i = 0; i < select->count; i++) {
        const go_case *one = &select->cases[i];
        if (is_source(one) && i < select->armed)
            one->as.source.disarm(one->object, select->copies[i].object);
        if (goro_case_channel(one)) {
            struct goro_machine *m = goro_enter();
            goro_channel_drop(m, goro_case_channel(one));
            goro_leave(m);
        }
    }
    if (select->on_heap)
        goro_free_for_cases(select->copies);
}

static go_case copy_of(const go_case *one) {
    if (one->kind == GO_CASE_TIMEOUT)
        return go_on_deadline(goro_time_after(goro_now(), one->as.time));
    return goro_case_is_source(one) ? go_case_recv(NULL, NULL, NULL) : *one;
}

int goro_select_with_sources(go_case *cases, size_t count) {
    bool on_heap = count > GORO_MAX_CASES_ON_STACK;
    go_case few[on_heap ? 1 : count];
    go_case *copies = on_heap ? goro_allocate_for_cases(count, sizeof *cases) : few;
    for (size_t i = 0; i < count; i++)
        copies[i] = copy_of(&cases[i]);
    struct source_select select = {.cases = cases, .copies = copies, .count = count, .on_heap = on_heap};
    hold_channels(&select);
    go_defer(finish, &select);
    for (arm(&select);; rearm(&select)) {
        struct goro_choice choice = goro_choose(copies, count);
        if (!goro_case_is_source(&cases[choice.index]) ||
            goro_channel_error(goro_case_channel(&copies[choice.index])) == -EPIPE)
            return goro_report_choice(cases, choice).index;
    }
}
