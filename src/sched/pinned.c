#include "sched/pinned.h"

#include "core/hooks.h"
#include "dispatch/grant.h"
#include "dispatch/preempt.h"
#include "events/timer.h"
#include "sched/wait.h"
#include "sched/worker.h"

int goro_park_plain_thread(struct goro_machine *m) {
    atomic_fetch_add(&goro_scheduler.parked_plain_threads, 1);
    if (!atomic_load(&goro_running) && !goro_nothing_is_pending()) // It may be waiting for a timer.
        goro_restart_if_shut_down(m);
    if (goro_settings.cpus > 1 && goro_may_spin(&m->spins)) {
        for (int64_t end = goro_clock() + GORO_SPIN; !goro_bell_is_rung(&m->bell) && goro_clock() < end;)
            goro_pause(2);
        goro_record_spin(&m->spins, goro_bell_is_rung(&m->bell));
    }
    while (!goro_machine_wait(m, GORO_NEVER, GORO_NO_QUEUE)) { // Its waker is the only one to ring.
    }
    m->ring_at_next_switch = false;
    atomic_fetch_sub(&goro_scheduler.parked_plain_threads, 1);
    return goro_carry_on(m);
}

// The goroutine keeps its thread, which sleeps until whoever picks the goroutine gives it a P.
int goro_park_pinned(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    int saved_errno = *m->errno_location;
    if (goro_is_waiting(load_relaxed(&g->state)))
        g->waiting_since = goro_clock();
    goro_scheduler_lock();
    goro_preempted_remove(m);
    if (m->granted)
        goro_processor_hand_on(m, goro_machine_disown(m));
    goro_machine_refresh(m);
    goro_machine_change(m, GORO_MACHINE_PINNED);
    store_relaxed(&g->machine, m);
    goro_list_append(&goro_scheduler.pinned_machines, &m->link);
    while (!m->granted) {
        goro_unlock_to_sleep();
        goro_hook_unwind_if_asked(m, false);
        goro_machine_wait(m, GORO_NEVER, GORO_NO_QUEUE);
        goro_scheduler_lock();
    }
    goro_machine_refresh(m);
    goro_forget_requests(m);
    goro_scheduler_unlock();
    *m->errno_location = saved_errno;
    return goro_carry_on(m);
}
