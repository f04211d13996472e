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
    struct goro_channel *channel = one->object;
    if (unlikely(load_relaxed(&channel->closed)) && one->kind == GO_CASE_RECV)
        return goro_channel_try_get(m, channel, one->as.pointers.element);
    struct goro_goroutine *woken = NULL;
    goro_lock(m, &channel->lock);
    int outcome = goro_attempt_locked(one, &woken, with_hooks);
    goro_unlock(m, &channel->lock);
    if (woken)
        goro_wake(m, woken, GORO_TRANSFERRED);
    return outcome;
}

// `outcome` is as for goro_select_slowly.
GORO_INLINE int select_entered(struct goro_machine *m, go_case *cases, size_t count, int *outcome,
                               bool with_hooks) {
    unsigned kinds = 0;
    struct goro_choice choice = {goro_draw_ready(m, cases, count, &kinds), GORO_WOULD_BLOCK};
    if (unlikely(kinds & 1U << GO_CASE_SOURCE)) {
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
    for (size_t i = 0; i < count; i++) {
        can_block &= cases[i].kind != GO_CASE_DEFAULT;
        goro_check_alive(goro_case_channel(&cases[i]));
    }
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
    struct goro_machine *m = goro_try_enter();
    return likely(m) ? select_entered(m, cases, count, NULL, false) : enter_and_select(cases, count, NULL);
}

int goro_transfer_unless_done(go_case operation, struct goro_channel *done) {
    go_case cases[] = {operation, go_case_recv(done, NULL, NULL)};
    struct goro_machine *m = goro_enter_blocking();
    struct goro_choice choice = {0, operation.object ? attempt(m, cases, true) : GORO_WOULD_BLOCK};
    if (choice.outcome == GORO_WOULD_BLOCK)
        choice.index = goro_select_slowly(m, cases, 2, &choice.outcome);
    else
        goro_leave(m);
    if (choice.index == 1)
        return choice.outcome;
    goro_report_choice(cases, choice);
    return choice.outcome == GORO_TRANSFERRED ? 0 : -EPIPE;
}
