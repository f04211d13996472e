#include "core/machine.h"

#include "core/hooks.h"
#include "core/scheduler.h"
#include "core/upcalls.h"

#define LONGEST_HANDLER_DELAY (100 * GORO_MILLISECOND)

// A spin that fails costs as much as ten sleeps, and should add only a few percent to them.
enum { RAREST_SPIN = 511 };

thread_local struct goro_machine *goro_this_machine __attribute__((used));
// Its name for the code in <goro/inline.h>.
extern thread_local void *go_machine_abi_1
    __attribute__((alias("goro_this_machine"), visibility("default"), used));

#ifdef GORO_TLS_DESCRIPTORS
void *goro_machine_for_view(void) {
    return goro_machine();
}
#endif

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
    goro_scheduler.machines_in[m->state]--;
    if (to != GORO_MACHINE_ENDED)
        goro_scheduler.machines_in[to]++;
    m->state = to;
}

// ThreadSanitizer puts off a signal's handler until the thread next calls a function that it intercepts. It
// sees a wait on a queue, but not one on a futex; it does see the clock being read. A signal ends a futex
// wait that has a limit, and the limit makes up for one that comes just before the wait.
static bool wait_and_let_handlers_run(struct goro_machine *m, int64_t deadline) {
    for (int64_t now; (now = goro_clock()) < deadline;)
        if (goro_bell_wait(&m->bell, goro_min(deadline, now + LONGEST_HANDLER_DELAY)))
            return true;
    return false;
}

bool goro_machine_wait(struct goro_machine *m, int64_t deadline, int queue) {
    bool lacks_helpers = load_relaxed(&goro_scheduler.lacks_helpers);
    if (unlikely(lacks_helpers))
        deadline = goro_min(deadline, goro_clock() + GORO_RETRY_INTERVAL);
    bool rung = unlikely(goro_observing(GORO_OBSERVE_RACES)) && queue == GORO_NO_QUEUE
                    ? wait_and_let_handlers_run(m, deadline)
                    : goro_bell_wait_on_queue(&m->bell, deadline, queue);
    if (unlikely(lacks_helpers))
        goro_stand_in_for_helpers();
    return rung;
}

static bool spin_until_rung(struct goro_bell *bell, int64_t end) {
    while (!goro_bell_is_rung(bell) && goro_clock() < end)
        goro_pause(2);
    return goro_bell_is_rung(bell);
}

// Whether a core is free shows in how spins go. After one has failed, only waits that were short count
// towards the next try. So a thread that is seldom wanted, such as one of a crowd, never spins.
bool goro_machine_await_ring(struct goro_machine *m, int64_t deadline) {
    if (goro_settings.cpus == 1)
        return goro_machine_wait(m, deadline, GORO_NO_QUEUE);
    int64_t began = goro_clock();
    bool spins = m->spins.to_skip == 0;
    if (spins)
        goro_record_spin_up_to(&m->spins, spin_until_rung(&m->bell, began + GORO_SPIN), RAREST_SPIN);
    bool rung = goro_machine_wait(m, deadline, GORO_NO_QUEUE);
    if (!spins && goro_clock() - began < 2 * GORO_SPIN) // A wait in sleep includes the time to wake.
        m->spins.to_skip--;
    return rung;
}
