#include "frames.h"

struct step {
    char *trail, step;
};

static void note_step(struct step *step) {
    note(step->trail, step->step);
}

void call_with_cleanup(char *trail, char step, next_function *next) {
    struct step own __attribute__((cleanup(note_step), unused)) = {trail, step};
    next(trail);
}
