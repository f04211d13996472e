// go_main: the calling thread becomes the first M, and runs the first goroutine.
#include "arch/context.h"
#include "base/fork.h"
#include "base/null.h"
#include "base/print.h"
#include "frames/modules.h"
#include "goro.h"
#include "memory/stack.h"
#include "runtime/crash.h"
#include "sched/enter.h"
#include "sched/machine.h"
#include "sched/run.h"
#include "sched/spawn.h"
#include "sched/worker.h"

#include <stdlib.h>

static void run_main(int (*fn)(int, char **), int argc, char **argv) {
    int status = fn(argc, argv);
    if (goro_observing(GORO_OBSERVE_MEMORY))
        goro_hook_wipe_stack();
    exit(status);
}

static _Atomic(bool) called;

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    if (!goro_machine() || goro_machine()->role == GORO_MACHINE_PLAIN)
        store_relaxed(&called, false);
}

static bool give_stack(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_stack *stack = goro_stack_take(m, g->stack_size);
    if (!stack)
        return false;
    goro_goroutine_prepare(m, g, stack);
    struct goro_saved_context *context = load_relaxed(&g->context);
    goro_context_save_float_mode(&context->float_mode);
    return true;
}

int go_main(int (*fn)(int, char **), int argc, char **argv) {
    static struct goro_machine first;
    goro_check_function("go_main", (goro_function)fn);
    if (goro_on_goroutine() || atomic_exchange(&called, true))
        go_panic("go_main: called twice, or from a goroutine");
    goro_module_notice_program((goro_function)fn, (const void *)fn); // main may have jumped here.
    go_call call = {.function = (void (*)(void))run_main,
                    .size = offsetof(go_call, words) + 3 * sizeof(uint64_t),
                    .words = {(uintptr_t)fn, (uint64_t)argc, (uintptr_t)argv}};
    go_options options = {.name = "main"};

    struct goro_machine *m = goro_enter_started();
    options.stack_size = goro_large_stack_size();
    struct goro_goroutine *g =
        goro_goroutine_create(m, &(struct goro_spawn){.call = &call, .options = &options});
    goro_machine_init(&first, GORO_MACHINE_WORKER);
    if (!g || !(g->own_thread ? goro_thread_find_stack(&first.thread) : give_stack(m, g)))
        goro_fatal("out of memory: the first goroutine needs a stack: %s", goro_stack_shortage());
    g->function = (void (*)(void))fn;
    g->spawns_nested = false;
    goro_restart_if_shut_down(m);
    goro_scheduler.main_id = load_relaxed(&g->id);

    goro_catch_quit();
    goro_machine_bind(&first);
    goro_worker_run_first(&first, g);
}
