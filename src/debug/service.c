#include "debug/service.h"

#include "base/fork.h"
#include "base/print.h"
#include "core/hooks.h"
#include "core/scheduler.h"
#include "debug/layout.h"
#include "debug/snapshot.h"
#include "debug/stats.h"
#include "debug/trace.h"

#include <string.h>

int goro_service_thread_create(struct goro_thread *thread, void *(*run)(void *), void *argument) {
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGSEGV); // Blocked, a fault here would cut short the report of an earlier one.
    sigdelset(&mask, SIGBUS);
    return goro_thread_create(thread, &mask, run, argument);
}

void goro_service_start(struct goro_service *service, void *(*run)(void *), const char *variable) {
    store_relaxed(&service->stopping, false);
    int error = goro_service_thread_create(&service->thread, run, service);
    if (error)
        goro_fatal("%s needs a thread, which cannot be started: %s", variable, strerror(-error));
    service->running = true;
    goro_count_passive_threads(1);
}

void goro_service_stop(struct goro_service *service) {
    if (!service->running)
        return;
    store_relaxed(&service->stopping, true);
    goro_bell_ring(&service->bell);
    goro_thread_join(&service->thread);
    service->running = false;
    goro_count_passive_threads(-1);
}

// The two hooks need not alternate. A go_shutdown that gives up restarts the runtime without having stopped
// the services, and one in a program that never started it stops them all the same.
static bool started;

void goro_hook_started(void) {
    if (started)
        return;
    started = true;
    __asm__ volatile("" ::"r"(go_debugger_layout)); // Or a linker would drop it as unused.
    goro_snapshots_allow(true);
    goro_trace_start();
    goro_schedtrace_start();
}

void goro_hook_stopped(void) {
    if (!started)
        return;
    started = false;
    goro_schedtrace_stop();
    goro_trace_stop();
    goro_snapshots_allow(false);
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    started = false;
}
