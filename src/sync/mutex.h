// The mutex, for the types that are built on it.
//
// A free mutex goes to whoever asks, since a running goroutine can use it sooner than a woken one. Unlocking
// wakes the oldest waiter to compete, one at a time. A waiter that loses goes back to the front, and once it
// has waited too long it asks to be handed the mutex, which then stays locked from one holder to the next.
#pragma once

#include "sync/object.h"

struct goro_mutex {
    struct goro_lock lock;
    struct goro_list waiters; // One with `data` set is starving.
    bool locked;
    bool waking;         // A woken waiter is on its way to compete.
    uint8_t waking_mark; // The goro_process_mark of that waiter, which the child of a fork lacks.
    uint8_t spins_to_skip;
    uint32_t spin_ended; // The low bits of the clock, when a spin last won.
};

// The calls below are made under `lock`. <goro/inline.h> has the cases that need no atomic and wake nobody.

GORO_INLINE bool goro_mutex_take(struct goro_mutex *mutex) {
    if (unlikely(mutex->locked))
        return false;
    mutex->locked = true;
    return true;
}

// Waits for a mutex that goro_mutex_take refused. With 0 it holds the mutex and `lock`, and `*m` is current.
// With the error of `done` it returns outside the runtime. The caller keeps `done` alive.
int goro_mutex_contend(struct goro_machine **m, struct goro_mutex *mutex, enum goro_goroutine_state reason,
                       struct goro_channel *done);

// Unlocks a locked mutex, releases `lock`, and wakes a waiter if one is due.
void goro_mutex_give(struct goro_machine *m, struct goro_mutex *mutex);

// go_mutex_unlock, for a caller inside the runtime with no lock held.
void goro_mutex_unlock(struct goro_machine *m, struct goro_mutex *mutex);
