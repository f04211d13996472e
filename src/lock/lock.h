// The lock of channels, run queues, timers and the sync types: a spin lock that costs no atomic instruction
// while only one P uses it.
//
// A private P (lock/bias.h) stamps its token on the locks that it alone has been using. Anyone else takes
// the spin lock, sees the stamp, and revokes the token, which voids all of that P's stamps.
//
// A revoker may hold other locks while it waits, so a `busy` P must never wait. Hence the one rule: take no
// lock, and wake no goroutine, under goro_lock. Where locks must nest, all but the innermost use
// goro_lock_outer. Locks are held only inside the runtime (sched/enter.h). Unlocking is the last access to
// the object.
#pragma once

#include "lock/bias.h"

// <goro/inline.h> reaches `field` as `mirror`.
#define GORO_MIRRORS(type, field, view, mirror)                                                \
    static_assert(offsetof(struct type, field) == offsetof(struct view, mirror) &&             \
                      sizeof(((struct type *)0)->field) == sizeof(((struct view *)0)->mirror), \
                  "<goro/inline.h> must change with " #type ", and so must the library's soname")

// Takes the spin lock, whoever owns the lock. Other locks may be taken under it.
void goro_lock_outer(struct goro_machine *m, struct goro_lock *lock);

// After goro_private_begin: whether the caller now holds `lock`. It may hold several this way.
GORO_INLINE bool goro_private_owns(struct goro_bias *bias, struct goro_lock *lock) {
    bool owns = load_relaxed(&lock->owner) == load_relaxed(&bias->token);
    compiler_barrier();
    return owns;
}

// Takes the lock only if that needs no atomic. Release it with goro_private_end or goro_unlock.
GORO_INLINE bool goro_lock_if_private(struct goro_bias *bias, struct goro_lock *lock) {
    goro_private_begin(bias);
    if (likely(goro_private_owns(bias, lock)))
        return true;
    goro_private_end(bias);
    return false;
}

GORO_INLINE void goro_lock(struct goro_machine *m, struct goro_lock *lock) {
    goro_checked_assert(load_relaxed(&m->in_runtime));
    if (!goro_lock_if_private(m->bias, lock))
        goro_lock_outer(m, lock);
}

// Releases the lock taken last, by either call.
GORO_INLINE void goro_unlock(struct goro_machine *m, struct goro_lock *lock) {
    struct goro_bias *bias = m->bias;
    if (likely(load_relaxed(&bias->busy)))
        goro_private_end(bias);
    else
        goro_spin_unlock(&lock->spin);
}

// Readies the lock of a new object, as its maker's own.
GORO_INLINE void goro_lock_init(struct goro_machine *m, struct goro_lock *lock) {
    uint64_t token = load_relaxed(&m->bias->token);
    *lock = (struct goro_lock){.owner = token == GORO_NO_TOKEN ? 0 : token, .last_user = m->bias->user};
}
