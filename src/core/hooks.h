// The one way from the lower layers into src/debug. Callers test goro_observing first; while it is true for
// anything, every M has GORO_ATTEND_OBSERVED set, so paths behind goro_try_enter need no test.
#pragma once

#include "core/processor.h"

struct goro_channel;

enum goro_observer {
    GORO_OBSERVE_RACES = 1 << 0,  // ThreadSanitizer. It implies the next.
    GORO_OBSERVE_MEMORY = 1 << 1, // Any sanitizer, or Valgrind.
    GORO_OBSERVE_TRACE = 1 << 2,
    GORO_OBSERVE_SEED = 1 << 3,
    GORO_OBSERVE_CALLS = GORO_OBSERVE_MEMORY | GORO_OBSERVE_SEED,
    GORO_OBSERVE_ANY = (1 << 4) - 1,
};

// Set once, by goro_hook_initialize.
extern GORO_HIDDEN unsigned goro_observers;

GORO_INLINE bool goro_observing(unsigned observers) {
    return (goro_observers & observers) != 0;
}

// Called once, outside the runtime, after the settings are read.
void goro_hook_initialize(void);

// Edges of the memory model: what came before a release of `object` happens before a later acquire of it.
void goro_hook_release(const void *object);
void goro_hook_acquire(const void *object);

GORO_INLINE void goro_race_release(const void *object) {
    if (unlikely(goro_observing(GORO_OBSERVE_RACES)))
        goro_hook_release(object);
}

GORO_INLINE void goro_race_acquire(const void *object) {
    if (unlikely(goro_observing(GORO_OBSERVE_RACES)))
        goro_hook_acquire(object);
}

// Fires a timer so that ThreadSanitizer sees no order between it and others that this thread fires.
void goro_hook_fire(struct goro_machine *m, const struct goro_timer_kind *kind, struct goro_timer *timer,
                    int64_t when);

// The hooks from here to goro_hook_slab_unmapped are for GORO_OBSERVE_MEMORY.

// Stand in for the pool under a memory checker, which must see each object.
void *goro_hook_allocate(size_t size);
void *goro_hook_allocate_object(size_t size); // It has a seal, as if from an earlier use.
void goro_hook_free(void *block);
typedef void goro_object_visitor(void *object);
void goro_hook_each_object(unsigned kind, goro_object_visitor *visit); // See goro_each_object.

// Has the checker report `object`, which may be NULL, if it has been freed. It cannot see our own loads.
void goro_hook_check(const void *object);

GORO_INLINE void goro_check_alive(const void *object) {
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_check(object);
}

// A goroutine's life. The first two come before anything else sees `g` or writes to `stack`.
void goro_hook_created(struct goro_goroutine *g);
void goro_hook_stack_taken(struct goro_goroutine *g, struct goro_stack *stack);
void goro_hook_ended(struct goro_goroutine *g);
void goro_hook_stack_vacated(void); // On the same thread, once it is on its own stack.

// The last call before a switch to `next`, or to the M's own stack if that is NULL.
void goro_hook_switch(struct goro_machine *m, struct goro_goroutine *next);

// Stand in for goro_channel_put and goro_channel_get.
int goro_hook_put(struct goro_channel *channel, const void *element, struct goro_goroutine **woken);
int goro_hook_get(struct goro_channel *channel, void *out, struct goro_goroutine **woken);

// The caller is about to queue on `channel`, whose lock it holds; or, with NULL, on those of a select.
void goro_hook_queueing(struct goro_channel *channel);

// The caller receives the end of a closed channel; or, as its closer, gives it to a waiter. Both zero `out`,
// which may be NULL.
void goro_hook_get_end(struct goro_channel *channel, void *out);
void goro_hook_give_end(struct goro_channel *channel, struct goro_goroutine *waiter, void *out);

// The last reference has gone, and the caller takes what is left in the buffer; and the channel is to be
// freed.
void goro_hook_channel_drained(struct goro_channel *channel);
void goro_hook_channel_freed(struct goro_channel *channel);

