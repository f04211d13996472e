// A once is a single word, since programs keep many and hardly ever wait for one. Its waiters queue in a
// table that all share, with `data` naming the once.
#include "arch/call.h"
#include "base/null.h"
#include "context/context.h"
#include "sync/object.h"

#include <goro.h>

// A caller sets AWAITED under its queue's lock, so the call's end, which then takes that lock, finds it
// queued.
enum state { NOT_CALLED, ENDED = GORO_ONCE_ENDED, RUNNING, AWAITED };

typedef _Atomic(uint32_t) once_state;

GORO_FITS_IN(once_state, go_once);

enum { QUEUES = 61 };

static struct queue {
    GORO_OWN_LINE struct goro_lock lock;
    struct goro_list waiters;
} queues[QUEUES];

static struct queue *queue_of(once_state *once) {
    return &queues[(uintptr_t)once % QUEUES];
}

static GORO_NOINLINE void wake_callers(once_state *once) {
    struct queue *queue = queue_of(once);
    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    goro_lock(m, &queue->lock);
    for (struct goro_link *link = goro_list_first(&queue->waiters), *next; link; link = next) {
        next = goro_list_next(&queue->waiters, link);
        if (goro_waiter_of(link)->data == once && goro_claim_waiter(&queue->waiters, goro_waiter_of(link)))
            goro_list_append(&claimed, link);
    }
    goro_unlock_and_wake(m, &queue->lock, &claimed);
}

static void end_call(once_state *once) {
    goro_race_release(once);
    // Pairs with every caller's load.
    if (atomic_exchange_explicit(once, ENDED, memory_order_release) == AWAITED)
        wake_callers(once);
}

static void make_call(once_state *once, const go_call *call) {
    go_defer(end_call, once); // A panic or go_exit ends it too.
    goro_call_invoke(call);
}

// A wake-up may be meant for an earlier once at the same address, so the state decides.
static GORO_NOINLINE int wait_for_end(once_state *once, struct goro_channel *done) {
    struct queue *queue = queue_of(once);
    const struct goro_wait wait = {
        .lock = &queue->lock, .queue = &queue->waiters, .reason = GORO_WAIT_ONCE, .data = once, .done = done};
    int error = 0;
    goro_done_retain(done);
    while (!error && load_acquire(once) != ENDED) {
        struct goro_machine *m = goro_enter_blocking();
        goro_lock(m, &queue->lock);
        uint32_t state = RUNNING;
        if (atomic_compare_exchange_strong(once, &state, AWAITED) || state == AWAITED)
            error = goro_block(m, &wait);
        else
            goro_unlock_and_leave(m, &queue->lock);
    }
    goro_done_release(done);
    return error;
}

static int do_once(const char *name, go_once *storage, go_ctx *ctx, const go_call *call) {
    goro_check_pointer(name, "once", storage);
    goro_check_call(name, call);
    once_state *once = (once_state *)storage;
    struct goro_channel *done = goro_context_done_for(ctx, name);
    int error = goro_done_error(done);
    if (error)
        return error;
    uint32_t state = load_acquire(once);
    if (state == NOT_CALLED && atomic_compare_exchange_strong(once, &state, RUNNING))
        make_call(once, call);
    else if (state != ENDED)
        error = wait_for_end(once, done);
    if (!error)
        goro_race_acquire(once);
    return error;
}

void go_once_call(go_once *once, const go_call *call) {
    do_once("go_once_do", once, NULL, call);
}

int go_once_call_ctx(go_once *once, go_ctx *ctx, const go_call *call) {
    return do_once("go_once_do_ctx", once, ctx, call);
}
