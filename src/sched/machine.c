#include "sched/machine.h"

#include "base/print.h"
#include "os/errors.h"
#include "sched/caretaker.h"
#include "sched/goroutine.h"
#include "sched/lock.h"
#include "sched/preempt.h"
#include "sched/processor.h"
#include "sched/runtime.h"
#include "sched/schedule.h"
#include "sched/timer.h"

#include <stdlib.h>
#include <unistd.h>

#define SPARE_LIFETIME (2 * GORO_SECOND)
#define STAND_IN_INTERVAL (10 * GORO_MILLISECOND)

// Present in programs that use C++.
extern struct goro_exceptions *cxx_exceptions(void) __asm__("__cxa_get_globals") __attribute__((weak));

int goro_machines_starting;
struct goro_list goro_exited_machines;

static struct goro_scheduler *const scheduler = &goro_scheduler;

// The caretaker's. Records are never freed, so that a late ring or a look by the monitor is harmless.
static struct goro_list free_machines;

static pthread_key_t plain_thread_key;

void goro_machine_init(struct goro_machine *m, enum goro_machine_role role) {
    static struct goro_exceptions none;
    *m = (struct goro_machine){.role = (uint8_t)role, .bias = &m->no_bias, .exceptions = &none};
    goro_bias_init(&m->no_bias, 0);
    store_relaxed(&m->in_runtime, true);
    store_relaxed(&m->attention, GORO_ATTEND_DETACHED | (scheduler->has_barrier ? 0 : GORO_ATTEND_FENCE) |
                                     (goro_observing(GORO_OBSERVE_ANY) ? GORO_ATTEND_OBSERVED : 0));
    m->random = goro_settings.seeded ? goro_settings.seed : (uint64_t)goro_clock() ^ (uintptr_t)m;
}

void goro_machine_bind(struct goro_machine *m) {
    m->errno_location = __errno_location();
    if (m->role == GORO_MACHINE_WORKER) {
        goro_thread_attach(&m->thread);
        if (cxx_exceptions)
            m->exceptions = cxx_exceptions();
    }
    goro_this_machine = m;
}

static struct goro_machine *allocate_machine(void) {
    GORO_KEEP_ERRNO;
    struct goro_machine *m = aligned_alloc(_Alignof(struct goro_machine), sizeof *m);
    if (m)
        goro_hook_keep(m);
    return m;
}

static void forget_plain_thread(void *record) {
    struct goro_machine *m = record;
    if (m->plain_frame.destroy_locals)
        m->plain_frame.destroy_locals(&m->plain_frame);
    goro_this_machine = NULL;
    goro_hook_let_go(m);
    free(m);
    if (!scheduler->forked)
        goro_caretaker_suspect_deadlock();
}

static void make_plain_thread_key(void) {
    if (pthread_key_create(&plain_thread_key, forget_plain_thread) != 0)
        goro_fatal("out of thread-specific keys (PTHREAD_KEYS_MAX)");
}

struct goro_machine *goro_adopt_plain_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    GORO_KEEP_ERRNO;
    goro_initialize();
    pthread_once(&once, make_plain_thread_key);
    struct goro_machine *m = allocate_machine();
    if (!m || pthread_setspecific(plain_thread_key, m) != 0)
        goro_fatal("out of memory for a thread's first call into goro");
    goro_machine_init(m, GORO_MACHINE_PLAIN);
    m->current = &m->plain_goroutine;
    m->current->plain = true;
    store_relaxed(&m->current->machine, m);
    goro_machine_bind(m);
    return m;
}

bool goro_machine_wait(struct goro_machine *m, int64_t deadline, struct pollfd *watched, size_t count) {
    if (likely(!load_relaxed(&scheduler->unattended)))
        return goro_bell_poll(&m->bell, deadline, watched, count);
    bool rung =
        goro_bell_poll(&m->bell, goro_min(deadline, goro_clock() + STAND_IN_INTERVAL), watched, count);
    goro_stand_in_for_helpers();
    return rung;
}

void goro_unlock_to_sleep(void) {
    bool last_awake = scheduler->monitor_dormant;
    goro_scheduler_unlock();
    if (last_awake)
        goro_caretaker_suspect_deadlock();
}

