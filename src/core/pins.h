// What ties a goroutine to its thread. An M's `pins` is a count, and above it a bit for each trait that may
// have changed. Only the M's own thread writes it.
//
// Locks are counted. Traits cannot be, since the return of a signal handler, or siglongjmp, changes
// the mask without saying to what. So a call only sets the bit, and the truth is found out when it matters. A
// handler's bit may be lost in a change that it interrupts, but then its return undoes the mask as well.
#pragma once

#include "core/machine.h"

GORO_INLINE void goro_set_locks_held(struct goro_machine *m, uint32_t count) {
    m->pins += count - m->locks_held;
    m->locks_held = count;
}

GORO_INLINE void goro_suspect_traits(uint32_t traits) {
    struct goro_machine *m = goro_machine();
    if (m)
        m->pins |= traits;
}

// By anything but a trait.
GORO_INLINE bool goro_is_surely_pinned(const struct goro_machine *m) {
    return m->pins & ~GORO_ALL_TRAITS;
}

// The truth has been found out, and nothing else pins the goroutine.
GORO_INLINE void goro_note_traits(struct goro_machine *m, uint32_t changed) {
    m->pins = changed;
    // A jump, or a handler's return, may have unblocked the alarm's signal unseen.
    if (!(changed & GORO_TRAIT_MASK) && !(m->usual_traits.mask >> (GORO_PREEMPT_SIGNAL - 1) & 1))
        goro_alarm_unmute(&m->thread.alarm);
}

// For a worker's own thread, as its goroutine parks or ends.
GORO_INLINE bool goro_is_pinned(struct goro_machine *m) {
    if (unlikely(m->pins & GORO_ALL_TRAITS) && !goro_is_surely_pinned(m))
        goro_note_traits(m, goro_traits_changed(&m->usual_traits, m->pins));
    return m->pins != 0;
}

// Once goro_is_pinned has said yes. If only traits pin the goroutine, this tries to take them off the thread.
GORO_INLINE bool goro_unpin_traits(struct goro_machine *m, struct goro_own_traits *own) {
    if (goro_is_surely_pinned(m) || !goro_traits_take(&m->usual_traits, m->pins, own))
        return false;
    goro_note_traits(m, 0);
    return true;
}
