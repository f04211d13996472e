// Putting Ps to sleep and waking them; see dispatch/idle.c.
#pragma once

#include "core/scheduler.h"

// The fields of goro_scheduler.idleness.
enum { GORO_ONE_IDLE = 1, GORO_ONE_SPINNER = 1 << 12, GORO_ONE_NAPPER = 1 << 24 };

GORO_INLINE uint32_t goro_idle_count(uint32_t idleness) {
    return idleness % GORO_ONE_SPINNER;
}

GORO_INLINE uint32_t goro_spinner_count(uint32_t idleness) {
    return idleness % GORO_ONE_NAPPER / GORO_ONE_SPINNER;
}

// Some P is idle, and none spins or naps.
GORO_INLINE bool goro_needs_lookout(uint32_t idleness) {
    return idleness - 1 < GORO_ONE_SPINNER - 1;
}

// Sets an idle P spinning, unless one already is.
void goro_wake_processor(void);
void goro_wake_processor_locked(void);

GORO_INLINE bool goro_local_work_needs_notice(void) {
    compiler_barrier();
    return goro_needs_lookout(load_relaxed(&goro_scheduler.idleness));
}

// After adding to one's own run queue.
GORO_INLINE void goro_notify_local_work(void) {
    if (unlikely(goro_local_work_needs_notice()))
        goro_wake_processor();
}

// After adding to the shared queue.
void goro_notify_shared_work(void);

// False if enough Ps spin already.
bool goro_spinning_begin(struct goro_processor *p);

// The caller's P has something to run, or is about to be given away.
void goro_spinning_end(struct goro_processor *p);

// The caller found nothing to run. It sleeps with its P until there may be something; it may come back with
// another P, or with none. With `may_nap`, it stays a lookout if there is no other.
void goro_processor_sleep(struct goro_machine *m, bool may_nap);

// Under the scheduler's lock: P enters and leaves the idle list.
uint32_t goro_idle_add(struct goro_processor *p, bool nap);
void goro_idle_remove(struct goro_processor *p, bool to_spin);
