// The caretaker's job of starting threads for Ps that want one.
#pragma once

#include "sched/caretaker.h"

// Ready when zeroed but for `mask`, which new threads start with blocked.
struct goro_thread_supply {
    const sigset_t *mask;
    int extra_allowance;
    int64_t window_end, flowing_until, create_at, stalled_since;
    uint64_t progress_when_stalled;
    bool warned;
};

// True if it started one.
bool goro_supply_thread(struct goro_thread_supply *supply, struct goro_agenda *agenda);

// Under the scheduler's lock: `m` is back from a call in which it lost its P.
void goro_count_return(struct goro_machine *m);
