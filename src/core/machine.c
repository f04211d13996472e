#include "core/machine.h"

#include "core/scheduler.h"
#include "core/upcalls.h"

_Thread_local struct goro_machine *goro_this_machine __attribute__((tls_model("initial-exec"), used));
// Its name for the code in <goro/inline.h>.
extern _Thread_local void *go_this_machine
    __attribute__((alias("goro_this_machine"), visibility("default"), used));

#define FROM(state) (1U << GORO_MACHINE_##state)

void goro_machine_change(struct goro_machine *m, enum goro_machine_state to) {
    static const unsigned origins[] = {
        [GORO_MACHINE_SPARE] = FROM(HOLDING) | FROM(DETACHED) | FROM(BLOCKED),
        [GORO_MACHINE_HOLDING] = FROM(SPARE) | FROM(DETACHED) | FROM(BLOCKED) | FROM(PINNED),
        [GORO_MACHINE_DETACHED] = FROM(HOLDING) | FROM(BLOCKED) | FROM(PREEMPTED) | FROM(SPARE),
        [GORO_MACHINE_BLOCKED] = FROM(DETACHED),
        [GORO_MACHINE_PREEMPTED] = FROM(DETACHED),
        [GORO_MACHINE_PINNED] = FROM(DETACHED),
        [GORO_MACHINE_ENDED] = FROM(SPARE),
    };
    goro_checked_assert(goro_holds_lock_from(GORO_RANK_SCHEDULER));
    goro_assert(origins[to] >> m->state & 1);
    goro_assert((to == GORO_MACHINE_HOLDING) == (m->granted != NULL));
    m->state = (uint8_t)to;
}

bool goro_machine_wait(struct goro_machine *m, int64_t deadline, int queue) {
    if (likely(!load_relaxed(&goro_scheduler.lacks_helpers)))
        return goro_bell_wait_on_queue(&m->bell, deadline, queue);
    bool rung =
        goro_bell_wait_on_queue(&m->bell, goro_min(deadline, goro_clock() + GORO_RETRY_INTERVAL), queue);
    goro_stand_in_for_helpers();
    return rung;
}
