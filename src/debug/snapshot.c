// Nobody is stopped for a snapshot. A record may be freed and reused while it is read, so what was read
// counts only if the id is the same afterwards.
//
// A suspended goroutine must not resume while it is unwound. memory/guard.c's protocol serves: once
// `check_guard` has been set and a process-wide barrier has passed, whoever resumes the goroutine first takes
// goro_stack_lock, and only there is the flag cleared. So with the lock held and the flag still set, a
// `context` that is set stays valid.
#include "debug/snapshot.h"

#include "base/fork.h"
#include "core/fence.h"
#include "core/scheduler.h"
#include "memory/pool.h"
#include "memory/stack.h"
#include "os/clock.h"
#include "sched/run.h"

#include <string.h>

// Held throughout a snapshot, so that no other has set a flag and not yet issued its barrier.
static pthread_mutex_t taking = PTHREAD_MUTEX_INITIALIZER;
static bool runtime_runs;

struct survey {
    struct goro_snapshot *snapshot;
    struct goro_inquiries inquiries;
    struct goro_goroutine *caller;
    struct goro_kind sample; // The one goroutine that is being looked at.
};

static uint64_t hash(const struct goro_kind *sample) {
    uint64_t sum = sample->likeness.start_site + sample->likeness.function;
    for (size_t i = 0; i < sample->backtrace.depth; i++)
        sum = sum * 31 + sample->backtrace.calls[i].address + sample->backtrace.calls[i].count;
    return (sum + sample->backtrace.omitted) * 0x9e3779b97f4a7c15 >> 32;
}

static bool is_of_kind(const struct goro_kind *sample, const struct goro_kind *kind) {
    const struct goro_backtrace *a = &sample->backtrace, *b = &kind->backtrace;
    return memcmp(&sample->likeness, &kind->likeness, sizeof kind->likeness) == 0 && a->depth == b->depth &&
           a->omitted == b->omitted && memcmp(a->calls, b->calls, a->depth * sizeof *a->calls) == 0;
}

static struct goro_kind *kind_of(struct goro_snapshot *snapshot, const struct goro_kind *sample) {
    uint32_t *bucket = &snapshot->buckets[hash(sample) % (sizeof snapshot->buckets / sizeof *bucket)];
    struct goro_kind *kind;
    for (uint32_t place = *bucket; place; place = kind->next)
        if (is_of_kind(sample, kind = (struct goro_kind *)(void *)snapshot->kinds.bytes + place - 1))
            return kind;
    if (!(kind = goro_buffer_extend(&snapshot->kinds, sizeof *kind)))
        return NULL;
    kind->likeness = sample->likeness;
    kind->backtrace = sample->backtrace;
    kind->shortest_wait = sample->shortest_wait;
    kind->next = *bucket;
    *bucket = (uint32_t)(snapshot->kinds.length / sizeof *kind);
    return kind;
}

static void add_member(struct goro_kind *kind, const struct goro_member *member) {
    long place = goro_min(kind->count++, GORO_LISTED_MEMBERS);
    for (; place > 0 && kind->members[place - 1].id > member->id; place--)
        if (place < GORO_LISTED_MEMBERS)
            kind->members[place] = kind->members[place - 1];
    if (place < GORO_LISTED_MEMBERS)
        kind->members[place] = *member;
}

void goro_snapshot_add(struct goro_snapshot *snapshot, const struct goro_kind *more) {
    struct goro_kind *kind = kind_of(snapshot, more);
    snapshot->count += more->count;
    if (!kind) {
        snapshot->missed += more->count;
        return;
    }
    kind->shortest_wait = goro_min(kind->shortest_wait, more->shortest_wait);
    kind->longest_wait = goro_max(kind->longest_wait, more->longest_wait);
    long listed = goro_min(more->count, GORO_LISTED_MEMBERS);
    for (long i = 0; i < listed; i++)
        add_member(kind, &more->members[i]);
    kind->count += more->count - listed;
}

static void identify(struct goro_kind *sample, struct goro_goroutine *g) {
    sample->members[0] = (struct goro_member){.id = load_acquire(&g->id)};
    sample->likeness = (struct goro_likeness){
        .function = (uintptr_t)g->function, .start_site = (uintptr_t)g->start_site, .activity = GORO_RUNNING};
    sample->backtrace.depth = sample->backtrace.omitted = 0;
    sample->count = 1;
    sample->shortest_wait = sample->longest_wait = 0;
    const volatile char *name = __atomic_load_n(&g->name, __ATOMIC_RELAXED);
    for (size_t i = 0; name && i < GORO_NAME_SIZE - 1 && name[i]; i++)
        sample->members[0].name[i] = name[i];
}

