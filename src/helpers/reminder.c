// The monitor writes `wanted` and then reads the plan. The caretaker clears the plan and then reads `wanted`.
// So either the caretaker sees the request, or the monitor sees that it must ring. A request that is later
// than the plan rings nobody, so a server whose time-outs keep moving on pays nothing.
#include "helpers/reminder.h"

#include "base/fork.h"
#include "core/bells.h"

static _Atomic(int64_t) wanted = GORO_NEVER;
_Atomic(int64_t) goro_reminder_planned = GORO_NEVER;

void goro_remind_monitor_at(int64_t deadline) {
    int64_t time = deadline < GORO_NEVER - GORO_OVERSLEEP ? deadline + GORO_OVERSLEEP : GORO_NEVER;
    atomic_store(&wanted, time);
    if (time < atomic_load(&goro_reminder_planned))
        goro_caretaker_wake();
}

void goro_give_reminder(struct goro_agenda *agenda) {
    atomic_store(&goro_reminder_planned, GORO_NEVER);
    int64_t time = atomic_load(&wanted);
    if (goro_is_due(agenda, time))
        goro_monitor_wake();
    else
        atomic_store(&goro_reminder_planned, time);
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    store_relaxed(&wanted, GORO_NEVER);
    store_relaxed(&goro_reminder_planned, GORO_NEVER);
}
