// Such a goroutine is queued like any other. The M that first picks it, its sponsor, asks the caretaker for
// the thread and waits with its P. So goroutines start in the usual order, and a tree of them holds no more
// threads than it would stacks. If the thread is slow or refused, the sponsor goes on, and the thread queues
// the goroutine when it comes.
//
// The thread never leaves its real stack, where a collector or a virtual machine expects to find it. The
// goroutine's saved context is made in a frame near the top, and the switch to it abandons the frames below.
// Its last switch, to what would be the scheduler, lands in that frame too, and jumps back to the caller. So
// it starts and ends by the same code as any goroutine.
#include "sched/own_thread.h"

#include "core/hooks.h"
#include "dispatch/idle.h"
#include "goro.h"
#include "memory/stack.h"
#include "queue/shared_queue.h"
#include "sched/pinned.h"
#include "sched/run.h"
#include "sched/switch.h"

#include <setjmp.h>

// ThreadSanitizer would see races with what the thread wrote this far down its stack before the goroutine
// began.
enum { USED_BY_THREAD = 16 << 10 };

struct real_stack {
    struct goro_stack stack;
    struct goro_stack_chunk chunk;
    jmp_buf way_back;
};

static struct goro_scheduler *const scheduler = &goro_scheduler;

static bool thread_may_come(void) {
    return scheduler->machines_starting || goro_can_make_thread();
}

bool goro_own_thread_request(struct goro_machine *m, struct goro_goroutine *g) {
    // The wait is a turn like any other, but real time must not decide the order of a seeded run.
    int64_t end = goro_observing(GORO_OBSERVE_SEED) ? GORO_NEVER : goro_clock() + GORO_TIME_SLICE;
    goro_scheduler_lock();
    g->sponsor = m;
    goro_shared_append(GORO_THREADLESS, &g, 1);
    goro_caretaker_wake_locked();
    for (int64_t now; !load_relaxed(&g->machine) && thread_may_come() && (now = goro_clock()) < end;) {
        goro_scheduler_unlock();
        goro_machine_wait(m, goro_min(end, now + GORO_TIME_SLICE), GORO_NO_QUEUE);
        goro_scheduler_lock();
    }
    g->sponsor = NULL;
    bool has_come = load_relaxed(&g->machine) != NULL;
    goro_scheduler_unlock();
    return has_come;
}

void goro_own_thread_arrive(struct goro_machine *m) {
    struct goro_goroutine *g = m->current;
    goro_machine_change(m, GORO_MACHINE_DETACHED);
    store_relaxed(&g->machine, m); // Before any P can find it.
    if (g->sponsor) {
        goro_scheduler_ring(&g->sponsor->bell);
    } else {
        goro_shared_append(GORO_LANE_WOKEN, &g, 1);
        goro_wake_processor_locked();
    }
    if (!goro_list_empty(
            &scheduler->wanting_processors)) // The caretaker may have counted on this thread for one.
        goro_caretaker_wake_locked();
    goro_wait_until_picked(m, NULL);
}

[[noreturn]] static void come_back(void) {
    longjmp(container_of(goro_machine()->dead_stack, struct real_stack, stack)->way_back, 1);
}

// AddressSanitizer might move its locals off the stack.
[[noreturn]] GORO_NOINLINE __attribute__((no_sanitize_address)) static void start(struct goro_machine *m,
                                                                                  struct goro_stack *stack) {
    struct goro_goroutine *g = m->current;
    struct top {
        alignas(GORO_CACHE_LINE) struct goro_frame frame;
        alignas(16) struct goro_saved_context way_out;
    };
    size_t below = sizeof(struct goro_saved_context) + (g->call_is_separate ? g->separate_call->size : 0);
    size_t size = sizeof(struct top) + below + 2 * GORO_CACHE_LINE;
    char *room = __builtin_alloca(size + (goro_observing(GORO_OBSERVE_RACES) ? USED_BY_THREAD : 0));
    room += below + GORO_CACHE_LINE;
    struct top *top = (void *)(room + -(uintptr_t)room % GORO_CACHE_LINE);

    stack->frame = &top->frame;
    store_relaxed(&m->scheduler_context, goro_context_make(&top->way_out + 1, come_back));
    goro_goroutine_prepare(m, g, stack);
    struct goro_saved_context *context = goro_take_context(m, g);
    if (m->first)
        goro_context_save_float_mode(&context->float_mode);
    goro_switch_to_goroutine(m, NULL, g, context);
    __builtin_unreachable();
}

__attribute__((no_sanitize_address)) void goro_own_thread_run(struct goro_machine *m) {
    struct real_stack real = {
        .stack = {.bottom = m->thread.stack_bottom, .chunk = &real.chunk},
        .chunk = {.stack_size = m->thread.program_stack_size, .has_marked_guards = true}};
    m->own_thread = true;
    m->thread_locks = m->pins = 1;
    if (!setjmp(real.way_back))
        start(m, &real.stack);

    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_stack_vacated();
    m->dead_stack = NULL;
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS); // A dump may still be copying the stack.
    goro_spin_unlock(&goro_stack_lock);
}