static bool unwind_if_suspended(struct goro_goroutine *g, struct goro_kind *sample) {
    struct goro_machine *m = goro_enter();
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    if (!load_relaxed(&g->check_guard)) {
        store_relaxed(&g->check_guard, true);
        goro_fence_all_threads();
    }
    // A free record's `context` is a link, which is written after the id is cleared.
    void *context = load_acquire(&g->context);
    bool suspended = context && load_acquire(&g->id) == sample->members[0].id;
    if (suspended)
        goro_backtrace_suspended(&sample->backtrace, context);
    goro_spin_unlock(&goro_stack_lock);
    goro_leave(m);
    return suspended;
}

static void examine(struct survey *survey, struct goro_goroutine *g) {
    struct goro_kind *sample = &survey->sample;
    struct goro_likeness *likeness = &sample->likeness;
    if (!__atomic_load_n(&g->stack, __ATOMIC_RELAXED)) {
        likeness->activity = GORO_NOT_STARTED;
        return;
    }
    int64_t since = __atomic_load_n(&g->waiting_since, __ATOMIC_RELAXED);
    likeness->wait_reason = load_relaxed(&g->state);
    const struct goro_inquiry *inquiry;
    if (unwind_if_suspended(g, sample)) {
        likeness->activity = GORO_RUNNABLE;
    } else if ((inquiry = goro_inquiry_about(&survey->inquiries, sample->members[0].id))) {
        sample->backtrace = inquiry->backtrace;
        likeness->activity = load_relaxed(&g->machine) ? GORO_RUNNABLE : inquiry->activity;
        likeness->pinned = inquiry->pinned;
    }
    if (likeness->activity != GORO_RUNNABLE || !goro_is_waiting(likeness->wait_reason)) {
        likeness->wait_reason = 0;
        return;
    }
    likeness->activity = GORO_WAITING;
    if (since > 0)
        sample->shortest_wait = sample->longest_wait = goro_max(goro_clock() - since, 0);
}

static bool flag(struct goro_goroutine *g, void *unused) {
    (void)unused;
    store_relaxed(&g->check_guard, true);
    return true;
}

static bool visit(struct goro_goroutine *g, void *argument) {
    struct survey *survey = argument;
    struct goro_kind *sample = &survey->sample;
    identify(sample, g);
    if (g == survey->caller || !sample->members[0].id)
        return true;
    examine(survey, g);
    if (load_acquire(&g->id) == sample->members[0].id)
        goro_snapshot_add(survey->snapshot, sample);
    return true;
}

void goro_snapshot_take(struct goro_snapshot *snapshot, enum goro_scope scope) {
    struct survey survey = {.snapshot = snapshot,
                            .caller = goro_on_goroutine() ? goro_machine()->current : NULL};
    if (survey.caller && scope != GORO_ALL_BUT_CALLER) {
        identify(&survey.sample, survey.caller);
        goro_backtrace_here(&survey.sample.backtrace);
        goro_snapshot_add(snapshot, &survey.sample);
    }
    pthread_mutex_lock(&taking);
    if (runtime_runs) {
        goro_inquire(&survey.inquiries, scope == GORO_ALL_AT_THE_END);
        goro_each_goroutine(flag, NULL); // So that one barrier does for nearly all.
        goro_fence_all_threads();
        goro_each_goroutine(visit, &survey);
    }
    pthread_mutex_unlock(&taking);
    goro_buffer_free(&survey.inquiries.all);
}

void goro_snapshot_take_failure(struct goro_snapshot *snapshot, void *signal_context) {
    static struct goro_kind sample = {.likeness.activity = GORO_RUNNING, .count = 1};
    if (goro_on_goroutine())
        identify(&sample, goro_machine()->current);
    goro_backtrace_failure(&sample.backtrace, signal_context);
    goro_snapshot_add(snapshot, &sample);
}

void goro_snapshots_allow(bool allowed) {
    pthread_mutex_lock(&taking);
    runtime_runs = allowed;
    pthread_mutex_unlock(&taking);
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    taking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    runtime_runs = false;
}
