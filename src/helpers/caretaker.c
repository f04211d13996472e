// The caretaker does the slow jobs that may need libc's locks, so that no P and not the monitor ever waits
// for one: it starts and joins threads, gives unused memory back, retries goroutines that found no stack,
// looks for deadlock, and reminds the monitor. It wakes only while one of these is outstanding.
#include "helpers/caretaker.h"

#include "base/fork.h"
#include "core/scheduler.h"
#include "helpers/deadlock.h"
#include "helpers/reclaim.h"
#include "helpers/reminder.h"
#include "helpers/thread_supply.h"
#include "memory/stack.h"
#include "os/clock.h"
#include "sched/worker.h"

enum { DEADLOCK_LOOKS = 4 };

static _Atomic(void (*)(void)) next_request;
static _Atomic(bool) stop;

struct deadlock_search {
    int looks_left;
    int64_t look_at;
};

void goro_caretaker_send(void (*request)(void)) {
    store_release(&next_request, request); // Pairs with goro_caretaker_run.
    goro_caretaker_wake();
}

void goro_caretaker_stop(void) {
    atomic_store(&stop, true);
    goro_caretaker_wake();
}

// A thread that has just ended is still listed for a moment, so it looks again a few times.
static void look_for_deadlock(struct deadlock_search *search, struct goro_agenda *agenda) {
    if (atomic_exchange(&goro_bells.suspicion, false))
        *search = (struct deadlock_search){.looks_left = DEADLOCK_LOOKS};
    if (!search->looks_left || !goro_is_due(agenda, search->look_at))
        return;
    search->looks_left = goro_check_deadlock() ? search->looks_left - 1 : 0;
    if (search->looks_left)
        goro_come_back_at(agenda,
                          search->look_at = agenda->now + (GORO_SECOND >> (4 * (search->looks_left - 1))));
}

void goro_caretaker_run(struct goro_machine *m, const sigset_t *mask) {
    struct goro_thread_supply supply = {.mask = mask};
    struct goro_reclaimer reclaimer = {.m = m};
    struct deadlock_search search = {0};
    for (;;) {
        void (*request)(void) = atomic_exchange(&next_request, NULL);
        if (request)
            request();
        struct goro_agenda agenda = {.now = goro_clock(), .next_pass = GORO_NEVER};
        bool has_started = goro_supply_thread(&supply, &agenda);
        bool is_last_pass = !has_started && atomic_exchange(&stop, false);
        // A thread's destructors may be waiting for a goroutine that needs another thread.
        if (!goro_workers_join_ended(is_last_pass))
            goro_come_back_at(&agenda, agenda.now + GORO_RETRY_INTERVAL);
        if (has_started)
            continue;
        if (is_last_pass)
            return;
        goro_reclaim(&reclaimer, &agenda);
        look_for_deadlock(&search, &agenda);
        goro_give_reminder(&agenda);
        if (!goro_stacks_release_some(m))
            goro_bell_wait(&goro_bells.caretaker, agenda.next_pass);
    }
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    store_relaxed(&next_request, NULL);
    store_relaxed(&stop, false);
}
