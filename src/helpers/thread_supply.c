// A P that has work and no thread gets a new one at once, up to the cap. Goroutines that are blocked may be
// queueing for one slow thing, which more threads would not hurry, but from outside that looks the same as
// thousands of healthy calls, or as waiting for a goroutine that has yet to run.
#include "helpers/thread_supply.h"

#include "base/print.h"
#include "core/scheduler.h"
#include "queue/shared_queue.h"
#include "sched/worker.h"

#include <unistd.h>

static struct goro_scheduler *const scheduler = &goro_scheduler;

// Under the scheduler's lock: the Ps that want a thread, less the threads on their way. It stops counting
// at 1.
static int threads_lacking(void) {
    struct goro_list *wanting = &scheduler->wanting_processors;
    int lacking = -scheduler->machines_starting;
    for (struct goro_link *link = goro_list_first(wanting); link && lacking < 1;
         link = goro_list_next(wanting, link))
        lacking++;
    return lacking;
}

// When thread after thread blocks, the next is made while the last one starts, and no P waits for both.
static bool should_work_ahead(struct goro_thread_supply *supply, int lacking, int64_t now) {
    if (now - supply->wanted_at >= GORO_STUCK)
        supply->streak = 0;
    if (!goro_list_empty(&scheduler->wanting_processors))
        supply->wanted_at = now;
    return supply->streak > 1 && lacking >= -1 && !load_relaxed(&scheduler->stopping) &&
           goro_list_empty(&scheduler->spare_machines);
}

// The work of a P that gets no thread goes to the shared queue. Preempted and pinned goroutines may go on
// running meanwhile, so what shows that work is stalled is that some goroutine is still in its place there.
static bool is_stalled(struct goro_stall *stall, enum goro_lane lane, struct goro_agenda *agenda) {
    int64_t departures = load_relaxed(&goro_shared_queue.lists[lane].departures);
    int64_t length = (int64_t)goro_shared_length(lane);
    if (!stall->since || !length || departures >= stall->cleared_at)
        *stall = (struct goro_stall){.since = length ? agenda->now : 0, .cleared_at = departures + length};
    return stall->since && agenda->now - stall->since >= GORO_WARNING_DELAY;
}

static void warn(bool at_cap) {
    goro_scheduler_lock();
    int pinned = scheduler->machines_in[GORO_MACHINE_PINNED], all = scheduler->machine_count;
    goro_scheduler_unlock();
    goro_print(STDERR_FILENO, "goro: runnable goroutines have waited for seconds for a thread: %s\n",
               at_cap ? "the cap set by go_max_threads is reached" : "pthread_create fails");
    if (pinned > all / 2)
        goro_print(STDERR_FILENO,
                   "goro: %d of %d threads are kept by goroutines that wait; if they do so in a library's "
                   "callbacks, see go_declare_movable\n",
                   pinned, all);
}

static void warn_if_stalled(struct goro_thread_supply *supply, struct goro_agenda *agenda, bool at_cap) {
    if (supply->warned)
        return;
    supply->warned = supply->threadless_since && agenda->now - supply->threadless_since >= GORO_WARNING_DELAY;
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        supply->warned |= is_stalled(&supply->stalls[lane], lane, agenda);
    if (supply->warned)
        warn(at_cap);
    else
        goro_come_back_at(agenda, agenda->now + GORO_RETRY_INTERVAL);
}

// One that is refused goes to the back, since the cause may be the size of its stack.
static bool start_own_thread(struct goro_thread_supply *supply) {
    struct goro_goroutine *g;
    goro_shared_take(GORO_THREADLESS, &g, 1);
    bool started = goro_worker_start(supply->mask, g);
    if (started)
        supply->threadless_since = 0;
    else
        goro_shared_append(GORO_THREADLESS, &g, 1);
    return started;
}

bool goro_supply_thread(struct goro_thread_supply *supply, struct goro_agenda *agenda) {
    goro_scheduler_lock();
    int lacking = threads_lacking();
    bool at_cap = scheduler->machine_count >= scheduler->machine_limit;
    bool ahead = should_work_ahead(supply, lacking, agenda->now);
    bool any_threadless = goro_shared_has(GORO_THREADLESS);
    if (any_threadless && at_cap)
        goro_rouse_idle_workers();
    goro_scheduler_unlock();
    if (lacking <= 0 && !ahead && !any_threadless)
        return false;
    if (any_threadless && !supply->threadless_since)
        supply->threadless_since = agenda->now;
    if (!at_cap && goro_is_due(agenda, supply->create_at)) {
        // When threads are short, the two kinds take turns.
        bool own = supply->own_went_last = any_threadless && (lacking <= 0 || !supply->own_went_last);
        supply->streak += !own;
        if (own ? start_own_thread(supply) : goro_worker_start(supply->mask, NULL))
            return true;
        goro_come_back_at(agenda, supply->create_at = agenda->now + GORO_RETRY_INTERVAL);
    }
    if (lacking > 0 || any_threadless)
        warn_if_stalled(supply, agenda, at_cap);
    return false;
}
