// Which of libc's locks a thread holds. It may release one that was never counted for it: one that another
// thread took, or that it took before it had an M or by a call that no wrapper saw. That must not undo the
// pin of a different lock, so the first few are listed by address. The rest are only counted.
#pragma once

#include "core/pins.h"

// The lock's place in the list, or -1. NULL finds the place of one whose address is not known.
GORO_INLINE int goro_find_held_lock(const struct goro_machine *m, const void *lock) {
    int place = (int)goro_min(m->locks_held, GORO_MOST_LISTED_LOCKS) - 1;
    while (place >= 0 && m->locks[place] != lock)
        place--;
    return place;
}

GORO_INLINE void goro_note_locked(struct goro_machine *m, const void *lock) {
    if (likely(m->locks_held < GORO_MOST_LISTED_LOCKS))
        m->locks[m->locks_held] = lock;
    goro_set_locks_held(m, m->locks_held + 1);
}

GORO_INLINE void goro_note_unlocked(struct goro_machine *m, const void *lock) {
    bool overflows = m->locks_held > GORO_MOST_LISTED_LOCKS;
    int place = goro_find_held_lock(m, lock);
    if (unlikely(place < 0) && !overflows) {
        place = goro_find_held_lock(m, NULL);
        if (place < 0)
            return;
    }
    if (place >= 0)
        m->locks[place] = overflows ? NULL : m->locks[m->locks_held - 1];
    goro_set_locks_held(m, m->locks_held - 1);
}
