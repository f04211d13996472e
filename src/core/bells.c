#include "core/bells.h"

#include "base/fork.h"
#include "core/scheduler.h"

struct goro_bells goro_bells;

void goro_monitor_wake(void) {
    goro_bell_ring(&goro_bells.monitor);
}

void goro_caretaker_wake(void) {
    goro_bell_ring(&goro_bells.caretaker);
}

void goro_caretaker_wake_locked(void) {
    goro_scheduler_ring(&goro_bells.caretaker);
}

void goro_notice_unused_memory(void) {
    if (!load_relaxed(&goro_bells.unused_memory) && !atomic_exchange(&goro_bells.unused_memory, true))
        goro_caretaker_wake();
}

void goro_notice_stackless(void) {
    if (!atomic_exchange(&goro_bells.stackless, true))
        goro_caretaker_wake();
}

void goro_suspect_deadlock(void) {
    if (goro_scheduler.under_main && goro_nothing_is_pending()) {
        store_relaxed(&goro_bells.suspicion, true);
        goro_caretaker_wake();
    }
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    goro_bells = (struct goro_bells){.unused_memory = true}; // What the parent had yet to give back.
}
