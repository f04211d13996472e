// What the sync types share. Each is a lock, some state and queues of waiters, inside the user's storage.
//
// A call first tries the case that needs no atomic instruction, no wait and no wake-up, between
// goro_enter_private and goro_leave_private. Anything else starts over in an out-of-line function.
#pragma once

#include "chan/wait.h"
#include "context/context.h"
#include "core/hooks.h"
#include "sched/enter.h"

#define GORO_FITS_IN(internal, storage)                                                         \
    static_assert(sizeof(internal) <= sizeof(storage) && alignof(internal) <= alignof(storage), \
                  #storage " is too small")

// Enters the runtime and takes `lock` with plain stores. After NULL the caller must go on to goro_enter or
// goro_enter_blocking.
GORO_INLINE struct goro_machine *goro_enter_private(struct goro_lock *lock) {
    struct goro_machine *m = goro_try_enter();
    return likely(m && goro_lock_if_private(m->bias, lock)) ? m : NULL;
}

GORO_INLINE void goro_leave_private(struct goro_machine *m) {
    goro_private_end(m->bias);
    goro_leave(m);
}

GORO_INLINE void goro_unlock_and_leave(struct goro_machine *m, struct goro_lock *lock) {
    goro_unlock(m, lock);
    goro_leave(m);
}

// Wakes the waiters in `claimed` between the two.
GORO_INLINE void goro_unlock_and_wake(struct goro_machine *m, struct goro_lock *lock,
                                      struct goro_list *claimed) {
    goro_unlock(m, lock);
    if (!goro_list_empty(claimed))
        goro_wake_all(m, claimed, 0);
    goro_leave(m);
}

// Does what goro_wait does. The context may be released as soon as the waiter shows in the queue, so its
// channel is kept.
GORO_INLINE int goro_block(struct goro_machine *m, const struct goro_wait *wait) {
    if (wait->done || wait->at_front) {
        goro_done_retain(wait->done);
        int result = goro_wait(m, wait);
        goro_done_release(wait->done);
        return result;
    }
    goro_wait_in(m, wait->queue, wait->reason, wait->data, false);
    goro_unlock(m, wait->lock);
    return goro_park(m);
}