// The runtime owns `block`, from malloc, but points only into its middle, which Valgrind would call a leak.
// goro_hook_free also lets go.
void goro_hook_keep(void *block);
void goro_hook_let_go(void *block);

// Clears what lies just below the caller on its stack, where a stale pointer could hide a leak.
void goro_hook_wipe_stack(void);

// Between these two the caller searches another goroutine's frames, parts of which have never been written.
void goro_hook_search_begins(void);
void goro_hook_search_ends(void);

// The caller is about to leave frames without returning from them.
void goro_hook_abandon_frames(void);

GORO_INLINE void goro_abandon_frames(void) {
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_abandon_frames();
}

// The pool's memory, which may hold the only pointer to an object.
void goro_hook_slab_mapped(const void *slab, size_t size);
void goro_hook_slab_unmapped(const void *slab, size_t size);

// For GORO_OBSERVE_CALLS: the caller's park has returned.
void goro_hook_unparked(struct goro_goroutine *g);

// The hooks from here to goro_hook_plain_woken are for GORO_OBSERVE_SEED.

// The virtual clock, and the real time at which it will show `when` if it does not jump.
int64_t goro_hook_now(void);
int64_t goro_hook_real_time(int64_t when);

// On entering: perhaps lets others run first. If so, it returns true, outside the runtime.
bool goro_hook_give_way(struct goro_machine *m, bool can_block);

// Draws the state of the M's own generator, so that its choices do not depend on which thread it is.
void goro_hook_reseed(struct goro_machine *m);

// Draws what the P runs next, moving the clock if need be. NULL if the P must wait for something outside.
struct goro_goroutine *goro_hook_pick(struct goro_machine *m);

// Whether the monitor must leave the P, found in `state`, alone. It may bring `*deadline` forward.
bool goro_hook_leave_alone(struct goro_processor *p, int state, int64_t now, int64_t *deadline);

// A plain thread's wait has been ended.
void goro_hook_plain_woken(void);

// The program has failed. Safe in a signal handler.
void goro_hook_print_seed(void);

// Prints the caller's stack, or `all` goroutines, as the process ends. `signal_context` is a handler's third
// argument, or NULL.
void goro_hook_print_stacks(bool all, void *signal_context);

// The runtime's threads have been started, or have ended. These are called whether or not anything observes.
void goro_hook_started(void);
void goro_hook_stopped(void);

// The process is about to end.
void goro_hook_ending(void);

// If a dump has asked, the calling thread records its stack; see debug/threads.c. `interrupted` says that the
// goroutine's own code was interrupted by the signal that is being handled.
void goro_hook_unwind_if_asked(struct goro_machine *m, bool interrupted);

enum goro_event {
    GORO_EVENT_RUN,     // `g` has the P, as it may have had before.
    GORO_EVENT_WAIT,    // `g` parks.
    GORO_EVENT_YIELD,   // `g` queues itself.
    GORO_EVENT_END,     // `g` has finished.
    GORO_EVENT_PREEMPT, // The M, which is computing, loses the P.
    GORO_EVENT_HANDOFF, // The M, which is blocked, loses the P.
    GORO_EVENT_START,   // The M has made `g`.
    GORO_EVENT_WAKE,    // The M is about to end the wait of `g`.
};

// For the timeline. Called inside the runtime, under any lock. `p` is NULL for an M that has none.
void goro_hook_event(enum goro_event event, struct goro_machine *m, struct goro_processor *p,
                     struct goro_goroutine *g);
void goro_hook_steal(struct goro_machine *m, struct goro_processor *victim, size_t count);

GORO_INLINE void goro_trace(enum goro_event event, struct goro_machine *m, struct goro_goroutine *g) {
    if (unlikely(goro_observing(GORO_OBSERVE_TRACE)))
        goro_hook_event(event, m, m->processor, g);
}

GORO_INLINE void goro_trace_loss(enum goro_event event, struct goro_machine *m, struct goro_processor *p) {
    if (unlikely(goro_observing(GORO_OBSERVE_TRACE)))
        goro_hook_event(event, m, p, NULL);
}
