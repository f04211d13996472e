// C code cannot move to another thread at an arbitrary instruction: it may hold a libc lock, or the address
// of a thread-local. So a preempted goroutine keeps its thread, which sleeps in the signal's handler, and the
// P moves on. Resuming it means giving that thread a P.
//
// A P's time alternates between its queue and the preempted threads. Each of those costs a thread, so when
// there are many, and they do finish, they get the larger share.
#include "sched/preempt.h"

#include "os/errors.h"
#include "sched/enter.h"
#include "sched/hooks.h"
#include "sched/idle.h"
#include "sched/processor.h"

// Preempted threads get one slice for each this many of them, for every slice of the queue's.
enum { THREADS_PER_SLICE = 16 };

// If none has finished for this long, favouring them frees no thread.
#define FINISHING_WINDOW GORO_SECOND

// More CPU than a goroutine uses between one blocking call and the next.
#define DETACHED_ALLOWANCE (500 * GORO_MICROSECOND)

static struct goro_scheduler *const scheduler = &goro_scheduler;

void goro_preempted_add(struct goro_machine *m, int64_t slice_end) {
    (slice_end ? goro_list_prepend : goro_list_append)(&scheduler->preempted_machines, &m->link);
    add_relaxed(&scheduler->preempted_count, 1);
    m->preempted = m->detached = true;
    m->slice_end = slice_end;
}

void goro_preempted_remove(struct goro_machine *m) {
    if (!m->preempted)
        return;
    goro_list_remove(&scheduler->preempted_machines, &m->link);
    add_relaxed(&scheduler->preempted_count, -1);
    m->preempted = false;
}

void goro_resume_preempted(struct goro_processor *p) {
    struct goro_machine *m = goro_machine_of(goro_list_first(&scheduler->preempted_machines));
    goro_preempted_remove(m);
    if (!m->slice_end)
        m->slice_end = goro_clock() + GORO_TIME_SLICE;
    store_relaxed(&p->chores.lent_until, 0);
    store_relaxed(&p->resumed_switch, load_relaxed(&p->switches) + 1);
    p->search.idle_since = 0;
    goro_processor_grant(p, m);
}

void goro_thaw_preempted(void) {
    for (struct goro_machine *m; (m = goro_machine_of(goro_list_first(&scheduler->preempted_machines)));) {
        goro_preempted_remove(m);
        goro_stop_when_computing(m);
        goro_scheduler_ring(&m->bell);
    }
}

static void begin_phase(struct goro_processor *p, bool preempted, int64_t now) {
    int64_t slices = 1;
    if (preempted && now - load_relaxed(&scheduler->preempted_finished_at) < FINISHING_WINDOW)
        slices = goro_max(1, load_relaxed(&scheduler->preempted_count) / THREADS_PER_SLICE);
    p->chores.preempted_phase = preempted;
    p->chores.phase_end = now + slices * GORO_TIME_SLICE;
}

bool goro_is_preempted_turn(struct goro_processor *p) {
    int64_t now = goro_clock();
    if (now >= p->chores.phase_end)
        begin_phase(p, !p->chores.preempted_phase, now);
    return p->chores.preempted_phase;
}

void goro_give_way_to_preempted(struct goro_processor *p) {
    begin_phase(p, true, goro_clock());
    p->budget = 0;
}

static void give_up_processor(struct goro_machine *m) {
    struct goro_processor *p = goro_machine_disown(m);
    if (!load_relaxed(&scheduler->preempted_count))
        begin_phase(p, false, goro_clock());
    add_relaxed(&scheduler->preemptions, 1);
    goro_trace_loss(GORO_EVENT_PREEMPT, m, p);
    goro_preempted_add(m, 0);
    goro_processor_hand_on(m, p, goro_is_preempted_turn(p));
}

void goro_preempt_self(struct goro_machine *m) {
    goro_scheduler_lock();
    goro_machine_refresh(m);
    bool asked = atomic_fetch_and(&m->attention, ~(uint32_t)GORO_ATTEND_STOP) & GORO_ATTEND_STOP;
    if (!load_relaxed(&scheduler->exiting) && (asked || (!m->processor && !m->preempted))) {
        if (m->processor)
            give_up_processor(m);
        else if (!goro_machine_acquire(m))
            goro_preempted_add(m, 0);
        if (m->preempted)
            goro_wake_processor_locked();
    }
    while (m->preempted) {
        m->was_preempted = true;
        goro_scheduler_unlock();
        goro_hook_answer(m, false);
        goro_bell_wait(&m->bell, GORO_NEVER);
        goro_scheduler_lock();
    }
    goro_machine_refresh(m);
    goro_forget_requests(m);
    goro_scheduler_unlock();
}

static void on_alarm(int signal) {
    (void)signal;
    struct goro_machine *m = goro_machine();
    if (!m || m->role != GORO_MACHINE_WORKER || scheduler->forked)
        return;
    if (!load_relaxed(&m->in_runtime))
        goro_hook_answer(m, true);
    uint32_t attention = load_relaxed(&m->attention);
    if (!(attention & (GORO_ATTEND_STOP | GORO_ATTEND_GRANT | GORO_ATTEND_DETACHED)))
        return;
    GORO_KEEP_ERRNO;
    if (!load_relaxed(&m->in_runtime)) {
        store_relaxed(&m->in_runtime, true);
        full_fence();
        goro_preempt_self(m);
        goro_leave(m);
    } else if (m->current) {
        // It may hold a runtime lock. It stops at its next call, or at the next tick.
        if (attention & GORO_ATTEND_DETACHED)
            atomic_fetch_or(&m->attention, GORO_ATTEND_STOP);
        goro_stop_soon(m);
    }
}

static bool handler_is(void (*handler)(int)) {
    struct sigaction present;
    return sigaction(GORO_PREEMPT_SIGNAL, NULL, &present) == 0 && present.sa_handler == handler;
}

void goro_preemption_start(void) {
    // While it sleeps in the handler, the thread takes none of the program's signals.
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    if (goro_settings.preempt && handler_is(SIG_DFL))
        sigaction(GORO_PREEMPT_SIGNAL, &action, NULL);
}

bool goro_stop_soon(struct goro_machine *m) {
    return handler_is(on_alarm) && goro_thread_set_alarm(&m->thread, 1);
}

bool goro_stop_when_computing(struct goro_machine *m) {
    return handler_is(on_alarm) && goro_thread_set_alarm(&m->thread, DETACHED_ALLOWANCE);
}
