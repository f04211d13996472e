// C code cannot move to another thread at an arbitrary instruction: it may hold a libc lock, or the address
// of a thread-local. So a preempted goroutine keeps its thread, which sleeps in the signal's handler, and the
// P moves on. Resuming it means giving that thread a P.
//
// A loan is a preemption that does not end the slice. The monitor makes one when an event has woken a
// goroutine and every P is stuck. The lender goes to the front of the list, and has the P back as soon as
// that goroutine, and any that it wakes, wait again.
#include "dispatch/preempt.h"

#include "core/hooks.h"
#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "dispatch/share.h"
#include "os/errors.h"

#include <sys/syscall.h>
#include <unistd.h>

static struct goro_scheduler *const scheduler = &goro_scheduler;

static struct goro_machine *first_preempted(void) {
    return goro_machine_of(goro_list_first(&scheduler->preempted_machines));
}

void goro_preempted_add(struct goro_machine *m, int64_t slice_end) {
    goro_machine_change(m, GORO_MACHINE_PREEMPTED);
    (slice_end ? goro_list_prepend : goro_list_append)(&scheduler->preempted_machines, &m->link);
    add_relaxed(&scheduler->preempted_count, 1);
    m->slice_end = slice_end;
}

void goro_preempted_remove(struct goro_machine *m) {
    if (m->state != GORO_MACHINE_PREEMPTED)
        return;
    goro_machine_change(m, GORO_MACHINE_DETACHED);
    goro_list_remove(&scheduler->preempted_machines, &m->link);
    add_relaxed(&scheduler->preempted_count, -1);
}

void goro_resume_preempted(struct goro_processor *p) {
    struct goro_machine *m = first_preempted();
    goro_preempted_remove(m);
    if (!m->slice_end)
        m->slice_end = goro_clock() + GORO_TIME_SLICE;
    store_relaxed(&p->resumed_switch, load_relaxed(&p->switches) + 1);
    // It resumes in mid-turn and will not serve the P's timers, so the monitor should at once.
    store_relaxed(&p->events_served_at, 0);
    p->queue.serving = GORO_LANE_PREEMPTED;
    goro_processor_grant(p, m);
}

void goro_release_preempted(void) {
    for (struct goro_machine *m; (m = first_preempted());) {
        goro_preempted_remove(m);
        goro_stop_when_computing(m);
        goro_scheduler_ring(&m->bell);
    }
}

// With equal shares, jobs that outlast a slice would be started faster than they end, and each holds a
// thread. So when one gives its thread up, the lane that it came from waits while the other threads have a
// part of a slice each. That lane then adds no more, so the wait ends. Endless loops hold no lane back.
void goro_preempted_finished(struct goro_processor *p, enum goro_lane origin) {
    int64_t time = load_relaxed(&scheduler->preempted_count) * GORO_TIME_SLICE / GORO_THREADS_PER_SLICE;
    if (!goro_is_woken_lane(origin))
        goro_put_behind(p, origin, GORO_LANE_PREEMPTED, time);
}

void goro_loan_begin(struct goro_processor *p, struct goro_machine *lender, int64_t slice_end) {
    add_relaxed(&scheduler->loans, 1);
    goro_preempted_add(lender, slice_end);
    goro_round_end(p, goro_clock());
    p->loan.lender_lane = p->queue.serving;
    p->queue.serving = GORO_NO_LANE;
    store_relaxed(&p->loan.since, p->now);
    goro_processor_find_thread(p);
}

bool goro_loan_end(struct goro_processor *p) {
    int64_t since = load_relaxed(&p->loan.since);
    if (!since)
        return false;
    store_relaxed(&p->loan.since, 0);
    // The lender keeps the P for as long as it went without, so a flood of events takes at most half of the
    // time.
    store_relaxed(&p->loan.next_at, p->now + goro_min(p->now - since, GORO_TIME_SLICE));
    if (!first_preempted() || !first_preempted()->slice_end) // Another P has resumed it.
        return false;
    goro_resume_preempted(p);
    p->queue.serving = p->loan.lender_lane;
    p->queue.lane_advanced = false;
    return true;
}

static void give_up_processor(struct goro_machine *m) {
    struct goro_processor *p = goro_machine_disown(m);
    add_relaxed(&scheduler->preemptions, 1);
    goro_trace_loss(GORO_EVENT_PREEMPT, m, p);
    goro_preempted_add(m, 0);
    goro_processor_hand_on(m, p);
}

void goro_preempt_self(struct goro_machine *m) {
    goro_scheduler_lock();
    goro_machine_refresh(m);
    bool asked = atomic_fetch_and(&m->attention, ~(uint32_t)GORO_ATTEND_STOP) & GORO_ATTEND_STOP;
    if (!load_relaxed(&scheduler->exiting)) {
        if (m->state == GORO_MACHINE_HOLDING && asked && goro_turn_is_overdue(m->processor))
            give_up_processor(m);
        else if (m->state == GORO_MACHINE_DETACHED && !goro_machine_acquire(m))
            goro_preempted_add(m, 0);
        if (m->state == GORO_MACHINE_PREEMPTED)
            goro_wake_processor_locked();
    }
    while (m->state == GORO_MACHINE_PREEMPTED) {
        m->was_preempted |= !m->slice_end;
        goro_scheduler_unlock();
        goro_hook_unwind_if_asked(m, false);
        goro_bell_wait(&m->bell, GORO_NEVER);
        goro_scheduler_lock();
    }
    goro_machine_refresh(m);
    goro_forget_requests(m);
    goro_scheduler_unlock();
}

static void answer_alarm(struct goro_machine *m) {
    if (!load_relaxed(&m->in_runtime))
        goro_hook_unwind_if_asked(m, true);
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

static void on_alarm(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    struct goro_machine *m = goro_machine();
    if (!m || m->role != GORO_MACHINE_WORKER || load_relaxed(&m->attention) & GORO_ATTEND_FORKED)
        return;
    m->signal_context = context;
    answer_alarm(m);
    m->signal_context = NULL;
}

static bool handler_is(const void *handler) {
    struct sigaction present;
    return sigaction(GORO_PREEMPT_SIGNAL, NULL, &present) == 0 && (const void *)present.sa_handler == handler;
}

void goro_preemption_start(void) {
    // While it sleeps in the handler, the thread takes none of the program's signals.
    struct sigaction action = {.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    if (goro_settings.preempt && handler_is(SIG_DFL))
        sigaction(GORO_PREEMPT_SIGNAL, &action, NULL);
}

static bool set_alarm(struct goro_machine *m, int64_t cpu_time) {
    return handler_is(on_alarm) && goro_alarm_set(&m->thread.alarm, cpu_time, m == goro_machine());
}

bool goro_stop_soon(struct goro_machine *m) {
    return goro_settings.alarms && set_alarm(m, 1);
}

bool goro_stop_when_computing(struct goro_machine *m) {
    return goro_settings.alarms && set_alarm(m, GORO_GRACE);
}

bool goro_stop_soon_regardless(struct goro_machine *m) {
    return set_alarm(m, 1);
}

void goro_interrupt(struct goro_machine *m) {
    GORO_KEEP_ERRNO;
    if (handler_is(on_alarm) && !load_relaxed(&m->thread.alarm.muted))
        syscall(SYS_tgkill, getpid(), m->thread.id, GORO_PREEMPT_SIGNAL);
}
