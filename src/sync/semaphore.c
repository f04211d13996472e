// A weighted semaphore. Units go to the oldest waiter first, and nobody passes it, so a large request cannot
// starve. A waiter's `data` points to its weight, which is taken before it is woken.
#include "base/null.h"
#include "context/context.h"
#include "sync/object.h"

#include <goro.h>
#include <limits.h>

struct semaphore {
    struct goro_lock lock;
    struct goro_list waiters;
    long available;
};

GORO_FITS_IN(struct semaphore, go_sema);

static struct semaphore *checked(go_sema *storage, long weight) {
    if (unlikely(weight < 0))
        go_panic("semaphore: negative weight %ld", weight);
    return (struct semaphore *)storage;
}

// A waiter that a fork has left behind would never withdraw, and would hold up the others for good.
GORO_INLINE struct goro_link *first_waiter(struct semaphore *semaphore) {
    while (unlikely(goro_first_is_abandoned(&semaphore->waiters)))
        goro_list_pop(&semaphore->waiters);
    return goro_list_first(&semaphore->waiters);
}

GORO_INLINE bool take(struct semaphore *semaphore, long weight) {
    if (semaphore->available < weight || first_waiter(semaphore))
        return false;
    semaphore->available -= weight;
    return true;
}

GORO_INLINE bool give(struct semaphore *semaphore, long weight) {
    if (unlikely(weight > LONG_MAX - semaphore->available))
        return false;
    semaphore->available += weight;
    return true;
}

// Adds `weight`, and serves the waiters that can now be served.
static GORO_NOINLINE void release_slowly(struct semaphore *semaphore, long weight) {
    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    if (weight)
        goro_race_release(semaphore);
    goro_lock(m, &semaphore->lock);
    bool fits = give(semaphore, weight);
    for (struct goro_link *link; (link = first_waiter(semaphore));) {
        long wanted = *(const long *)goro_waiter_of(link)->data;
        if (wanted > semaphore->available)
            break;
        if (goro_claim_waiter(&semaphore->waiters, goro_waiter_of(link))) {
            semaphore->available -= wanted;
            goro_list_append(&claimed, link);
        }
    }
    goro_unlock_and_wake(m, &semaphore->lock, &claimed);
    if (!fits)
        go_panic("semaphore: too many units released");
}

static GORO_NOINLINE int acquire_slowly(struct semaphore *semaphore, long weight, struct goro_channel *done) {
    int error = 0;
    struct goro_machine *m = goro_enter_blocking();
    goro_lock(m, &semaphore->lock);
    if (take(semaphore, weight))
        goro_unlock_and_leave(m, &semaphore->lock);
    else
        error = goro_block(m, &(struct goro_wait){.lock = &semaphore->lock,
                                                  .queue = &semaphore->waiters,
                                                  .reason = GORO_WAIT_SEMAPHORE,
                                                  .data = &weight,
                                                  .done = done});
    if (error)
        release_slowly(semaphore, 0); // Smaller requests may have been waiting behind this one.
    else
        goro_race_acquire(semaphore);
    return error;
}

GORO_INLINE int acquire(struct semaphore *semaphore, long weight, struct goro_channel *done) {
    struct goro_machine *m = goro_enter_private(&semaphore->lock);
    if (likely(m)) {
        if (likely(take(semaphore, weight))) {
            goro_leave_private(m);
            return 0;
        }
        goro_private_end(m->bias);
    }
    return acquire_slowly(semaphore, weight, done);
}

void go_sema_acquire(go_sema *semaphore, long weight) {
    goro_check_pointer(__func__, "semaphore", semaphore);
    acquire(checked(semaphore, weight), weight, NULL);
}

int go_sema_acquire_ctx(go_sema *storage, go_ctx *ctx, long weight) {
    goro_check_pointer(__func__, "semaphore", storage);
    struct semaphore *semaphore = checked(storage, weight);
    int error = goro_context_error(ctx);
    return error ? error : acquire(semaphore, weight, goro_context_done(ctx));
}

bool go_sema_try_acquire(go_sema *storage, long weight) {
    goro_check_pointer(__func__, "semaphore", storage);
    struct semaphore *semaphore = checked(storage, weight);
    struct goro_machine *m = goro_enter();
    goro_lock(m, &semaphore->lock);
    bool taken = take(semaphore, weight);
    goro_unlock_and_leave(m, &semaphore->lock);
    if (taken)
        goro_race_acquire(semaphore);
    return taken;
}

void go_sema_release(go_sema *storage, long weight) {
    goro_check_pointer(__func__, "semaphore", storage);
    struct semaphore *semaphore = checked(storage, weight);
    struct goro_machine *m = goro_enter_private(&semaphore->lock);
    if (likely(m)) {
        if (likely(goro_list_empty(&semaphore->waiters) && give(semaphore, weight))) {
            goro_leave_private(m);
            return;
        }
        goro_private_end(m->bias);
    }
    release_slowly(semaphore, weight);
}
