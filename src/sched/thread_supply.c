// Blocked goroutines get threads freely up to the allowance. Past it, they may be queueing for one slow
// thing, which more threads would not hurry, or waiting for a goroutine that has yet to run. So the allowance
// grows each window: by one if many came back lately, and by a large step if not.
#include "sched/thread_supply.h"

#include "base/print.h"
#include "os/clock.h"
#include "sched/global_queue.h"
#include "sched/machine.h"
#include "sched/scheduler.h"
#include "sched/stack.h"

#include <unistd.h>

enum { BASE_ALLOWANCE = 224, ALLOWANCE_STEP = 128, MANY_RETURNS = 8 };
#define WINDOW (100 * GORO_MILLISECOND)
#define FLOW_MEMORY (5 * WINDOW)

static struct goro_scheduler *const scheduler = &goro_scheduler;

// Under the scheduler's lock.
static uint32_t window_number = 1;
static int returns;

void goro_count_return(struct goro_machine *m) {
    // One goroutine that blocks over and over counts once.
    struct goro_frame *frame = m->current ? m->current->stack->frame : NULL;
    if (frame && frame->return_window != window_number) {
        frame->return_window = window_number;
        returns++;
    }
}

// The next two are called under the scheduler's lock.

static bool wants_thread(void) {
    struct goro_link *link = goro_list_first(&scheduler->wanting_processors);
    for (int i = 0; link && i < goro_machines_starting; i++)
        link = goro_list_next(&scheduler->wanting_processors, link);
    return link != NULL;
}

static bool allowance_permits(struct goro_thread_supply *supply, struct goro_agenda *agenda) {
    int blocked = scheduler->machine_count - (int)(load_relaxed(&scheduler->processor_limit) +
                                                   load_relaxed(&scheduler->preempted_count));
    if (blocked < BASE_ALLOWANCE / 2)
        supply->extra_allowance = 0;
    if (blocked < BASE_ALLOWANCE + supply->extra_allowance) {
        supply->window_end = 0;
        return true;
    }
    bool ended = supply->window_end && agenda->now >= supply->window_end;
    if (returns >= MANY_RETURNS)
        supply->flowing_until = agenda->now + FLOW_MEMORY;
    if (ended)
        supply->extra_allowance =
            blocked - BASE_ALLOWANCE + (agenda->now < supply->flowing_until ? 1 : ALLOWANCE_STEP);
    if (ended || !supply->window_end) {
        supply->window_end = agenda->now + WINDOW;
        window_number++;
        returns = 0;
    }
    goro_come_back_at(agenda, supply->window_end);
    return ended;
}

static void warn_if_stalled(struct goro_thread_supply *supply, struct goro_agenda *agenda, bool at_cap) {
    uint64_t progress = goro_total_progress();
    if (!supply->stalled_since || progress != supply->progress_when_stalled) {
        supply->stalled_since = agenda->now;
        supply->progress_when_stalled = progress;
    }
    if (supply->warned || !goro_is_due(agenda, supply->stalled_since + GORO_WARNING_DELAY))
        return;
    supply->warned = goro_global_work();
    if (supply->warned)
        goro_print(STDERR_FILENO, "goro: runnable goroutines have waited for seconds for a thread: %s\n",
                   at_cap ? "the cap set by go_max_threads is reached" : "pthread_create fails");
}

bool goro_supply_thread(struct goro_thread_supply *supply, struct goro_agenda *agenda) {
    goro_scheduler_lock();
    bool wanted = wants_thread(), at_cap = scheduler->machine_count >= scheduler->machine_limit;
    bool permitted = wanted && !at_cap && allowance_permits(supply, agenda);
    goro_scheduler_unlock();

    if (permitted && goro_is_due(agenda, supply->create_at)) {
        if (goro_machine_start(supply->mask))
            return true;
        goro_come_back_at(agenda, supply->create_at = agenda->now + GORO_RETRY_INTERVAL);
    }
    if (wanted && (at_cap || permitted))
        warn_if_stalled(supply, agenda, at_cap);
    else
        supply->stalled_since = 0;
    return false;
}
