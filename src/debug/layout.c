#include "debug/layout.h"

#include "arch/context.h"
#include "core/scheduler.h"
#include "memory/pool.h"

static const char *const wait_names[] = {
    [GORO_WAIT_SEND] = "chan send",
    [GORO_WAIT_RECEIVE] = "chan receive",
    [GORO_WAIT_SELECT] = "select",
    [GORO_WAIT_FOREVER] = "nil chan or empty select",
    [GORO_WAIT_SLEEP] = "sleep",
    [GORO_WAIT_MUTEX] = "mutex lock",
    [GORO_WAIT_READ_LOCK] = "rwmutex read lock",
    [GORO_WAIT_WRITE_LOCK] = "rwmutex write lock",
    [GORO_WAIT_WAITGROUP] = "wait group",
    [GORO_WAIT_CONDITION] = "cond wait",
    [GORO_WAIT_ONCE] = "once",
    [GORO_WAIT_SEMAPHORE] = "semaphore",
    [GORO_WAIT_GROUP] = "group",
    [GORO_WAIT_IO] = "IO wait",
};

enum { WAIT_NAME_COUNT = sizeof wait_names / sizeof *wait_names };

const char *goro_wait_name(enum goro_goroutine_state reason) {
    return (size_t)reason < WAIT_NAME_COUNT && wait_names[reason] ? wait_names[reason] : "wait";
}

#define FIELD(record, field) {#record "." #field, offsetof(struct goro_##record, field)}

const struct goro_layout_entry go_debugger_layout[] = {
    {"pool", (uintptr_t)&goro_pool_layout},
    {"machines", (uintptr_t)&goro_scheduler.machines.first},
    {"source", (uintptr_t)__FILE__},
    {"wait_names", (uintptr_t)wait_names},
    {"first_wait", GORO_GOROUTINE_WAITING},
    {"preempted", GORO_MACHINE_PREEMPTED},
    {"blocked", GORO_MACHINE_BLOCKED},
    {"context_size", sizeof(struct goro_saved_context)},
    FIELD(goroutine, context),
    FIELD(goroutine, id),
    FIELD(goroutine, stack),
    FIELD(goroutine, state),
    FIELD(goroutine, machine),
    FIELD(goroutine, name),
    FIELD(goroutine, function),
    FIELD(goroutine, start_site),
    FIELD(machine, all),
    FIELD(machine, current),
    FIELD(machine, state),
    FIELD(machine, thread.id),
    {NULL, 0},
};
