// Turns the observers on, and follows each goroutine through its life for the sanitizers and Valgrind.
//
// Each of them is told of a switch before it is made, since the switch itself is what leaves the runtime.
// Only the runtime's own frames run in between.
#include "core/hooks.h"

#include "core/scheduler.h"
#include "debug/replay.h"
#include "debug/shadow.h"
#include "os/errors.h"

#include <string.h>

unsigned goro_observers;

// The shadow of the goroutine whose stack the thread is on, and of one that has just left it for good.
static thread_local struct goro_shadow *running, *departed;

void goro_hook_initialize(void) {
    if (goro_settings.trace_path)
        goro_observers |= GORO_OBSERVE_TRACE;
    if (goro_races_initialize())
        goro_observers |= GORO_OBSERVE_RACES | GORO_OBSERVE_MEMORY;
    if (goro_memory_initialize())
        goro_observers |= GORO_OBSERVE_MEMORY;
    // The runtime will call the tool's malloc, whose locks a thread stopped by the signal could be holding.
    if (goro_observing(GORO_OBSERVE_MEMORY))
        goro_settings.preempt = false;
    if (goro_settings.seeded) {
        goro_observers |= GORO_OBSERVE_SEED;
        goro_replay_initialize();
    }
}

// Not inline, so that no caller keeps the address of a thread-local across a park.
GORO_NOINLINE struct goro_shadow *goro_own_shadow(void) {
    static thread_local struct goro_shadow of_plain_thread;
    struct goro_goroutine *g = goro_machine()->current;
    if (g->plain)
        g->observer = &of_plain_thread;
    return g->observer;
}

void goro_hook_created(struct goro_goroutine *g) {
    g->observer = goro_shadow_allocate(sizeof(struct goro_shadow));
    goro_race_release(g->observer); // Acquired at its first run.
}

void goro_hook_stack_taken(struct goro_goroutine *g, struct goro_stack *stack) {
    GORO_KEEP_ERRNO;
    struct goro_shadow *shadow = g->observer;
    shadow->stack = stack;
    if (goro_machine()->own_thread) // Every tool knows a thread's real stack.
        return;
    if (goro_observing(GORO_OBSERVE_RACES))
        goro_races_forget_stack(stack);
    goro_memory_begin(shadow);
}

GORO_NOINLINE void goro_hook_switch(struct goro_machine *m, struct goro_goroutine *next) {
    GORO_KEEP_ERRNO;
    struct goro_shadow *from = departed = running;
    running = next ? next->observer : NULL;
    goro_memory_switch(m, from, running);
    if (goro_observing(GORO_OBSERVE_RACES))
        goro_races_switch(m, next);
}

void goro_hook_unparked(struct goro_goroutine *g) {
    if (goro_observing(GORO_OBSERVE_MEMORY))
        goro_edges_collect(goro_own_shadow());
    if (goro_observing(GORO_OBSERVE_SEED) && g->plain)
        goro_replay_plain_resumed();
}

void goro_hook_ended(struct goro_goroutine *g) {
    goro_race_release(&goro_scheduler); // For go_shutdown.
    // A pointer left in a free record would hide a leak.
    goro_races_ignore_begin();
    memset(g->inline_call, 0, sizeof g->inline_call);
    goro_races_ignore_end();
    g->epilogue_argument = g->observer = NULL;
    goro_memory_will_end();
}

GORO_NOINLINE void goro_hook_stack_vacated(void) {
    if (goro_observing(GORO_OBSERVE_RACES))
        goro_races_end(departed);
    goro_memory_end(departed);
    goro_shadow_free(departed);
    departed = NULL;
}
