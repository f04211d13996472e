#include "sched/thread_exit.h"

#include "base/print.h"
#include "core/pins.h"
#include "os/cleanup.h"
#include "sched/run.h"

static void end_goroutine(void) {
    if (!goro_on_goroutine())
        goro_fatal("pthread_exit was called on one of goro's threads, between goroutines");
    goro_exit_for_libc();
}

// 0 if it cannot be found.
static uintptr_t stack_top(const struct goro_thread *thread) {
    if (!goro_machine()) // goro has made the thread. To ask libc would call malloc.
        return (uintptr_t)thread->mapping + thread->mapping_size;
    struct goro_thread first = {};
    goro_thread_find_stack(&first);
    return (uintptr_t)first.stack_bottom + first.program_stack_size;
}

struct job {
    struct goro_machine *m;
    void (*work)(struct goro_machine *m);
};

static void begin(void *argument) {
    struct job *job = argument;
    goro_set_locks_held(job->m, 0); // The wrappers may have taken the trap for a goroutine's handler.
    job->work(job->m);
}

void goro_work_trapping_exit(struct goro_machine *m, void (*work)(struct goro_machine *m)) {
    goro_trap_thread_exit(stack_top(&m->thread), begin, &(struct job){m, work}, end_goroutine);
}
