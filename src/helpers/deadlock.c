#include "helpers/deadlock.h"

#include "core/report.h"
#include "core/scheduler.h"
#include "memory/stack.h"
#include "queue/shared_queue.h"

#include <stdio.h>

enum { HELPER_THREADS = 2 };

static struct goro_scheduler *const scheduler = &goro_scheduler;

bool goro_any_runs_without_processor(void) {
    return scheduler->machines_in[GORO_MACHINE_DETACHED] || scheduler->machines_in[GORO_MACHINE_BLOCKED] ||
           scheduler->machines_in[GORO_MACHINE_PREEMPTED];
}

int goro_own_thread_count(void) {
    return scheduler->machine_count + HELPER_THREADS + load_relaxed(&scheduler->passive_threads);
}

// The number of the runtime's threads if all of them are asleep with nothing to wake them, and otherwise 0.
static int count_sleeping_threads(void) {
    goro_scheduler_lock();
    // While the monitor is dormant every P is idle, and no timer is on its way from a wheel to a run queue.
    bool asleep = scheduler->monitor_dormant && !scheduler->machines_starting && !goro_shared_work() &&
                  !goro_shared_has(GORO_THREADLESS) && goro_list_empty(&scheduler->ended_machines) &&
                  goro_nothing_is_pending() && !goro_any_runs_without_processor();
    int count = goro_own_thread_count();
    goro_scheduler_unlock();
    return asleep ? count : 0;
}

// The threads are counted between two sights of the same sleeping runtime, so none of them can have been
// started, or woken a goroutine, unseen.
static bool is_all_asleep(bool count_parked_plain_threads) {
    uint64_t switches = goro_total_switches();
    int own = count_sleeping_threads();
    if (!own)
        return false;
    int parked = count_parked_plain_threads ? load_relaxed(&scheduler->parked_plain_threads) : 0;
    return goro_thread_count() == own + parked && count_sleeping_threads() == own &&
           goro_total_switches() == switches;
}

bool goro_check_deadlock(void) {
    if (is_all_asleep(false) && !goro_shared_has(GORO_STACKLESS))
        goro_die_with_all("all goroutines are asleep - deadlock!");
    goro_scheduler_lock();
    bool dormant = scheduler->monitor_dormant; // If not, the monitor will raise the suspicion again.
    goro_scheduler_unlock();
    return dormant && goro_nothing_is_pending();
}

void goro_check_stack_deadlock(void) {
    if (!is_all_asleep(true))
        return;
    char message[256];
    (void)snprintf(message, sizeof message,
                   "out of memory: a goroutine needs a stack and none can be freed: %s",
                   goro_stack_shortage());
    goro_die_with_all(message);
}
