// GORO_SEED: the scheduler's policy for a run that can be repeated. There is one P, the goroutines stay in
// the ordinary queues, and every choice is drawn from one generator by whoever holds the P.
//
// Each call into the runtime may first give way. In a call that must not move the goroutine, it does so as a
// pinned goroutine does: it keeps its thread, and the P goes on with another.
//
// Nothing that depends on real time may touch the order. So the monitor leaves the P alone, unless a
// goroutine blocks or computes for so long that the program might hang. It then works as usual until that has
// stopped happening, and the run can no longer be repeated for certain.
#include "debug/replay.h"

#include "base/fork.h"
#include "base/print.h"
#include "base/random.h"
#include "core/pins.h"
#include "dispatch/idle.h"
#include "dispatch/share.h"
#include "events/poller.h"
#include "events/timer.h"
#include "helpers/deadlock.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"
#include "sched/switch.h"

#include <stdlib.h>
#include <unistd.h>

// Virtual time passes at about the real cost of a call, and of passing the P to another thread.
#define CALL_COST 100
#define THREAD_SWITCH_COST (5 * GORO_MICROSECOND)

// How long the monitor bears with a goroutine that is blocked; with one that computes, in CPU time; and with
// a P that has no thread. Then how long it goes on intervening.
#define BLOCKING_TIMEOUT (250 * GORO_MILLISECOND)
#define COMPUTING_TIMEOUT GORO_SECOND
#define THREAD_TIMEOUT (2 * GORO_SECOND)
#define INTERVENTION_TIME GORO_SECOND

// A plain thread that is not parked is taken to be waiting once this long has passed since it began or
// called.
#define PLAIN_THREAD_GRACE (100 * GORO_MILLISECOND)

// A timer beyond this stands for never.
#define HORIZON (GORO_NEVER / 2)

enum { DRAW_RATES = 4, CALLS_PER_POLL = 64, LONGEST_ODDS = 4096 };

static struct goro_scheduler *const scheduler = &goro_scheduler;
static struct goro_processor *const only = &goro_processors[0];

// Only the P's holder writes these.
static uint64_t generator;
static uint32_t calls_per_draw; // Drawn from the seed, since some bugs need many switches and some need few.

static _Atomic(uint64_t) calls;
static _Atomic(int) threads_kept; // By goroutines that gave way in a call that cannot move them.
static _Atomic(int) plain_threads_waking;
static _Atomic(int64_t) plain_thread_seen_at;
static _Atomic(bool) disturbed;
static _Atomic(struct goro_machine *) paused;

// The monitor's.
static struct {
    uint64_t progress, interventions;
    int64_t since, cpu_time, intervene_until;
} sighting;

void goro_hook_print_seed(void) {
    static _Atomic(bool) printed;
    if (goro_settings.seeded && !scheduler->forked && !atomic_exchange(&printed, true))
        goro_print(STDERR_FILENO, "goro: this run had GORO_SEED=%llu%s\n",
                   (unsigned long long)goro_settings.seed,
                   load_relaxed(&disturbed) ? ", but a goroutine blocked or computed for so long that others "
                                              "ran meanwhile, so it may not repeat"
                                            : "");
}

#ifdef __GLIBC__
static void on_exit_status(int status, void *unused) {
    (void)unused;
    if (status != 0)
        goro_hook_print_seed();
}
#endif

void goro_replay_initialize(void) {
    goro_settings.processors = 1;
    generator = goro_settings.seed;
    calls_per_draw = 1U << goro_random_below(&generator, DRAW_RATES);
#ifdef __GLIBC__
    on_exit(on_exit_status, NULL);
#endif
}

void goro_replay_pause(void) {
    if (goro_settings.seeded && goro_machine()->processor)
        store_relaxed(&paused, goro_machine());
}

void goro_replay_resume(void) {
    atomic_compare_exchange_strong(&paused, &(struct goro_machine *){goro_machine()}, NULL);
}

static bool may_draw(struct goro_machine *m) {
    return m->processor && m != load_relaxed(&paused);
}

static bool one_in(int64_t odds) {
    return goro_random_below(&generator, (uint32_t)odds) == 0;
}

