#include "sched/switch.h"

#include "core/hooks.h"
#include "core/scheduler.h"
#include "frames/errno_address.h"
#include "memory/stack.h"
#include "sched/run.h"

void *goro_take_context(struct goro_machine *m, struct goro_goroutine *g) {
    if (!g->stack) {
        if (g->stack_size || !m->processor->caches.stack_count)
            return NULL;
        goro_goroutine_prepare(m, g, goro_stack_take(m, 0));
    }
    struct goro_saved_context *context = load_acquire(&g->context); // Pairs with goro_context_switch.
    if (!context)
        return NULL;
    store_relaxed(&g->context, NULL);
    compiler_barrier(); // See memory/guard.c.
    if (!load_relaxed(&goro_scheduler.has_barrier))
        full_fence();
    if (unlikely(load_relaxed(&g->check_guard)))
        goro_guard_restore(g);
    if (context->errno_mark && context->errno_mark != m->errno_mark)
        goro_move_errno(g, context, m->errno_location);
    return context;
}

static _Atomic(void *) *place_to_save(struct goro_machine *m, _Atomic(void *) *save) {
    return save ? save : &m->plain_goroutine.context;
}

int goro_switch_to_goroutine(struct goro_machine *m, _Atomic(void *) *save, struct goro_goroutine *next,
                             void *context) {
    goro_set_current(m, goro_processor_or_outside(m), next);
    if (unlikely(goro_observing(GORO_OBSERVE_ANY))) {
        goro_trace(GORO_EVENT_RUN, m, next);
        if (goro_observing(GORO_OBSERVE_MEMORY))
            goro_hook_switch(m, next);
    }
    return goro_context_switch(place_to_save(m, save), context, next->result, &m->in_runtime, m->errno_mark);
}

int goro_switch_to_scheduler(struct goro_machine *m, _Atomic(void *) *save, struct goro_goroutine *next) {
    m->picked = next;
    m->current = NULL;
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_switch(m, NULL);
    return goro_context_switch(place_to_save(m, save), load_relaxed(&m->scheduler_context), 0,
                               &m->unused_flag, m->errno_mark);
}

int goro_switch_away(struct goro_machine *m, _Atomic(void *) *save, struct goro_goroutine *next) {
    // A goroutine that has ended may have put its stack, which this runs on, in the cache.
    void *context = next && (save || next->stack) ? goro_take_context(m, next) : NULL;
    return context ? goro_switch_to_goroutine(m, save, next, context)
                   : goro_switch_to_scheduler(m, save, next);
}
