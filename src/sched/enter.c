#include "sched/enter.h"

#include "base/print.h"
#include "sched/hooks.h"
#include "sched/machine.h"
#include "sched/preempt.h"
#include "sched/processor.h"
#include "sched/switch.h"

_Thread_local struct goro_machine *goro_this_machine __attribute__((tls_model("initial-exec"), used));
// Its name for the code in <goro/inline.h>.
extern _Thread_local void *go_this_machine
    __attribute__((alias("goro_this_machine"), visibility("default"), used));

static uint32_t announce(struct goro_machine *m) {
    store_relaxed(&m->in_runtime, true);
    compiler_barrier();
    if (load_relaxed(&m->attention) & GORO_ATTEND_FENCE)
        full_fence();
    return load_relaxed(&m->attention);
}

static struct goro_machine *attend(bool can_block) {
    struct goro_machine *m = goro_machine();
    if (unlikely(goro_scheduler.forked))
        goro_fatal(
            "goro was called in the child of a fork, which has none of its threads; the child may only "
            "exec or _exit");
    if (unlikely(!m))
        m = goro_adopt_plain_thread();
    uint32_t attention = announce(m);
    if (m->role != GORO_MACHINE_WORKER)
        return m;

    if (attention & GORO_ATTEND_GRANT || (can_block && !m->processor)) {
        goro_scheduler_lock();
        if (m->granted || (m->preempted && !can_block))
            goro_machine_refresh(m);
        else
            goro_machine_acquire(m);
        goro_scheduler_unlock();
    }
    if (can_block && (!m->processor || attention & (GORO_ATTEND_YIELD | GORO_ATTEND_STOP))) {
        goro_yield(m);
        return attend(false);
    }
    if (attention & GORO_ATTEND_CHORES) {
        atomic_fetch_and(&m->attention, ~(uint32_t)GORO_ATTEND_CHORES);
        if (m->processor)
            m->processor->budget = 0;
    }
    if (attention & GORO_ATTEND_STOP)
        goro_preempt_self(m);
    return m;
}

struct goro_machine *goro_enter_slowly(bool can_block) {
    struct goro_machine *m = attend(can_block);
    if (unlikely(goro_observing(GORO_OBSERVE_REPLAY))) {
        if (goro_hook_give_way(m, can_block))
            m = attend(false);
        goro_hook_reseed(m);
    }
    return m;
}
