#include "frames.h"

#include <goro.h>
#include <pthread.h>
#include <string.h>

void note(char *trail, char step) {
    trail[strlen(trail)] = step;
}

static void note_from(char *trail, const char *step) {
    note(trail, *step);
}

// The step is read from the frame, which must still be there.
void call_with_deferred(char *trail, char step, next_function *next) {
    go_defer(note_from, trail, &step);
    next(trail);
}

struct step {
    char *trail, step;
};

static void note_step(void *argument) {
    struct step *step = argument;
    note(step->trail, step->step);
}

void call_with_handler(char *trail, char step, next_function *next) {
    if (!GORO_PTHREAD_WRAPPERS) // With them, the handler pins the goroutine.
        go_lock_thread();
    struct step own = {trail, step};
    pthread_cleanup_push(note_step, &own);
    next(trail);
    pthread_cleanup_pop(0);
}
