#include "runtime/runtime.h"

#include "arch/context.h"
#include "base/fork.h"
#include "base/print.h"
#include "core/exit.h"
#include "core/now.h"
#include "dispatch/grant.h"
#include "dispatch/idle.h"
#include "dispatch/preempt.h"
#include "events/poller.h"
#include "events/signals.h"
#include "goro.h"
#include "helpers/caretaker.h"
#include "helpers/monitor.h"
#include "helpers/reclaim.h"
#include "os/errors.h"
#include "queue/shared_queue.h"
#include "runtime/crash.h"
#include "sched/enter.h"
#include "sched/machine.h"
#include "sched/run.h"
#include "sched/worker.h"

#include <unistd.h>

// Draws runtime/libraries.c out of the static library, which the headers' weak references would not.
static __attribute__((used)) int (*const libraries)(const char *) = go_declare_movable;

static struct goro_scheduler *const scheduler = &goro_scheduler;

// Held while the runtime starts or stops. It guards the variables below.
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
static sigset_t program_mask;
static int64_t started_at;
static struct helper {
    struct goro_machine m;
    bool running;
} monitor, caretaker;

static struct goro_list shutdown_tasks; // Under the scheduler's lock.
static _Atomic(int64_t) stood_in_at;

static void *run_helper(void *argument) {
    struct helper *helper = argument;
    goro_machine_bind(&helper->m);
    goro_thread_set_name(helper == &monitor ? "goro-monitor" : "goro-caretaker");
    if (helper == &monitor)
        goro_monitor_run(&helper->m);
    else
        goro_caretaker_run(&helper->m, &program_mask);
    return NULL;
}

static bool start_helper(struct helper *helper) {
    if (helper->running)
        return true;
    sigset_t all;
    sigfillset(&all);
    goro_machine_init(&helper->m, GORO_MACHINE_HELPER);
    helper->running = goro_thread_create(&helper->m.thread, &all, run_helper, helper) == 0;
    if (helper->running && helper == &monitor)
        goro_thread_hurry(&helper->m.thread);
    return helper->running;
}

static void join_helper(struct helper *helper) {
    if (helper->running)
        goro_thread_join(&helper->m.thread);
    helper->running = false;
}

// pthread_create takes locks that a preempted thread could be holding. Nothing is preempted until the monitor
// runs, so that is started last.
static void start_helpers(void) {
    store_relaxed(&scheduler->lacks_helpers, !start_helper(&caretaker) || !start_helper(&monitor));
    if (goro_shared_work() || load_relaxed(&scheduler->preempted_count))
        goro_wake_processor();
}

void goro_stand_in_for_helpers(void) {
    static struct goro_machine stand_in;
    static bool warned;
    if (pthread_mutex_trylock(&lifecycle) != 0)
        return;
    if (load_relaxed(&scheduler->lacks_helpers)) {
        store_relaxed(&stood_in_at, goro_clock());
        goro_machine_init(&stand_in, GORO_MACHINE_HELPER);
        GORO_EACH_SIGNAL(signo, load_relaxed(&scheduler->caught_signals)) {
            goro_signal_collect(signo);
        }
        goro_signals_deliver(&stand_in);
        GORO_EACH_PROCESSOR(p) {
            if (!load_relaxed(&p->machine))
                goro_serve_events_of(&stand_in, p);
            else // Its thread may be blocked, and waiting for a plain thread that uses its poller.
                goro_poller_run_anyway(&stand_in, &p->poller);
            goro_scheduler_lock();
            if (!load_relaxed(&p->machine) && load_relaxed(&p->state) != GORO_PROCESSOR_UNUSED)
                goro_processor_do_without_thread(&stand_in, p);
            goro_scheduler_unlock();
        }
        start_helpers();
    }
    if (load_relaxed(&scheduler->lacks_helpers) && !warned &&
        goro_clock() - started_at > GORO_WARNING_DELAY) {
        goro_print(STDERR_FILENO,
                   "goro: pthread_create has failed for seconds; goroutines wait for a thread\n");
        warned = true;
    }
    pthread_mutex_unlock(&lifecycle);
}

void goro_stand_in_if_due(void) {
    if (goro_clock() - load_relaxed(&stood_in_at) >= GORO_RETRY_INTERVAL)
        goro_stand_in_for_helpers();
}

static void prepare_process(void) {
    goro_context_adopt_float_mode();
    goro_catch_crashes();
    goro_preemption_start();
    goro_prepare_for_exit();
}

static void set_stopping(bool stopping) {
    goro_scheduler_lock();
    store_relaxed(&scheduler->stopping, stopping);
    goro_processors_resize(goro_machine(), load_relaxed(&scheduler->processor_limit));
    if (stopping)
        goro_rouse_spare_workers();
    goro_scheduler_unlock();
}

