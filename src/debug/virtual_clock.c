// The clock of a seeded run. It moves in three ways, and never back. It ticks at each call, so that a loop
// which polls sees time pass. It jumps to the next timer when there is nothing else to wait for. And it flows
// with real time while the run waits for the outside world, but never past a timer that has yet to fire, so a
// wait that times out ends at the same virtual time in every run.
#include "core/now.h"
#include "core/scheduler.h"
#include "debug/replay.h"

#define START (1000 * GORO_SECOND)
#define READING_COST 100
#define FROZEN INT64_MIN

static _Atomic(int64_t) now = START;
static _Atomic(int64_t) ahead_of_real_time = FROZEN;

int64_t goro_virtual_next_timer(void) {
    int64_t earliest = GORO_NEVER;
    GORO_EACH_PROCESSOR(p) {
        earliest = goro_min(earliest, load_relaxed(&p->timers.earliest));
    }
    return earliest;
}

void goro_virtual_jump(int64_t when) {
    for (int64_t seen = atomic_load(&now); seen < when && !atomic_compare_exchange_weak(&now, &seen, when);) {
    }
}

int64_t goro_virtual_now(void) {
    int64_t limit = goro_virtual_next_timer(); // First, since the P freezes the clock and then fires timers.
    atomic_thread_fence(memory_order_acquire);
    int64_t ahead = atomic_load(&ahead_of_real_time);
    if (ahead != FROZEN)
        goro_virtual_jump(goro_min(goro_clock() + ahead, limit));
    return atomic_load(&now);
}

void goro_virtual_tick(int64_t duration) {
    atomic_fetch_add(&now, duration);
}

void goro_virtual_flow(void) {
    atomic_compare_exchange_strong(&ahead_of_real_time, &(int64_t){FROZEN}, atomic_load(&now) - goro_clock());
}

void goro_virtual_freeze(void) {
    if (atomic_load(&ahead_of_real_time) != FROZEN) {
        goro_virtual_now();
        atomic_store(&ahead_of_real_time, FROZEN);
    }
}

// The scheduler and the monitor read the clock at moments that real time decides. Their readings must not
// tick it, or the run would not repeat.
int64_t goro_hook_now(void) {
    struct goro_machine *m = goro_machine();
    if (!m || m->current)
        goro_virtual_tick(READING_COST);
    return goro_virtual_now();
}

int64_t goro_hook_real_time(int64_t when) {
    if (when == GORO_NEVER)
        return GORO_NEVER;
    int64_t virtual_now = goro_virtual_now();
    return goro_time_after(goro_clock(), goro_max(when, virtual_now) - virtual_now);
}
