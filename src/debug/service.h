// Threads of src/debug's own. They take none of the program's signals, and wake no goroutine.
#pragma once

#include "os/bell.h"
#include "os/thread.h"

// As goro_thread_create.
int goro_service_thread_create(struct goro_thread *thread, void *(*run)(void *), void *argument);

// One that runs as long as the runtime does. Ready when zeroed.
struct goro_service {
    struct goro_thread thread;
    struct goro_bell bell; // Rung when `stopping` is set.
    _Atomic(bool) stopping;
    bool running;
};

// `run` is given the service. Failure is fatal, with a message that names `variable`.
void goro_service_start(struct goro_service *service, void *(*run)(void *), const char *variable);
void goro_service_stop(struct goro_service *service);
