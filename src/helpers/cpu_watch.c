// The affinity that counts is the monitor's own. A change to the process's cpuset, or to all its threads,
// reaches it; what a goroutine does to its own thread does not.
#include "helpers/cpu_watch.h"

#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "os/cpu.h"

#define INTERVAL GORO_SECOND

static struct goro_scheduler *const scheduler = &goro_scheduler;

static bool limit_is_default(void) {
    return !load_relaxed(&goro_settings.processors_chosen) && !goro_settings.seeded;
}

void goro_watch_cpus(struct goro_machine *monitor, int64_t now) {
    static int64_t due;
    if (now < due)
        return;
    due = now + INTERVAL;
    int cpus = goro_cpu_count();
    if (cpus)
        store_relaxed(&goro_settings.cpus, cpus);
    if (!limit_is_default())
        return;
    uint32_t limit = (uint32_t)goro_default_processors(&goro_settings);
    goro_scheduler_lock();
    if (limit_is_default() && limit != load_relaxed(&scheduler->processor_limit)) {
        goro_processors_resize(monitor, limit);
        goro_wake_processor_locked();
    }
    goro_scheduler_unlock();
}
