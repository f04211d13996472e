#include "chan/wait.h"

#include "chan/transfer.h"
#include "events/timer.h"
#include "sched/enter.h"

void goro_wait_enqueue(struct goro_machine *m, const struct goro_wait *wait) {
    goro_wait_in(m, wait->queue, wait->reason, wait->data, wait->done || wait->deadline);
    if (wait->at_front) // The list is circular, so its last becomes its first.
        store_relaxed(&wait->queue->first, &m->current->waiter.link);
}

// False if the context is done already, and the caller has ended its own wait.
static bool join_done_queue(struct goro_machine *m, struct goro_channel *done, struct goro_waiter *waiter) {
    goro_lock(m, &done->lock);
    // If the context is done but a waker has won, the wake-up must still be collected.
    bool waits = !load_relaxed(&done->closed) || !goro_claim(m->current, waiter);
    if (waits) {
        goro_announce_queueing(done);
        goro_channel_add_contested(done, &done->receivers, waiter, m->current, NULL);
    } else {
        m->current->result = load_relaxed(&done->closed);
        goro_race_acquire(done);
    }
    goro_unlock(m, &done->lock);
    return waits;
}

static GORO_NOINLINE int finish_contested(struct goro_machine *m, const struct goro_wait *wait) {
    struct goro_goroutine *g = m->current;
    struct goro_waiter cancellation;
    if (!wait->done || join_done_queue(m, wait->done, &cancellation)) {
        if (wait->deadline)
            goro_wait_set_deadline(m, wait->deadline);
        goro_park(m);
        m = goro_enter();
        if (wait->deadline)
            goro_timer_stop(m, &g->timer);
    } else {
        goro_goroutine_change(g, GORO_GOROUTINE_WAITING, GORO_GOROUTINE_RUNNING);
    }

    int result = g->result;
    void *winner = load_relaxed(&g->winner);
    if (wait->queue && winner != &g->waiter) {
        goro_lock(m, wait->lock);
        if (goro_linked(&g->waiter.link))
            goro_list_remove(wait->queue, &g->waiter.link);
        goro_unlock(m, wait->lock);
    }
    if (wait->done && winner != &cancellation)
        goro_channel_withdraw(m, wait->done, &wait->done->receivers, &cancellation);
    goro_leave(m);
    return result;
}

int goro_wait_finish(struct goro_machine *m, const struct goro_wait *wait) {
    if (!wait->queue)
        goro_wait_begin(m, wait->reason);
    if (wait->done || (wait->deadline && wait->queue))
        return finish_contested(m, wait);
    if (wait->deadline)
        goro_wait_set_deadline(m, wait->deadline);
    return goro_park(m);
}