static void start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    GORO_KEEP_ERRNO;
    pthread_once(&once, prepare_process);
    pthread_sigmask(SIG_SETMASK, NULL, &program_mask);
    started_at = goro_clock();
    goro_hook_started();
    set_stopping(false);
    start_helpers();
    store_release(&goro_running, true);
}

void goro_start_unless_running(void) {
    pthread_mutex_lock(&lifecycle);
    if (!load_relaxed(&goro_running))
        start();
    pthread_mutex_unlock(&lifecycle);
}

void goro_start_runtime(void) {
    // Any other is one of the runtime's own threads, racing with go_shutdown, which waits for it.
    if (goro_machine()->role == GORO_MACHINE_PLAIN)
        goro_start_unless_running();
}

// The record will serve a new thread, but libc still has the old one's table.
static void forget_helper(struct helper *helper) {
    if (helper->running)
        goro_hook_keep(helper->m.thread.locals_table);
    helper->running = false;
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    lifecycle = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    forget_helper(&monitor);
    forget_helper(&caretaker);
    shutdown_tasks = (struct goro_list){0};
}

// A plain thread that waits for a descriptor needs the poller as much as a goroutine would.
static bool is_in_use(void) {
    GORO_EACH_PROCESSOR(p) {
        if (goro_poller_has_waiters(&p->poller))
            return true;
    }
    return go_count() > 0;
}

static bool has_machines(bool or_unjoined) {
    goro_scheduler_lock();
    bool any = scheduler->machine_count > 0 || (or_unjoined && !goro_list_empty(&scheduler->ended_machines));
    goro_scheduler_unlock();
    return any;
}

// It gives up if a timer or another thread starts a goroutine, which may keep its M from ending.
static bool stop(struct goro_machine *m) {
    atomic_store(&goro_running, false);
    goro_pollers_await_users();
    set_stopping(true);
    for (unsigned step = 0; has_machines(false); goro_backoff(&step))
        if (is_in_use())
            return false;
    if (caretaker.running)
        goro_caretaker_stop();
    join_helper(&caretaker);
    if (monitor.running)
        goro_monitor_stop();
    join_helper(&monitor);
    store_relaxed(&scheduler->lacks_helpers, false);
    if (is_in_use() || has_machines(true))
        return false;
    goro_pollers_close();
    goro_hook_stopped();
    goro_reclaim_all(m);
    return true;
}

static bool wait_for_goroutines(int64_t deadline) {
    for (int64_t pause = 10 * GORO_MICROSECOND; is_in_use(); pause = goro_min(2 * pause, GORO_TIME_SLICE)) {
        int64_t now = goro_clock();
        if (now >= deadline)
            return false;
        goro_machine_wait(goro_machine(), goro_min(now + pause, deadline), GORO_NO_QUEUE);
    }
    return true;
}

static void run_shutdown_tasks(struct goro_machine *m) {
    for (;;) {
        goro_scheduler_lock();
        struct goro_link *link = goro_list_pop(&shutdown_tasks);
        goro_scheduler_unlock();
        if (!link)
            return;
        goro_leave(m);
        container_of(link, struct goro_shutdown_task, link)->stop();
        goro_enter();
    }
}

// Another thread has subscribed to a signal since the shutdown tasks ran, or may be waiting for a timer.
static bool is_wanted_again(void) {
    return load_relaxed(&scheduler->caught_signals) ||
           (load_relaxed(&scheduler->parked_plain_threads) && !goro_nothing_is_pending());
}

int go_shutdown(go_duration limit) {
    if (goro_on_goroutine())
        go_panic("go_shutdown: called from a goroutine, which it would wait for");
    int64_t deadline = goro_time_after(goro_clock(), limit);
    struct goro_machine *m = goro_enter();
    int result = -ETIMEDOUT;
    while (result && wait_for_goroutines(deadline)) {
        run_shutdown_tasks(m);
        pthread_mutex_lock(&lifecycle);
        bool stopped = stop(m);
        full_fence(); // Pairs with goro_restart_if_shut_down.
        if (stopped && !is_in_use())
            result = 0;
        if (result || is_wanted_again())
            start();
        pthread_mutex_unlock(&lifecycle);
    }
    goro_leave(m);
    if (result == 0)
        goro_race_acquire(scheduler); // Each goroutine releases it as it ends.
    return result;
}

void goro_at_shutdown(struct goro_shutdown_task *task) {
    goro_scheduler_lock();
    if (!goro_linked(&task->link))
        goro_list_prepend(&shutdown_tasks, &task->link);
    goro_scheduler_unlock();
}
