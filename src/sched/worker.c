#include "sched/worker.h"

#include "base/fork.h"
#include "dispatch/grant.h"
#include "dispatch/preempt.h"
#include "os/children.h"
#include "queue/shared_queue.h"
#include "sched/machine.h"
#include "sched/own_thread.h"
#include "sched/schedule.h"
#include "sched/thread_exit.h"

#include <unistd.h>

static struct goro_scheduler *const scheduler = &goro_scheduler;

// The caretaker's. Records are never freed, so that a late ring or a look by the monitor is harmless.
static struct goro_list free_machines;

static bool threads_stay; // Under the scheduler's lock.

void goro_unlock_to_sleep(void) {
    bool last_awake = scheduler->monitor_dormant;
    goro_scheduler_unlock();
    if (last_awake)
        goro_suspect_deadlock();
}

static void release_locked(struct goro_machine *m) {
    if (m->granted)
        goro_processor_hand_on(m, goro_machine_disown(m));
}

void goro_worker_release(struct goro_machine *m) {
    goro_scheduler_lock();
    release_locked(m);
    goro_scheduler_unlock();
}

bool goro_worker_is_one_too_many(struct goro_machine *m) {
    return !m->first &&
           scheduler->machine_count + goro_shared_has(GORO_THREADLESS) > scheduler->machine_limit;
}

bool goro_worker_await_processor(struct goro_machine *m) {
    goro_scheduler_lock();
    // Under the same lock, so that this thread is a spare by the time that the P comes back.
    if (m->picked && load_relaxed(&m->picked->machine)) {
        goro_machine_pass_to_pinned(m, m->picked);
        m->picked = NULL;
    }
    goro_preempted_remove(m);
    if (m->state != GORO_MACHINE_HOLDING && m->state != GORO_MACHINE_SPARE)
        goro_machine_change(m, GORO_MACHINE_SPARE);
    bool stays = !m->ending;
    for (int64_t deadline = 0; stays && !goro_machine_acquire(m);) {
        if (!deadline)
            deadline = m->first ? GORO_NEVER : goro_clock() + GORO_SPARE_LIFETIME;
        stays =
            !load_relaxed(&scheduler->stopping) && !goro_worker_is_one_too_many(m) && goro_clock() < deadline;
        if (!stays)
            break;
        goro_list_prepend(&scheduler->spare_machines, &m->link); // The most recent first, so the rest expire.
        goro_unlock_to_sleep();
        goro_machine_await_ring(m, deadline);
        goro_scheduler_lock();
        if (!m->granted)
            goro_list_remove(&scheduler->spare_machines, &m->link);
    }
    if (!stays) {
        release_locked(m);
        goro_machine_change(m, GORO_MACHINE_ENDED);
        goro_list_remove(&scheduler->machines, &m->all);
        scheduler->machine_count--;
        store_relaxed(&scheduler->thread_ended_at, goro_clock());
        m->first |= threads_stay; // The first thread never ends either.
        m->lingers = goro_thread_has_children();
        if (m->first || m->lingers)
            goro_count_passive_threads(1);
        else
            goro_list_append(&scheduler->ended_machines, &m->link);
        goro_caretaker_wake_locked();
    }
    goro_forget_requests(m);
    goro_scheduler_unlock();
    return stays;
}

// Under the scheduler's lock.
static void enlist(struct goro_machine *m) {
    goro_list_append(&scheduler->machines, &m->all);
    scheduler->machines_in[m->state]++;
}

// Ending the process's first thread would confuse the tools that watch it.
[[noreturn]] static void stay_for_good(void) {
    for (;;)
        pause();
}

// For a thread that comes with a goroutine, and is the first of its process.
static void enlist_first(struct goro_machine *m) {
    m->first = true;
    goro_scheduler_lock();
    enlist(m);
    scheduler->machine_count++;
    scheduler->under_main = true;
    if (!goro_machine_acquire(m)) { // The runtime was busy already. It starts as a goroutine that lost its P.
        goro_machine_change(m, GORO_MACHINE_DETACHED);
        goro_stop_when_computing(m);
    }
    goro_scheduler_unlock();
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    free_machines = (struct goro_list){0};
}

void goro_worker_rejoin(struct goro_machine *m) {
    goro_machine_forget_others(m);
    goro_thread_attach(&m->thread);
    enlist_first(m);
}

