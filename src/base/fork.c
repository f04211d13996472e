#include "base/fork.h"

static struct goro_fork_step *steps[GORO_FORK_STAGES];

void goro_fork_step_add(enum goro_fork_stage stage, struct goro_fork_step *step) {
    step->next = steps[stage];
    steps[stage] = step;
}

void goro_fork_stage_run(enum goro_fork_stage stage) {
    for (struct goro_fork_step *step = steps[stage]; step; step = step->next)
        step->run();
}
