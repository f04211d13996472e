#include "sched/run.h"

#include "arch/call.h"
#include "core/pins.h"
#include "core/scheduler.h"
#include "memory/stack.h"
#include "queue/run_queue.h"
#include "sched/exceptions.h"
#include "sched/record.h"
#include "sched/switch.h"

GORO_INLINE void move_in(struct goro_goroutine *g, struct goro_stack *stack) {
    *stack->frame = (struct goro_frame){.epilogue = g->epilogue,
                                        .epilogue_argument = g->epilogue_argument,
                                        .parent = g->parent,
                                        .counted = g->epilogue_counts};
    g->waiting_since = 0;
    store_relaxed(&stack->owner, g);
    g->stack = stack;
}

GORO_INLINE bool can_take_over(struct goro_goroutine *next, struct goro_stack *stack) {
    return !next->stack && !next->stack_size && !next->call_is_separate && stack->chunk->is_default_size;
}

GORO_INLINE void end_current(struct goro_machine *m) {
    goro_goroutine_change(m->current, GORO_GOROUTINE_RUNNING, GORO_GOROUTINE_FREE);
    goro_free_record(m, m->current);
    m->current = NULL;
    goro_count_goroutine(m, &goro_processor_or_outside(m)->counts.ended);
}

GORO_INLINE void pass_stack(struct goro_machine *m, struct goro_stack *stack,
                            struct goro_goroutine *successor) {
    move_in(successor, stack);
    goro_set_current(m, m->processor, successor);
    goro_context_reset_float_mode();
    goro_leave(m);
}

// A run of like goroutines goes fastest back to back on one stack. So if the lanes' next is a new one like
// the one that is ending, it takes over the stack and any counting epilogue, ahead of run-next. The budget
// bounds the run.
GORO_INLINE bool pass_stack_to_sibling(struct goro_stack *stack) {
    struct goro_machine *m = goro_enter();
    struct goro_processor *p = m->processor;
    struct goro_goroutine *sibling = NULL;
    if (likely(!goro_needs_slow_park(m) && p->budget > 1)) {
        goro_lock(m, &p->queue.lock);
        if (goro_open_lanes(&p->queue)) {
            enum goro_lane lane = goro_run_queue_lane(&p->queue);
            struct goro_deque *deque = &p->queue.lanes[lane];
            bool newest = goro_newest_goes_first(&p->queue, lane);
            struct goro_goroutine *next = *goro_deque_slot(deque, newest ? goro_deque_length(deque) - 1 : 0);
            if (can_take_over(next, stack) && next->epilogue == stack->frame->epilogue &&
                next->epilogue_argument == stack->frame->epilogue_argument &&
                (next->epilogue || next->parent == stack->frame->parent))
                sibling = goro_lane_serve(&p->queue, lane, newest);
        }
        goro_unlock(m, &p->queue.lock);
    }
    if (!sibling) {
        goro_leave(m);
        return false;
    }
    int counted = stack->frame->counted;
    p->budget--;
    end_current(m);
    pass_stack(m, stack, sibling);
    stack->frame->counted += counted;
    return true;
}

// Ends the running goroutine. With `at_base`, it returns if the next is a new one that takes over the stack.
GORO_INLINE void finish(struct goro_stack *stack, int result, bool at_base) {
    struct goro_frame *frame = stack->frame;
    if (unlikely(frame->destroy_locals))
        frame->destroy_locals(frame);
    if (at_base && (frame->counted || !frame->epilogue) && pass_stack_to_sibling(stack))
        return;
    if (frame->epilogue) {
        goro_epilogue *epilogue = frame->epilogue;
        frame->epilogue = NULL;
        epilogue(frame->epilogue_argument, frame->counted ? frame->counted : result);
    }

    struct goro_machine *m = goro_enter();
    struct goro_processor *p = m->processor;
    bool observed = goro_observing(GORO_OBSERVE_ANY);
    if (unlikely(observed)) {
        goro_trace(GORO_EVENT_END, m, m->current);
        if (goro_observing(GORO_OBSERVE_MEMORY))
            goro_hook_ended(m->current);
    }
    end_current(m);
    // What it leaves on the thread ends with the thread, unless that can be undone.
    m->ending =
        goro_has_exceptions(m) || (goro_is_pinned(m) && !goro_unpin_traits(m, &(struct goro_own_traits){}));

    struct goro_goroutine *next = NULL;
    if (likely(!m->ending && goro_may_switch_directly(m)))
        next = goro_run_queue_pop(m);
    if (at_base && next && can_take_over(next, stack) && likely(!observed)) {
        pass_stack(m, stack, next);
        return;
    }
    if (likely(!observed) && goro_stack_try_cache(p, stack))
        goro_switch_away(m, NULL, next);
    m->dead_stack = stack; // It can be shared only once this has left it.
    goro_switch_to_scheduler(m, NULL, next);
    __builtin_unreachable();
}

[[noreturn]] static void run_goroutines(void) {
    for (;;) {
        struct goro_goroutine *g = goro_machine()->current;
        struct goro_stack *stack = g->stack;
        const go_call *call = g->call_is_separate ? g->separate_call : (const go_call *)g->inline_call;
        finish(stack, goro_call_invoke(call), true);
    }
}

void goro_goroutine_exit(void) {
    finish(goro_machine()->current->stack, 0, false);
    __builtin_unreachable();
}

void goro_goroutine_prepare(struct goro_machine *m, struct goro_goroutine *g, struct goro_stack *stack) {
    char *top = (char *)stack->frame;
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_stack_taken(g, stack);
    if (unlikely(g->call_is_separate)) {
        go_call *call = g->separate_call;
        top -= goro_round_up(call->size, 16);
        goro_copy_call(top, call);
        g->separate_call = (go_call *)(void *)top;
        goro_free(m, call, call->size);
    }
    move_in(g, stack);
    store_release(&g->context, goro_context_make(top, run_goroutines)); // A dump may unwind from it.
}

bool goro_on_goroutine(void) {
    struct goro_machine *m = goro_machine();
    return m && m->current && m->current->stack;
}

struct goro_frame *goro_current_frame(void) {
    struct goro_machine *m = goro_machine();
    if (unlikely(!m))
        goro_leave(m = goro_enter());
    return likely(m->current->stack) ? m->current->stack->frame : &m->plain_frame;
}

uint64_t go_id(void) {
    return goro_on_goroutine() ? load_relaxed(&goro_machine()->current->id) : 0;
}

// A goroutine is counted as created before it is counted as ended, so reading the ends first never gives too
// few.
long go_count(void) {
    uint64_t total = 0;
    GORO_EACH_PROCESSOR(p) {
        total -= load_acquire(&p->counts.ended);
    }
    GORO_EACH_PROCESSOR(p) {
        total += atomic_load(&p->counts.created);
    }
    return (long)total;
}
