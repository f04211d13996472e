#include "base/spin.h"

#include "base/cancellation.h"
#include "base/fork.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

enum { PAUSING_STEPS = 24, YIELDING_STEPS = 8, SLEEP_NANOSECONDS = 50000 };

static_assert((int)GORO_RANK_LAST < (int)GORO_MARK_UNIT, "a rank fits below the mark");

uint8_t goro_process_mark = GORO_MARK_UNIT;

void goro_backoff(unsigned *step) {
    if (*step < PAUSING_STEPS) {
        goro_pause(1U << (*step / 3));
    } else if (*step < PAUSING_STEPS + YIELDING_STEPS) {
        sched_yield();
    } else {
        // The awaited thread may have a lower priority than this one, and then gets the CPU only if this
        // sleeps.
        GORO_FORBID_CANCELLATION;
        int saved = errno;
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NANOSECONDS}, NULL);
        errno = saved;
        return;
    }
    ++*step;
}

void goro_spin_lock_contended(struct goro_spin *spin, enum goro_lock_rank rank) {
    unsigned step = 0;
    do
        goro_backoff(&step);
    while (goro_spin_is_held(spin) || !goro_spin_try_lock(spin, rank));
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    goro_process_mark = (uint8_t)(goro_process_mark % (UINT8_MAX + 1 - GORO_MARK_UNIT) + GORO_MARK_UNIT);
}
