#include "support/scheduling.h"

#include "helpers/reminder.h"

#include "dispatch/idle.h"
#include "support/system.h"

go_stats stats(void) {
    go_stats read;
    go_stats_read(&read);
    return read;
}

struct goro_machine *hold_processor(void) {
    struct goro_machine *m;
    while (!(m = goro_enter_blocking())->processor)
        goro_leave(m);
    return m;
}

// Each of these has a thread asleep with a time limit: a napping P, a spare thread, one that has yet to be
// joined, memory that is to be given back, and a timer, which the wheel may have to move long before it is
// due.
static bool has_errands(void) {
    bool timer_is_near = load_relaxed(&goro_reminder_planned) < go_now() + 5 * GO_SECOND;
    GORO_EACH_PROCESSOR(p) {
        timer_is_near |= load_relaxed(&p->timers.earliest) < go_now() + 5 * GO_SECOND;
    }
    return timer_is_near || !__atomic_load_n(&goro_scheduler.monitor_dormant, __ATOMIC_RELAXED) ||
           load_relaxed(&goro_scheduler.idleness) >= GORO_ONE_SPINNER || stats().spare_threads ||
           !goro_list_empty(&goro_scheduler.ended_machines) || load_relaxed(&goro_bells.unused_memory);
}

// The threads are seen one after another. If none went to sleep meanwhile, all were asleep at once.
static bool is_idle(long *sleeps) {
    *sleeps = sleep_count_of_others();
    return others_are_asleep() && !has_errands() && others_are_asleep() && sleep_count_of_others() == *sleeps;
}

long wakeups_once_idle(void) {
    long before;
    await_quietly(is_idle(&before));
    sleep(1);
    return sleep_count_of_others() - before;
}