static bool others_can_run(struct goro_processor *p) {
    return goro_processor_is_awaited(p) || goro_virtual_next_timer() <= goro_virtual_now() ||
           (goro_poller_has_waiters(&p->poller) && load_relaxed(&calls) % CALLS_PER_POLL == 0);
}

// Giving way in a call that cannot move the goroutine costs a thread until it resumes. The more threads are
// kept so, the less likely the next. They stay few, and yet a loop that polls gives way in the end.
static bool give_way_in_place(struct goro_machine *m) {
    int64_t kept = load_relaxed(&threads_kept);
    if (!one_in(goro_min(1 + kept * kept * kept / 8, LONGEST_ODDS)))
        return false;
    goro_virtual_tick(THREAD_SWITCH_COST);
    atomic_fetch_add(&threads_kept, 1);
    m->pins++;
    goro_yield(m, GORO_LANE_BUSY);
    m->pins--;
    atomic_fetch_sub(&threads_kept, 1);
    return true;
}

bool goro_hook_give_way(struct goro_machine *m, bool can_block) {
    if (m->role == GORO_MACHINE_PLAIN)
        store_relaxed(&plain_thread_seen_at, goro_clock());
    if (!may_draw(m) || !m->current)
        return false;
    // It does not give way under a lock of libc's, on which the next goroutine might block its thread. Nor
    // does it keep a thread near the cap, where the P might get no other.
    bool keeps_thread = !can_block || goro_is_pinned(m);
    if (m->locks_held || (keeps_thread && load_relaxed(&threads_kept) >= scheduler->machine_limit / 2))
        return false;

    add_relaxed(&calls, 1);
    goro_virtual_tick(CALL_COST);
    if (!others_can_run(m->processor) || !one_in(calls_per_draw))
        return false;
    if (keeps_thread)
        return give_way_in_place(m);
    goro_yield(m, GORO_LANE_BUSY);
    return true;
}

void goro_hook_reseed(struct goro_machine *m) {
    if (may_draw(m))
        m->random = goro_random(&generator);
}

void goro_hook_plain_woken(void) {
    atomic_fetch_add(&plain_threads_waking, 1);
}

void goro_replay_plain_resumed(void) {
    store_relaxed(&plain_thread_seen_at, goro_clock());
    atomic_fetch_sub(&plain_threads_waking, 1);
}

static bool plain_threads_wait(void) {
    static _Atomic(int) last_unknown;
    goro_scheduler_lock();
    int known = goro_own_thread_count() + atomic_load(&scheduler->parked_plain_threads);
    goro_scheduler_unlock();
    int unknown = goro_thread_count() - known;
    if (atomic_exchange(&last_unknown, unknown) < unknown)
        store_relaxed(&plain_thread_seen_at, goro_clock());
    return !atomic_load(&plain_threads_waking) &&
           (unknown <= 0 || goro_clock() - load_relaxed(&plain_thread_seen_at) > PLAIN_THREAD_GRACE);
}

static bool any_detached(void) {
    goro_scheduler_lock();
    bool found = goro_any_runs_without_processor();
    goro_scheduler_unlock();
    return found;
}

static bool awaits_outside(void) {
    return goro_poller_has_waiters(&only->poller) || load_relaxed(&scheduler->caught_signals);
}

static bool only_timers_remain(void) {
    return goro_virtual_next_timer() < HORIZON && !awaits_outside() && plain_threads_wait() &&
           !any_detached();
}

// A thread of the runtime's that has just ended looks like a plain one for a moment. The clock must not flow
// meanwhile.
static void await_ended_threads(void) {
    int64_t end = load_relaxed(&scheduler->thread_ended_at) + PLAIN_THREAD_GRACE;
    for (unsigned step = 0; goro_clock() < end && !goro_shared_work() && !plain_threads_wait();)
        goro_backoff(&step);
}

// Evenly from all that are runnable, whatever their lanes.
static struct goro_goroutine *draw(struct goro_machine *m, struct goro_processor *p) {
    struct goro_run_queue *queue = &p->queue;
    struct goro_goroutine *g = NULL;
    uint32_t total = 0;
    goro_run_queue_set_next(m, NULL);
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++) {
        for (size_t left = goro_shared_length(lane); left && goro_shared_take(lane, &g, 1); left--)
            goro_run_queue_append(m, lane, &g, 1);
        total += goro_lane_length(queue, lane);
    }
    if (!total)
        return NULL;
    goro_lock(m, &queue->lock);
    enum goro_lane lane = 0;
    uint32_t place = goro_random_below(&generator, total);
    for (; place >= goro_lane_length(queue, lane); lane++)
        place -= goro_lane_length(queue, lane);
    struct goro_goroutine **slot = goro_deque_slot(&queue->lanes[lane], place);
    g = *slot;
    *slot = goro_lane_serve(queue, lane, false);
    goro_unlock(m, &queue->lock);
    return g;
}

