// Giving up the P: parking and yielding, for goroutines, pinned goroutines and plain threads.
#include "core/hooks.h"
#include "core/pins.h"
#include "dispatch/grant.h"
#include "dispatch/preempt.h"
#include "dispatch/ready.h"
#include "dispatch/share.h"
#include "events/timer.h"
#include "frames/foreign.h"
#include "goro.h"
#include "sched/enter.h"
#include "sched/exceptions.h"
#include "sched/pinned.h"
#include "sched/switch.h"
#include "sched/wait.h"
#include "sched/worker.h"

#include <limits.h>
#include <sched.h>

static GORO_NOINLINE int park_for(struct goro_machine *m, struct goro_goroutine *next) {
    struct goro_goroutine *g = m->current;
    if (next == g) {
        // Were these turns not counted, every round would learn a budget of one.
        add_relaxed(&m->processor->switches, 1);
        goro_trace(GORO_EVENT_RUN, m, g);
        return goro_carry_on(m);
    }
    g->saved_errno = *m->errno_location;
    // Reading the clock is too slow here. The P's `now` is old after a long turn, when the monitor's is
    // later.
    g->waiting_since = goro_max(goro_processor_or_outside(m)->now, goro_outside.now);
    return goro_switch_away(m, &g->context, next);
}

// If the caller's turn was the only one in its round, its length is known.
static void time_turn(struct goro_machine *m, struct goro_processor *p) {
    if (load_relaxed(&p->switches) - p->share.switches > 1 || goro_observing(GORO_OBSERVE_SEED))
        return;
    int64_t began = p->now;
    goro_round_end(p, goro_clock());
    goro_note_turn(m->current, p->now - began);
}

static GORO_NOINLINE int park_movable(struct goro_machine *m) {
    if (likely(goro_may_switch_directly(m)))
        return park_for(m, goro_run_queue_pop(m));
    if (m->processor)
        time_turn(m, m->processor);
    return park_for(m, NULL);
}

static int park_pinned(struct goro_machine *m) {
    if (m->processor && m->processor->budget <= 1)
        time_turn(m, m->processor);
    return goro_park_pinned(m);
}

static GORO_NOINLINE int park_with_exception(struct goro_machine *m) {
    struct goro_exceptions own[GORO_MOST_CXX_RUNTIMES];
    size_t count = goro_exceptions_take(m, own);
    int result = park_movable(m);
    goro_exceptions_restore(own, count);
    return result;
}

GORO_INLINE int park_unpinned(struct goro_machine *m) {
    return goro_has_exceptions(m) ? park_with_exception(m) : park_movable(m);
}

static GORO_NOINLINE int park_with_traits(struct goro_machine *m) {
    struct goro_own_traits own;
    if (!goro_unpin_traits(m, &own))
        return park_pinned(m);
    int result = park_unpinned(m);
    goro_suspect_traits(own.changed);
    goro_traits_restore(&own);
    return result;
}

static bool has_thread_to_spare(int most_pinned) {
    goro_scheduler_lock();
    bool has = goro_scheduler.machines_in[GORO_MACHINE_PINNED] <
               goro_min(most_pinned, goro_scheduler.machine_limit / 2);
    goro_scheduler_unlock();
    return has;
}

// Code without unwind tables hides whether another library is above it. Keeping the thread is safe either
// way, but a whole program may have been compiled so, and its crowds must not use up the threads.
GORO_INLINE bool frames_need_thread(struct goro_machine *m) {
    enum { MOST_PINNED = 256 };
    enum goro_frame_kind last = goro_walk_frames(m, GORO_CALLER_FRAME);
    return last == GORO_FRAME_OPAQUE ? has_thread_to_spare(MOST_PINNED) : last == GORO_FRAME_FOREIGN;
}

static GORO_NOINLINE int park_slowly(struct goro_machine *m) {
    if (m->role == GORO_MACHINE_PLAIN)
        return goro_park_plain_thread(m);
    goro_trace(GORO_EVENT_WAIT, m, m->current);
    // Each of a crowd may block a signal for good. Once threads run short, traits go with the goroutine.
    bool is_pinned = goro_is_pinned(m);
    if (goro_is_surely_pinned(m) || (is_pinned && has_thread_to_spare(INT_MAX)) || frames_need_thread(m))
        return park_pinned(m);
    return is_pinned ? park_with_traits(m) : park_unpinned(m);
}

// The common case of goro_take_context and goro_switch_away, with no call but the switch.
GORO_INLINE int switch_to(struct goro_machine *m, struct goro_processor *p, struct goro_goroutine *next) {
    struct goro_saved_context *context = likely(next) ? load_acquire(&next->context) : NULL;
    if (unlikely(!context) || unlikely(context->errno_mark != m->errno_mark))
        return park_for(m, next);
    store_relaxed(&next->context, NULL);
    compiler_barrier();
    if (unlikely(load_relaxed(&next->check_guard))) {
        store_relaxed(&next->context, context);
        return park_for(m, next);
    }
    struct goro_goroutine *g = m->current;
    g->saved_errno = *m->errno_location;
    g->waiting_since = p->now;
    p->budget--;
    goro_set_current(m, p, next);
    return goro_context_switch(&g->context, context, next->result, &m->in_runtime, m->errno_mark);
}

static GORO_NOINLINE int park_observed(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    int result = park_slowly(m);
    goro_hook_unparked(g);
    return result;
}

