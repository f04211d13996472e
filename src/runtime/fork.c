// The child of a fork. The parent waits for nothing: to stop its threads at a safe point, or hold a lock
// across the fork, would deadlock with any later fork handler that wants a lock which a stopped goroutine
// holds.
//
// So the child has a picture of the runtime in mid-stride, and trusts none of its lists. It starts from empty
// queues, wheels and caches, in which every spin lock is free (base/spin.h). It finds the goroutines and the
// objects by walking the pool. The goroutines are abandoned: their stacks stay, since the caller may point
// into them, but no waker can claim them. Timers and contexts are armed again from their own fields, and
// descriptors are registered with the child's own pollers at their next wait. Each module has its steps; see
// base/fork.h.
//
// Most children exec at once. So nearly all of this waits for the first call, which `forked` and the caller's
// GORO_ATTEND_FORKED send here.
#include "base/fork.h"

#include "base/print.h"
#include "core/upcalls.h"
#include "dispatch/wake.h"
#include "goro.h"
#include "memory/pool.h"
#include "runtime/runtime.h"
#include "sched/enter.h"
#include "sched/run.h"
#include "sched/worker.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct goro_scheduler *const scheduler = &goro_scheduler;

static struct goro_spin recovering;
static bool interrupted_runtime; // The fork was made by a signal handler, with its thread inside the runtime.

static void end_process(void *unused, int result) {
    (void)unused, (void)result;
    exit(0);
}

// Whoever waited for the goroutine is gone, and nothing else would end the runtime's threads.
static void make_main(struct goro_goroutine *g) {
    struct goro_frame *frame = goro_current_frame();
    if (load_relaxed(&g->id) != scheduler->main_id) {
        frame->epilogue = end_process;
        frame->counted = 0;
    }
}

// A child that a plain thread has forked would end with that thread, but for the runtime's. Only the first
// thread is different: a program ends that to let the others go on.
static thread_local bool was_first_thread, shuts_down_at_end;

static void before_fork(void) {
    was_first_thread = syscall(SYS_gettid) == getpid();
}

static void shut_down(void *unused) {
    (void)unused;
    go_shutdown(GORO_NEVER);
}

static void shut_down_at_end(void) {
    pthread_key_t key;
    if (pthread_key_create(&key, shut_down) == 0)
        pthread_setspecific(key, &shuts_down_at_end);
    shuts_down_at_end = false;
}

static void in_child(void) {
    struct goro_machine *m = goro_machine();
    interrupted_runtime |= m && load_relaxed(&m->in_runtime);
    struct goro_goroutine *forker = !interrupted_runtime && goro_on_goroutine() ? m->current : NULL;
    shuts_down_at_end |= !forker && !was_first_thread;
    goro_scheduler_after_fork(forker);
    goro_fork_stage_run(GORO_FORK_AT_ONCE);
    add_relaxed(&goro_outside.counts.created, (uint64_t)((forker != NULL) - go_count()));
    if (m)
        atomic_fetch_or(&m->attention, GORO_ATTEND_FORKED);
    if (forker) {
        m->processor = NULL;
        m->bias = &m->no_bias;
        make_main(forker);
    }
}

// Handlers run in the child in the order of their registration, and the program's own may call goro.
static __attribute__((constructor(101))) void watch_for_forks(void) {
    if (pthread_atfork(before_fork, NULL, in_child) != 0)
        goro_fatal("out of memory for a fork handler");
}

static bool abandon(struct goro_goroutine *g, void *unused) {
    (void)unused;
    if (g != scheduler->forker)
        goro_abandon(g);
    return true;
}

static void recover(void) {
    goro_each_goroutine(abandon, NULL);
    goro_fork_stage_run(GORO_FORK_RESET);
    goro_fork_stage_run(GORO_FORK_REVIVE);
    if (scheduler->forker || load_relaxed(&goro_outside.timers.earliest) != GORO_NEVER)
        goro_start_unless_running();
    store_release(&scheduler->forked, false); // Pairs with sched/enter.c.
}

// The child may have started threads of its own, so the first caller need not be the one that forked.
void goro_recover_from_fork(struct goro_machine *m) {
    if (interrupted_runtime)
        goro_fatal(
            "goro was called in the child of a fork that a signal handler made in the middle of a goro "
            "call; that child may only exec or _exit");
    if (shuts_down_at_end)
        shut_down_at_end();
    store_relaxed(&m->in_runtime, true);
    goro_spin_lock(&recovering, GORO_RANK_OBJECT);
    if (load_relaxed(&scheduler->forked))
        recover();
    goro_spin_unlock(&recovering);
    bool has_forked = atomic_fetch_and(&m->attention, ~(uint32_t)GORO_ATTEND_FORKED) & GORO_ATTEND_FORKED;
    if (has_forked && m->role == GORO_MACHINE_WORKER)
        goro_worker_rejoin(m);
}
