#include "core/scheduler.h"

#include "base/fork.h"
#include "core/hooks.h"
#include "os/errors.h"

#include <string.h>

enum { DEFAULT_MACHINE_LIMIT = 10000 };

struct goro_scheduler goro_scheduler;
struct goro_processor goro_processors[GORO_MAX_PROCESSORS], goro_outside;
_Atomic(bool) goro_running;

static struct goro_scheduler *const scheduler = &goro_scheduler;

static void initialize(void) {
    GORO_KEEP_ERRNO;
    goro_settings_load();
    goro_hook_initialize();
    scheduler->has_barrier = goro_process_barrier_register();
    scheduler->machine_limit = DEFAULT_MACHINE_LIMIT;
    store_relaxed(&scheduler->processor_limit, (uint32_t)goro_settings.processors);
    store_relaxed(&scheduler->stopping, true);
    store_relaxed(&goro_outside.timers.earliest, GORO_NEVER);
}

void goro_initialize(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
}

void goro_scheduler_after_fork(struct goro_goroutine *forker) {
    store_relaxed(&goro_running, false);
    *scheduler = (struct goro_scheduler){.processor_limit = load_relaxed(&scheduler->processor_limit),
                                         .processors_used = load_relaxed(&scheduler->processors_used),
                                         .machine_limit = scheduler->machine_limit,
                                         .has_barrier = scheduler->has_barrier,
                                         .main_id = scheduler->main_id,
                                         .stopping = true,
                                         .forked = true,
                                         .forker = forker};
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    // Linux passes the registration on, but does not promise to.
    scheduler->has_barrier = scheduler->has_barrier && goro_process_barrier_register();
    memset(&goro_outside, 0, sizeof goro_outside);
    store_relaxed(&goro_outside.timers.earliest, GORO_NEVER);
    store_relaxed(&goro_outside.counts.created, scheduler->forker != NULL);
}

void goro_tell_workers(enum goro_attention message) {
    struct goro_list *workers = &scheduler->machines;
    for (struct goro_link *link = goro_list_first(workers); link; link = goro_list_next(workers, link))
        atomic_fetch_or(&container_of(link, struct goro_machine, all)->attention, (uint32_t)message);
}

uint64_t goro_total_switches(void) {
    uint64_t total = 0;
    GORO_EACH_PROCESSOR(p) {
        total += load_relaxed(&p->switches);
    }
    return total;
}

uint64_t goro_total_progress(void) {
    goro_scheduler_lock();
    uint64_t progress = goro_total_switches() - scheduler->trades;
    goro_scheduler_unlock();
    return progress;
}

bool goro_nothing_is_pending(void) {
    bool any_timer = false, any_reader = false;
    GORO_EACH_PROCESSOR(p) {
        if (load_relaxed(&p->timers.acting) || goro_poller_has_waiters(&p->poller))
            return false;
        any_timer |= load_relaxed(&p->timers.earliest) != GORO_NEVER;
        any_reader |= atomic_load(&p->timers.readers) != 0;
    }
    return !(any_timer && any_reader) && !load_relaxed(&scheduler->caught_signals);
}

void goro_count_passive_threads(int change) {
    atomic_fetch_add(&scheduler->passive_threads, change);
}
