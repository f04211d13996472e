#include "sched/enter.h"

#include "core/hooks.h"
#include "dispatch/grant.h"
#include "dispatch/preempt.h"
#include "sched/exceptions.h"
#include "sched/machine.h"
#include "sched/switch.h"

static uint32_t announce(struct goro_machine *m) {
    store_relaxed(&m->in_runtime, true);
    compiler_barrier();
    if (load_relaxed(&m->attention) & GORO_ATTEND_FENCE)
        full_fence();
    return load_relaxed(&m->attention);
}

static struct goro_machine *attend(bool can_block) {
    struct goro_machine *m = goro_machine();
    if (unlikely(!m))
        m = goro_adopt_plain_thread();
    if (unlikely(load_acquire(&goro_scheduler.forked) || load_relaxed(&m->attention) & GORO_ATTEND_FORKED))
        goro_recover_from_fork(m);
    if (unlikely(load_relaxed(&m->attention) & GORO_ATTEND_CXX))
        goro_find_exception_records(m);
    uint32_t attention = announce(m);
    if (m->role != GORO_MACHINE_WORKER)
        return m;

    if (attention & GORO_ATTEND_GRANT || (can_block && !m->processor)) {
        goro_scheduler_lock();
        // One whose P is on loan has the rest of its slice to come, so it keeps its place and waits for that.
        bool lends = m->state == GORO_MACHINE_PREEMPTED && m->slice_end;
        if (m->state == GORO_MACHINE_PREEMPTED && (lends || !can_block))
            goro_machine_refresh(m);
        else
            goro_machine_acquire(m);
        goro_scheduler_unlock();
        if (lends) {
            goro_preempt_self(m);
            return attend(can_block);
        }
    }
    bool asked = attention & (GORO_ATTEND_YIELD | GORO_ATTEND_STOP);
    if (can_block && (asked || !m->processor)) {
        atomic_thread_fence(memory_order_acquire); // Pairs with goro_end_turn.
        bool overdue = asked && (!m->processor || goro_turn_is_overdue(m->processor));
        goro_yield(m, overdue ? GORO_LANE_BUSY : GORO_LANE_WOKEN);
        return attend(false);
    }
    if (attention & GORO_ATTEND_ROUND) {
        atomic_fetch_and(&m->attention, ~(uint32_t)GORO_ATTEND_ROUND);
        if (m->processor)
            m->processor->budget = 0;
    }
    if (attention & GORO_ATTEND_STOP)
        goro_preempt_self(m);
    return m;
}

struct goro_machine *goro_enter_slowly(bool can_block) {
    struct goro_machine *m = attend(can_block);
    if (unlikely(goro_observing(GORO_OBSERVE_SEED))) {
        if (goro_hook_give_way(m, can_block))
            m = attend(false);
        goro_hook_reseed(m);
    }
    return m;
}
