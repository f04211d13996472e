// A pinned goroutine's thread can run no other, but it can still do the scheduler's work. As it parks it
// picks the next goroutine itself, and passes the P straight to that one's thread or to a spare. If the P has
// nothing to run but has timers or descriptors, the thread sleeps with it, as any idle thread does. So a turn
// costs one change of thread at most, and a wait that the thread's own P ends costs none.
//
// Whoever picks a goroutine waits until it has a saved context or a `machine`. This thread sets `machine`
// before each sleep, and the picker clears it, both under the scheduler's lock. If the thread wakes with a P
// and has not been picked, it clears `machine` itself before it looks for work, so it never has two
// goroutines to run.
//
// All this is done on the goroutine's stack. A collector that stops the thread expects to find it there.
#include "sched/pinned.h"

#include "core/hooks.h"
#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "dispatch/preempt.h"
#include "dispatch/share.h"
#include "events/timer.h"
#include "memory/stack.h"
#include "sched/schedule.h"
#include "sched/switch.h"
#include "sched/wait.h"
#include "sched/worker.h"

int goro_park_plain_thread(struct goro_machine *m) {
    atomic_fetch_add(&goro_scheduler.parked_plain_threads, 1);
    if (!atomic_load(&goro_running) && !goro_nothing_is_pending()) // It may be waiting for a timer.
        goro_restart_if_shut_down(m);
    while (!goro_machine_await_ring(m, GORO_NEVER)) { // Its waker is the only one to ring.
    }
    m->ring_at_next_switch = false;
    atomic_fetch_sub(&goro_scheduler.parked_plain_threads, 1);
    return goro_carry_on(m);
}

// At the cap, the shared queue holds what cannot run. Taking that in would only disturb its order.
static bool is_work_stalled(void) {
    if (likely(!goro_shared_work()))
        return false;
    goro_scheduler_lock();
    bool stalled = !goro_can_get_thread();
    goro_scheduler_unlock();
    return stalled;
}

// Firing timers and polling take a few KiB of stack. ThreadSanitizer would take them for the goroutine's
// doing, and a seeded run picks in its own way.
static bool may_pick(struct goro_machine *m) {
    uintptr_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)m->current->stack->bottom;
    return m->processor && room >= GORO_MIN_STACK_SIZE &&
           !goro_observing(GORO_OBSERVE_RACES | GORO_OBSERVE_SEED) &&
           !load_relaxed(&goro_scheduler.lacks_helpers) && !is_work_stalled();
}

// A lookout must steal, which is for a thread that can run what it finds.
static bool should_sleep_with(struct goro_processor *p) {
    return !p->spinning &&
           (load_relaxed(&p->timers.earliest) != GORO_NEVER || goro_poller_has_waiters(&p->poller));
}

// True if another P has picked the goroutine meanwhile.
static bool sleep_with_processor(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    goro_scheduler_lock();
    store_relaxed(&g->machine, m);
    goro_scheduler_unlock();
    goro_processor_sleep(m, false);
    goro_hook_unwind_if_asked(m, false);
    goro_scheduler_lock();
    bool picked = !load_relaxed(&g->machine);
    store_relaxed(&g->machine, NULL);
    goro_scheduler_unlock();
    return picked;
}

// What the M's P runs next, which may be the caller. NULL if there is nothing, or it has given the P away.
static struct goro_goroutine *pick(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    if (goro_forget_requests(m))
        p->budget = 0;
    p->budget--;
    for (;;) {
        struct goro_goroutine *next = goro_find_work(m);
        if (next || !m->processor || !should_sleep_with(p))
            return next;
        if (sleep_with_processor(m))
            break;
    }
    if (p->spinning)
        goro_spinning_end(p);
    goro_round_end(p, goro_clock());
    return m->current;
}

// Under the scheduler's lock.
static void give_up_processor(struct goro_machine *m, struct goro_goroutine *next) {
    if (next && load_relaxed(&next->machine))
        goro_machine_pass_to_pinned(m, next);
    else if (next)
        goro_machine_pass_to_spare(m, next);
    else if (m->processor && m->processor->spinning)
        goro_processor_find_thread(goro_machine_disown(m));
    if (m->granted)
        goro_processor_hand_on(m, goro_machine_disown(m));
}

// When no thread can be had, each pinned turn would first wait for the monitor to see so. One such wait in a
// slice is enough for the caretaker to try again, or to warn.
static bool would_wait_in_vain(struct goro_processor *p) {
    return load_relaxed(&p->state) == GORO_PROCESSOR_WANTING && !goro_scheduler.machines_starting &&
           !goro_can_get_thread() && p->wanting_since - p->waited_in_vain_at < GORO_TIME_SLICE;
}

void goro_wait_until_picked(struct goro_machine *m, struct goro_processor *left) {
    goro_machine_change(m, GORO_MACHINE_PINNED);
    store_relaxed(&m->current->machine, m);
    if (left && would_wait_in_vain(left))
        goro_processor_do_without_thread(m, left);
    while (!m->granted) {
        goro_unlock_to_sleep();
        goro_hook_unwind_if_asked(m, false);
        goro_machine_await_ring(m, GORO_NEVER);
        goro_scheduler_lock();
    }
    goro_machine_refresh(m);
    goro_forget_requests(m);
}

int goro_park_pinned(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    int saved_errno = *m->errno_location;
    if (goro_is_waiting(load_relaxed(&g->state)))
        g->waiting_since = goro_clock();
    struct goro_goroutine *next = may_pick(m) ? pick(m) : NULL;
    if (next == g) {
        add_relaxed(&m->processor->switches, 1);
        goro_trace(GORO_EVENT_RUN, m, g);
    } else {
        goro_scheduler_lock();
        goro_preempted_remove(m);
        struct goro_processor *p = m->granted;
        give_up_processor(m, next);
        goro_machine_refresh(m);
        goro_wait_until_picked(m, p);
        goro_scheduler_unlock();
    }
    *m->errno_location = saved_errno;
    return goro_carry_on(m);
}
