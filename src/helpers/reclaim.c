#include "helpers/reclaim.h"

#include "base/print.h"
#include "dispatch/idle.h"
#include "helpers/deadlock.h"
#include "memory/pool.h"
#include "memory/stack.h"
#include "os/clock.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"

#include <unistd.h>

// Memory that lies unused from one trim to the next is given back.
#define TRIM_INTERVAL (GORO_SPARE_LIFETIME / 2)

#define SLOW_RETRY_INTERVAL (10 * GORO_RETRY_INTERVAL)

enum { FRUITLESS_RETRIES = 10, RETRY_BATCH = 64 };

// An idle P's thread does not touch its caches until it has left the idle list.
static void flush_idle_caches(struct goro_machine *m) {
    GORO_EACH_PROCESSOR(p) {
        goro_scheduler_lock();
        if (load_relaxed(&p->state) == GORO_PROCESSOR_IDLE) {
            goro_run_queue_shrink(m, &p->queue);
            goro_stack_flush(p);
            goro_pool_flush(p);
        }
        goro_scheduler_unlock();
    }
}

static void trim(struct goro_reclaimer *reclaimer, struct goro_agenda *agenda) {
    if (!reclaimer->trim_at && load_relaxed(&goro_bells.unused_memory))
        reclaimer->trim_at = agenda->now + TRIM_INTERVAL;
    if (!reclaimer->trim_at || !goro_is_due(agenda, reclaimer->trim_at))
        return;
    flush_idle_caches(reclaimer->m);
    store_relaxed(&goro_bells.unused_memory, false);
    reclaimer->trim_at = 0;
    bool more_stacks = goro_stacks_mark_unused(), more_blocks = goro_pool_trim();
    if (more_stacks || more_blocks)
        goro_notice_unused_memory();
}

// A pending timer or descriptor keeps the shortage from being fatal, but it must not be silent.
static void warn_if_overdue(struct goro_reclaimer *reclaimer, struct goro_goroutine *g, int64_t now) {
    if (reclaimer->warned || now - g->refused_at < GORO_WARNING_DELAY)
        return;
    reclaimer->warned = true;
    goro_print(STDERR_FILENO, "goro: goroutines have waited for seconds for a stack: %s\n",
               goro_stack_shortage());
}

static void retry_stackless(struct goro_reclaimer *reclaimer, struct goro_agenda *agenda) {
    if (!load_relaxed(&goro_bells.stackless) || !goro_is_due(agenda, reclaimer->retry_at))
        return;
    atomic_exchange(&goro_bells.stackless, false);
    if (!goro_shared_has(GORO_STACKLESS))
        return;
    store_relaxed(&goro_bells.stackless, true);
    uint64_t progress = goro_total_progress();
    reclaimer->fruitless_retries =
        progress == reclaimer->progress_at_retry ? reclaimer->fruitless_retries + 1 : 0;
    reclaimer->progress_at_retry = progress;
    // The verdict needs a runtime that has gone back to sleep, which takes a while on a loaded machine.
    bool hopeless = reclaimer->fruitless_retries >= FRUITLESS_RETRIES;
    reclaimer->retry_at = agenda->now + (hopeless ? SLOW_RETRY_INTERVAL : GORO_RETRY_INTERVAL);
    goro_come_back_at(agenda, reclaimer->retry_at);
    if (hopeless)
        goro_check_stack_deadlock();

    flush_idle_caches(reclaimer->m);
    struct goro_goroutine *batch[RETRY_BATCH];
    size_t count = goro_shared_take(GORO_STACKLESS, batch, RETRY_BATCH);
    if (!count)
        return;
    warn_if_overdue(reclaimer, batch[0], agenda->now);
    // Free stacks of other sizes are unmapped to make room. Those of a wanted size stay, since the system
    // might not map them again.
    goro_stacks_release_unwanted(reclaimer->m, batch, count);
    goro_shared_append(GORO_LANE_FRESH, batch, count);
    goro_notify_shared_work();
}

void goro_reclaim(struct goro_reclaimer *reclaimer, struct goro_agenda *agenda) {
    trim(reclaimer, agenda);
    retry_stackless(reclaimer, agenda);
}

void goro_reclaim_all(struct goro_machine *m) {
    goro_stacks_release_unwanted(m, NULL, 0);
    goro_pool_unmap();
}
