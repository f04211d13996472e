// The calls by which a program steers the scheduler.
#include "core/hooks.h"
#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "dispatch/preempt.h"
#include "dispatch/share.h"
#include "goro.h"
#include "sched/enter.h"
#include "sched/worker.h"

static struct goro_scheduler *const scheduler = &goro_scheduler;

int go_maxprocs(int n) {
    struct goro_machine *m = goro_enter();
    goro_scheduler_lock();
    int earlier = (int)load_relaxed(&scheduler->processor_limit);
    if (n >= 1)
        store_relaxed(&goro_settings.processors_chosen, true);
    if (n >= 1 && n != earlier && !goro_settings.seeded) {
        goro_processors_resize(m, (uint32_t)goro_min(n, GORO_MAX_PROCESSORS));
        goro_wake_processor_locked();
        goro_monitor_wake();
    }
    goro_scheduler_unlock();
    goro_leave(m);
    if (n >= 1)
        goro_leave(goro_enter_blocking()); // Moves the caller off a P that has been taken away.
    return earlier;
}

int go_num_cpu(void) {
    goro_initialize();
    return goro_settings.cpus;
}

int go_max_threads(int n) {
    struct goro_machine *m = goro_enter();
    goro_scheduler_lock();
    int earlier = scheduler->machine_limit;
    if (n >= 1) {
        scheduler->machine_limit = n;
        goro_rouse_spare_workers();
        goro_caretaker_wake_locked();
    }
    goro_scheduler_unlock();
    goro_leave(m);
    return earlier;
}

void go_lock_thread(void) {
    struct goro_machine *m = goro_enter();
    if (m->thread_locks++ == 0)
        m->pins++;
    goro_leave(m);
}

void go_unlock_thread(void) {
    struct goro_machine *m = goro_enter();
    if (m->thread_locks > m->own_thread && --m->thread_locks == 0)
        m->pins--;
    goro_leave(m);
}

// If nothing is waiting for the P, the caller keeps it, since the blocking call may well end first. Should
// work come meanwhile, the monitor takes the P.
void go_blocking_begin(void) {
    struct goro_machine *m = goro_enter();
    if (m->processor && goro_processor_is_awaited(m->processor) && !goro_settings.seeded &&
        !load_relaxed(&scheduler->lacks_helpers)) {
        goro_scheduler_lock();
        struct goro_processor *p = goro_machine_disown(m);
        goro_machine_change(m, GORO_MACHINE_BLOCKED);
        atomic_fetch_or(&m->attention, GORO_ATTEND_GRANT);
        add_relaxed(&scheduler->handoffs, 1);
        goro_trace_loss(GORO_EVENT_HANDOFF, m, p);
        goro_processor_hand_on(m, p);
        goro_scheduler_unlock();
        goro_stop_when_computing(m);
    }
    goro_leave(m);
}

void go_blocking_end(void) {
    goro_leave(goro_enter_blocking());
}