static void run_first(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    enlist_first(m);
    if (!g->stack) {
        m->picked = NULL;
        goro_own_thread_run(m);
    }
    m->current = NULL;
    goro_schedule(m);
}

void goro_worker_run_first(struct goro_machine *m, struct goro_goroutine *g) {
    m->picked = m->current = g;
    goro_work_trapping_exit(m, run_first);
    stay_for_good();
}

// It no longer counts as one of the runtime's threads, so it holds up neither the cap nor go_shutdown.
static void linger(struct goro_machine *m) {
    goro_thread_outlive_children();
    goro_scheduler_lock();
    goro_count_passive_threads(-1);
    goro_list_append(&scheduler->ended_machines, &m->link);
    goro_caretaker_wake_locked();
    goro_scheduler_unlock();
}

static void run_other(struct goro_machine *m) {
    goro_machine_bind(m);
    goro_thread_set_name(NULL);
    goro_scheduler_lock();
    scheduler->machines_starting--;
    enlist(m);
    if (m->current)
        goro_own_thread_arrive(m);
    else
        goro_machine_acquire(m);
    goro_scheduler_unlock();

    if (m->current)
        goro_own_thread_run(m);
    goro_schedule(m);
}

static void *run_machine(void *record) {
    struct goro_machine *m = record;
    goro_work_trapping_exit(m, run_other);
    if (m->first) // It has forked.
        stay_for_good();
    if (m->lingers)
        linger(m);
    goro_thread_detach(&m->thread);
    goro_this_machine = NULL;
    return NULL;
}

static void count_starting(int change) {
    goro_scheduler_lock();
    scheduler->creation_fails = change < 0;
    scheduler->machines_starting += change;
    scheduler->machine_count += change;
    goro_scheduler_unlock();
}

bool goro_worker_start(const sigset_t *mask, struct goro_goroutine *g) {
    struct goro_machine *m = goro_machine_of(goro_list_pop(&free_machines));
    count_starting(1);
    if (m || (m = goro_machine_allocate())) {
        goro_machine_init(m, GORO_MACHINE_WORKER);
        m->current = g;
        if (g)
            m->thread.program_stack_size = g->stack_size ? g->stack_size : goro_large_stack_size();
        if (goro_thread_create(&m->thread, mask, run_machine, m) == 0)
            return true;
        goro_list_append(&free_machines, &m->link);
    }
    count_starting(-1);
    return false;
}

// Others only add to the end of the list.
bool goro_workers_join_ended(bool wait) {
    struct goro_list *ended = &scheduler->ended_machines;
    goro_scheduler_lock();
    for (struct goro_link *link = goro_list_first(ended), *next; link; link = next) {
        goro_scheduler_unlock();
        if (wait)
            goro_thread_join(&goro_machine_of(link)->thread);
        bool joined = wait || goro_thread_try_join(&goro_machine_of(link)->thread);
        goro_scheduler_lock();
        next = goro_list_next(ended, link);
        if (joined) {
            goro_list_remove(ended, link);
            goro_list_append(&free_machines, link);
            goro_suspect_deadlock();
        }
    }
    bool all = goro_list_empty(ended);
    goro_scheduler_unlock();
    return all;
}

void goro_workers_end_no_more(void) {
    int64_t deadline = goro_clock() + GORO_SECOND; // A destructor may never return.
    goro_scheduler_lock();
    threads_stay = true;
    for (unsigned step = 0; !goro_list_empty(&scheduler->ended_machines) && goro_clock() < deadline;) {
        goro_caretaker_wake_locked();
        goro_scheduler_unlock();
        goro_backoff(&step);
        goro_scheduler_lock();
    }
    goro_scheduler_unlock();
}

void goro_rouse_idle_workers(void) {
    struct goro_list *idle = &scheduler->idle_processors;
    for (struct goro_link *link = goro_list_first(idle); link; link = goro_list_next(idle, link)) {
        struct goro_machine *m = goro_processor_of(link)->machine;
        if (m && !m->current && goro_worker_is_one_too_many(m))
            goro_scheduler_ring(&m->bell);
    }
    goro_rouse_spare_workers();
}

void goro_rouse_spare_workers(void) {
    struct goro_list *spares = &scheduler->spare_machines;
    for (struct goro_link *link = goro_list_first(spares); link; link = goro_list_next(spares, link))
        goro_scheduler_ring(&goro_machine_of(link)->bell);
}
