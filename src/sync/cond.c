// A condition is only a queue. A waiter joins it before it unlocks the mutex, so no signal is missed, and a
// signal passes over waiters that have given up, so none is wasted.
#include "base/null.h"
#include "context/context.h"
#include "sync/mutex.h"

#include <goro.h>

struct cond {
    struct goro_lock lock;
    struct goro_list waiters;
};

GORO_FITS_IN(struct cond, go_cond);

static struct cond *cond_of(go_cond *storage) {
    return (struct cond *)storage;
}

GORO_INLINE int wait_for_signal(struct cond *cond, go_mutex *mutex, struct goro_channel *done) {
    struct goro_wait wait = {
        .lock = &cond->lock, .queue = &cond->waiters, .reason = GORO_WAIT_CONDITION, .done = done};
    struct goro_machine *m = goro_enter_blocking();
    goro_done_retain(done); // Whoever gets the mutex next may release the context.
    goro_lock(m, &cond->lock);
    if (done)
        goro_wait_enqueue(m, &wait);
    else
        goro_wait_in(m, wait.queue, wait.reason, NULL, false);
    goro_unlock(m, &cond->lock);
    goro_mutex_unlock(m, (struct goro_mutex *)mutex);
    int error = done ? goro_wait_finish(m, &wait) : goro_park(m);
    goro_done_release(done);
    if (!error)
        goro_race_acquire(cond);
    go_mutex_lock(mutex);
    return error;
}

void go_cond_wait(go_cond *cond, go_mutex *mutex) {
    goro_check_pointer(__func__, "condition variable", cond);
    goro_check_pointer(__func__, "mutex", mutex);
    wait_for_signal(cond_of(cond), mutex, NULL);
}

int go_cond_wait_ctx(go_cond *cond, go_ctx *ctx, go_mutex *mutex) {
    goro_check_pointer(__func__, "condition variable", cond);
    goro_check_pointer(__func__, "mutex", mutex);
    int error = goro_context_error(ctx);
    return error ? error : wait_for_signal(cond_of(cond), mutex, goro_context_done(ctx));
}

// A waiter joins the queue before it unlocks the mutex. So any waiter that the caller can know of is visible
// without the queue's lock, and an empty queue needs none.
void go_cond_signal(go_cond *storage) {
    goro_check_pointer(__func__, "condition variable", storage);
    struct cond *cond = cond_of(storage);
    if (goro_list_empty(&cond->waiters))
        return;
    struct goro_machine *m = goro_enter();
    goro_race_release(cond);
    goro_lock(m, &cond->lock);
    struct goro_waiter *waiter = goro_claim_next(&cond->waiters);
    goro_unlock(m, &cond->lock);
    if (waiter)
        goro_wake(m, waiter->goroutine, 0);
    goro_leave(m);
}

void go_cond_broadcast(go_cond *storage) {
    goro_check_pointer(__func__, "condition variable", storage);
    struct cond *cond = cond_of(storage);
    if (goro_list_empty(&cond->waiters))
        return;
    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    goro_race_release(cond);
    goro_lock(m, &cond->lock);
    goro_claim_all(&cond->waiters, &claimed);
    goro_unlock_and_wake(m, &cond->lock, &claimed);
}
