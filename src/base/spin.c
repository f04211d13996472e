#include "base/spin.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

enum { PAUSING_ROUNDS = 24, YIELDING_ROUNDS = 8, NAP_NANOSECONDS = 50000 };

void goro_backoff(unsigned *round) {
    if (*round < PAUSING_ROUNDS) {
        goro_pause(1U << (*round / 3));
    } else if (*round < PAUSING_ROUNDS + YIELDING_ROUNDS) {
        sched_yield();
    } else {
        // Yielding does not help a holder of lower priority.
        int saved = errno;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
        errno = saved;
        return;
    }
    ++*round;
}

void goro_spin_lock_contended(struct goro_spin *spin, enum goro_lock_rank rank) {
    unsigned round = 0;
    do
        goro_backoff(&round);
    while (load_relaxed(&spin->held) || !goro_spin_try_lock(spin, rank));
}