struct goro_goroutine *goro_hook_pick(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    for (;;) {
        goro_virtual_freeze();
        int64_t now = goro_virtual_now();
        while (goro_virtual_next_timer() <= now) {
            goro_timers_run(m, p, now);
            goro_timers_run(m, &goro_outside, now);
        }
        if (goro_poller_has_waiters(&p->poller) || goro_run_queue_empty(&p->queue))
            goro_poller_run(m, &p->poller);
        struct goro_goroutine *g = draw(m, p);
        if (g)
            return g;
        if (goro_virtual_next_timer() < HORIZON)
            await_ended_threads();
        int64_t next = goro_virtual_next_timer(); // Read once: another thread may fire or stop it.
        if (next >= HORIZON || !only_timers_remain() || goro_processor_is_surplus(p)) {
            goro_virtual_flow();
            return NULL;
        }
        if (!goro_shared_work())
            goro_virtual_jump(next);
    }
}

static bool might_hang(struct goro_processor *p, int64_t now) {
    uint64_t progress = load_relaxed(&calls) + load_relaxed(&p->switches);
    bool awaited = goro_processor_is_awaited(p) || goro_virtual_next_timer() < HORIZON || awaits_outside();
    struct goro_machine *holder = load_relaxed(&p->machine);
    // A paused thread needs libc's locks, one of which a preempted thread may hold.
    bool excused = holder && holder == load_relaxed(&paused) && !load_relaxed(&scheduler->preempted_count);
    if (progress != sighting.progress || !awaited || excused) {
        sighting.progress = progress;
        sighting.since = now;
        sighting.cpu_time = 0;
    }
    if (now - sighting.since < BLOCKING_TIMEOUT)
        return false;
    if (!holder)
        return now - sighting.since > THREAD_TIMEOUT;
    int64_t cpu_time = goro_clock_read(holder->thread.cpu_clock);
    if (!sighting.cpu_time)
        sighting.cpu_time = cpu_time - BLOCKING_TIMEOUT;
    return goro_thread_state(holder->thread.id) != GORO_THREAD_RUNNING ||
           cpu_time - sighting.cpu_time > COMPUTING_TIMEOUT;
}

// The P went idle without jumping the clock to the next timer, because something outside might still act,
// such as a plain thread. That may end without waking the P, so the monitor keeps checking.
static bool leave_idle_alone(struct goro_processor *p, int64_t now, int64_t *deadline) {
    bool has_thread = load_relaxed(&p->machine) != NULL, has_timers = goro_virtual_next_timer() < HORIZON;
    if (has_timers && !has_thread)
        goro_virtual_flow();
    if (has_timers && !awaits_outside())
        *deadline = goro_min(*deadline, now + GORO_MILLISECOND);
    if (only_timers_remain())
        goro_wake_processor();
    return has_thread;
}

bool goro_hook_leave_alone(struct goro_processor *p, int state, int64_t now, int64_t *deadline) {
    if (state == GORO_PROCESSOR_IDLE)
        return leave_idle_alone(p, now, deadline);
    if (state == GORO_PROCESSOR_UNUSED)
        return false;

    uint64_t interventions = load_relaxed(&scheduler->handoffs) + load_relaxed(&scheduler->preemptions);
    if (interventions != sighting.interventions || might_hang(p, now))
        sighting.intervene_until = now + INTERVENTION_TIME;
    sighting.interventions = interventions;
    if (now >= sighting.intervene_until)
        return true;
    if (!load_relaxed(&scheduler->exiting)) // A slow report does not change what led to it.
        store_relaxed(&disturbed, true);
    goro_virtual_flow();
    return false;
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    store_relaxed(&threads_kept, 0);
    store_relaxed(&plain_threads_waking, 0);
    store_relaxed(&paused, NULL);
    sighting.interventions = 0;
}