static void release_locked(struct goro_machine *m) {
    goro_preempted_remove(m);
    if (m->granted)
        goro_processor_hand_on(m, goro_machine_disown(m), false);
}

void goro_machine_release(struct goro_machine *m) {
    goro_scheduler_lock();
    release_locked(m);
    goro_scheduler_unlock();
}

static bool is_one_too_many(struct goro_machine *m) {
    return !m->first && scheduler->machine_count > scheduler->machine_limit;
}

bool goro_machine_await_processor(struct goro_machine *m) {
    goro_scheduler_lock();
    m->detached = false;
    bool stays = !m->retiring;
    for (int64_t deadline = 0; stays && !goro_machine_acquire(m);) {
        if (!deadline)
            deadline = m->first ? GORO_NEVER : goro_clock() + SPARE_LIFETIME;
        stays = !load_relaxed(&scheduler->stopping) && !is_one_too_many(m) && goro_clock() < deadline;
        if (!stays)
            break;
        goro_list_prepend(&scheduler->spare_machines, &m->link); // The most recent first, so the rest expire.
        goro_unlock_to_sleep();
        goro_machine_wait(m, deadline, NULL, 0);
        goro_scheduler_lock();
        if (!m->granted)
            goro_list_remove(&scheduler->spare_machines, &m->link);
    }
    if (!stays) {
        release_locked(m);
        goro_list_remove(&scheduler->machines, &m->all);
        scheduler->machine_count--;
        if (m->first)
            goro_count_passive_threads(1);
        else
            goro_list_append(&goro_exited_machines, &m->link);
        goro_caretaker_wake_locked();
    }
    goro_forget_requests(m);
    goro_scheduler_unlock();
    return stays;
}

void goro_machine_run_first(struct goro_machine *m, struct goro_goroutine *g) {
    m->first = true;
    m->picked = m->current = g;
    goro_scheduler_lock();
    goro_list_append(&scheduler->machines, &m->all);
    scheduler->machine_count++;
    scheduler->under_main = true;
    if (!goro_machine_acquire(m)) { // The runtime was busy already. It starts as a goroutine that lost its P.
        m->detached = true;
        goro_stop_when_computing(m);
    }
    goro_scheduler_unlock();
    m->current = NULL;
    goro_schedule(m);
    for (;;) // Ending the process's first thread would confuse the tools that watch it.
        pause();
}

static void *run_machine(void *record) {
    struct goro_machine *m = record;
    goro_machine_bind(m);
    goro_thread_become_helper("goro");
    goro_scheduler_lock();
    goro_machines_starting--;
    goro_list_append(&scheduler->machines, &m->all);
    goro_machine_acquire(m);
    goro_scheduler_unlock();

    goro_schedule(m);
    goro_thread_detach(&m->thread);
    goro_this_machine = NULL;
    return NULL;
}

static void count_starting(int change) {
    goro_scheduler_lock();
    goro_machines_starting += change;
    scheduler->machine_count += change;
    goro_scheduler_unlock();
}

bool goro_machine_start(const sigset_t *mask) {
    struct goro_machine *m = goro_machine_of(goro_list_pop(&free_machines));
    if (!m && !(m = allocate_machine()))
        return false;
    goro_machine_init(m, GORO_MACHINE_WORKER);
    count_starting(1);
    if (goro_thread_create(&m->thread, mask, run_machine, m) == 0)
        return true;
    count_starting(-1);
    goro_list_append(&free_machines, &m->link);
    return false;
}

void goro_machines_join_exited(void) {
    for (;;) {
        goro_scheduler_lock();
        struct goro_machine *m = goro_machine_of(goro_list_pop(&goro_exited_machines));
        goro_scheduler_unlock();
        if (!m)
            return;
        goro_thread_join(&m->thread);
        goro_caretaker_suspect_deadlock();
        goro_bell_close(&m->bell);
        goro_list_append(&free_machines, &m->link);
    }
}

void goro_rouse_spare_machines(void) {
    struct goro_list *spares = &scheduler->spare_machines;
    for (struct goro_link *link = goro_list_first(spares); link; link = goro_list_next(spares, link))
        goro_scheduler_ring(&goro_machine_of(link)->bell);
}
