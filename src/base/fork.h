// How each module mends its own state in the child of a fork; runtime/fork.c has the whole story.
//
//     GORO_IN_CHILD(GORO_FORK_RESET) { cache = (struct cache){0}; }
//
// The parent's other threads may have stopped at any instruction. So a step trusts only what is written once,
// published by a release store, or guarded by a lock that was free (goro_spin_was_held_at_fork). The steps of
// one stage run in no particular order.
#pragma once

enum goro_fork_stage {
    // In fork itself, which may be on its way to an exec: brief, and safe in a signal handler.
    GORO_FORK_AT_ONCE,
    // The other two run at the child's first call, with no P and no thread of ours. They are inside the
    // runtime, and must not leave it.
    GORO_FORK_RESET,  // Forget the parent's queues, caches and waiters. A step relies on no other step.
    GORO_FORK_REVIVE, // Put the objects that live on back to work.
    GORO_FORK_STAGES,
};

struct goro_fork_step {
    void (*run)(void);
    struct goro_fork_step *next;
};

void goro_fork_step_add(enum goro_fork_stage stage, struct goro_fork_step *step);
void goro_fork_stage_run(enum goro_fork_stage stage);

// A file may have one step for each stage. The priority puts this before the program's own constructors.
#define GORO_IN_CHILD(stage)                                          \
    static void step_##stage(void);                                   \
    static __attribute__((constructor(101))) void add_##stage(void) { \
        static struct goro_fork_step step = {.run = step_##stage};    \
        goro_fork_step_add(stage, &step);                             \
    }                                                                 \
    static void step_##stage(void)
