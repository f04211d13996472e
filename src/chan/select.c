// Select. It looks at the channels without locking them, draws one of the cases that look ready, and tries
// that channel alone.
#include "chan/select.h"

#include "os/errors.h"
#include "os/memory.h"
#include "sched/enter.h"

#include <limits.h>
#include <stdlib.h>

void *goro_allocate_for_cases(size_t count, size_t size) {
    void *memory = goro_malloc(count * size);
    if (!memory)
        go_panic("select: out of memory for %zu cases", count);
    return memory;
}

void goro_free_for_cases(void *memory) {
    GORO_KEEP_ERRNO;
    free(memory);
}

GORO_INLINE int attempt(struct goro_machine *m, go_case *one, bool with_hooks) {
    struct goro_channel *channel = goro_handle_object(one->object);
    if (unlikely(load_relaxed(&channel->closed)) && one->kind == GO_CASE_RECV)
        return goro_channel_try_get(m, channel, one->as.pointers.element);
    struct goro_goroutine *woken = NULL;
    goro_lock(m, &channel->lock);
    int outcome = goro_attempt_locked(one, &woken, with_hooks);
    bool reports = outcome == GORO_TRANSFERRED && goro_channel_must_report_take(channel);
    goro_unlock(m, &channel->lock);
    if (woken)
        goro_wake(m, woken, GORO_TRANSFERRED);
    else if (unlikely(reports))
        goro_channel_emptied(m, channel);
    return outcome;
}

// Panics over a wrong case, and otherwise says whether there is a source. A panic leaves the runtime.
static GORO_NOINLINE bool check_cases(struct goro_machine *m, const go_case *cases, size_t count) {
    bool has_source = false;
    for (const go_case *one = cases; one < cases + count; one++) {
        has_source |= goro_case_is_source(one);
        if (goro_case_channel(one)) {
            goro_live_object(one->object, goro_case_handle_kind(one), "go_select");
        } else if (one->kind == GO_CASE_DESCRIPTOR && one->object) {
            goro_live_object(one->object, GORO_HANDLE_DESCRIPTOR, "go_select");
        } else if ((unsigned)one->kind > GO_CASE_DESCRIPTOR) {
            goro_leave(m);
            go_panic("go_select: case %td has the unknown kind %d; make it with a go_on_ call", one - cases,
                     one->kind);
        }
    }
    return has_source;
}

// `outcome` is as for goro_select_slowly. With one, the cases have been checked and have no source.
GORO_INLINE int select_entered(struct goro_machine *m, go_case *cases, size_t count, int *outcome,
                               bool with_hooks) {
    bool unusual = false;
    struct goro_choice choice = {goro_draw_ready(m, cases, count, &unusual), GORO_WOULD_BLOCK};
    if (unlikely(unusual) && !outcome && check_cases(m, cases, count)) {
        goro_leave(m);
        return goro_select_with_sources(cases, count);
    }
    if (choice.index == GORO_NO_CASE ||
        (choice.outcome = attempt(m, &cases[choice.index], with_hooks)) == GORO_WOULD_BLOCK)
        return goro_select_slowly(m, cases, count, outcome);
    goro_leave(m);
    if (outcome)
        *outcome = choice.outcome;
    return outcome ? choice.index : goro_report_choice(cases, choice).index;
}

static GORO_NOINLINE int enter_and_select(go_case *cases, size_t count, int *outcome) {
    bool can_block = true;
    for (size_t i = 0; i < count; i++)
        can_block &= cases[i].kind != GO_CASE_DEFAULT;
    return select_entered(goro_enter_slowly(can_block), cases, count, outcome, true);
}

struct goro_choice goro_choose(go_case *cases, size_t count) {
    struct goro_choice choice = {0};
    choice.index = enter_and_select(cases, count, &choice.outcome);
    return choice;
}

int go_select_array(go_case *cases, size_t count) {
    if (unlikely(count > INT_MAX))
        go_panic("select: more than %d cases", INT_MAX);
    if (unlikely(!cases) && count)
        go_panic("go_select_array: the cases are NULL");
    struct goro_machine *m = goro_try_enter();
    return likely(m) ? select_entered(m, cases, count, NULL, false) : enter_and_select(cases, count, NULL);
}

int goro_transfer_unless_done(go_case operation, struct goro_channel *done, const char *call) {
    go_case cases[] = {operation, go_case_recv(done, NULL, NULL)};
    struct goro_machine *m = goro_enter_blocking();
    struct goro_channel *channel =
        goro_live_channel(operation.object, goro_case_handle_kind(&operation), call);
    int error = goro_done_error(done);
    if (error) {
        goro_leave(m);
        return error;
    }
    struct goro_choice choice = {0, channel ? attempt(m, cases, true) : GORO_WOULD_BLOCK};
    if (choice.outcome == GORO_WOULD_BLOCK)
        choice.index = goro_select_slowly(m, cases, 2, &choice.outcome);
    else
        goro_leave(m);
    if (choice.index == 1)
        return choice.outcome;
    goro_report_choice(cases, choice);
    return choice.outcome == GORO_TRANSFERRED ? 0 : -EPIPE;
}