// Apart, so that a switch to run-next saves no registers. It releases the queue's lock.
static GORO_NOINLINE int park_for_lane(struct goro_machine *m, struct goro_processor *p,
                                       struct goro_bias *bias) {
    struct goro_goroutine *next = goro_lanes_take(&p->queue);
    goro_private_end(bias);
    return switch_to(m, p, next);
}

GORO_INLINE int park_quickly(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    struct goro_bias *bias = m->bias;
    if (unlikely(p->budget <= 1) || !goro_lock_if_private(bias, &p->queue.lock))
        return park_movable(m);
    struct goro_goroutine *next = goro_run_next_take(&p->queue);
    if (!next)
        return park_for_lane(m, p, bias);
    goro_private_end(bias);
    return switch_to(m, p, next);
}

static GORO_NOINLINE int park_after_walk(struct goro_machine *m) {
    return goro_walk_frames(m, GORO_CALLER_FRAME) == GORO_FRAME_OUTERMOST ? park_quickly(m) : park_slowly(m);
}

int goro_park(struct goro_machine *m) {
    goro_checked_assert(load_relaxed(&m->in_runtime) && !load_relaxed(&m->bias->busy));
    goro_checked_assert(!goro_holds_lock_from(GORO_RANK_OBJECT));
    goro_racy_point();
    if (unlikely(goro_needs_slow_park(m)))
        return goro_observing(GORO_OBSERVE_CALLS) ? park_observed(m) : park_slowly(m);
    return likely(goro_is_plainly_movable(m, GORO_CALLER_PLACE)) ? park_quickly(m) : park_after_walk(m);
}

int goro_yield(struct goro_machine *m, enum goro_lane lane) {
    struct goro_goroutine *g = m->current;
    struct goro_processor *p = m->processor;
    goro_trace(GORO_EVENT_YIELD, m, g);
    goro_goroutine_change(g, GORO_GOROUTINE_RUNNING, GORO_GOROUTINE_RUNNABLE);
    if (!p) {
        goro_enqueue_slowly(m, g, lane);
        return goro_park(m);
    }
    bool has_company = !goro_run_queue_empty(&p->queue);
    if (!has_company && goro_waiting_lanes(p)) {
        // What waits is in the shared queue or on preempted threads, where only a new round will find it.
        goro_put_behind(p, lane, GORO_LANE_PREEMPTED, GORO_ROUND);
        p->budget = 0;
    } else if (!has_company && goro_may_switch_directly(m)) {
        return park_for(m, g);
    }
    // It will be alone in its lane. If that stayed favoured, it would be picked again at once.
    if (!goro_lane_length(&p->queue, lane))
        goro_run_queue_favour(&p->queue, 0);
    goro_run_queue_append(m, lane, &g, 1);
    if (has_company) // If not, this P will pick it again, and there is nothing for another.
        goro_notify_local_work();
    return goro_park(m);
}

static GORO_NOINLINE void yield_slowly(void) {
    struct goro_machine *m = goro_enter();
    if (m->role == GORO_MACHINE_PLAIN) {
        if (unlikely(load_relaxed(&goro_scheduler.lacks_helpers)))
            goro_stand_in_if_due();
        goro_leave(m);
        sched_yield();
    } else {
        goro_yield(m, GORO_LANE_BUSY);
    }
}

// Trading places with another leaves as much work as there was, so nobody needs telling.
GORO_INLINE void yield_quickly(struct goro_machine *m) {
    struct goro_processor *p = m->processor;
    struct goro_run_queue *queue = &p->queue;
    struct goro_bias *bias = m->bias;
    if (likely(!goro_needs_slow_park(m) && p->budget > 1) && goro_lock_if_private(bias, &queue->lock)) {
        struct goro_goroutine *next = NULL;
        if (!load_relaxed(&queue->next) && goro_lane_is_next(queue, GORO_LANE_BUSY)) {
            goro_goroutine_change(m->current, GORO_GOROUTINE_RUNNING, GORO_GOROUTINE_RUNNABLE);
            next = goro_lane_rotate(queue, GORO_LANE_BUSY, m->current);
        }
        goro_private_end(bias);
        if (likely(next))
            return (void)switch_to(m, p, next);
    }
    goro_yield(m, GORO_LANE_BUSY);
}

static GORO_NOINLINE void yield_after_walk(struct goro_machine *m) {
    if (goro_walk_frames(m, GORO_CALLER_FRAME) == GORO_FRAME_OUTERMOST)
        yield_quickly(m);
    else
        goro_yield(m, GORO_LANE_BUSY);
}

void go_yield(void) {
    struct goro_machine *m = goro_try_enter();
    if (unlikely(!m))
        yield_slowly();
    else if (likely(goro_is_plainly_movable(m, GORO_CALLER_PLACE)))
        yield_quickly(m);
    else
        yield_after_walk(m);
}

static bool claim_for_deadline(struct goro_timer *timer) {
    struct goro_goroutine *g = container_of(timer, struct goro_goroutine, timer);
    __builtin_prefetch(g, 1);
    return goro_claim(g, timer);
}

static void wake_at_deadline(struct goro_machine *m, struct goro_timer *timer, int64_t when) {
    (void)when;
    goro_wake_later(m, container_of(timer, struct goro_goroutine, timer), -ETIMEDOUT);
}

void goro_wait_set_deadline(struct goro_machine *m, int64_t deadline) {
    static const struct goro_timer_kind kind = {.claim = claim_for_deadline, .fire = wake_at_deadline};
    goro_timer_start(m, &m->current->timer, &kind, goro_min(deadline, GORO_NEVER - 1));
}
