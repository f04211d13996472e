// The caretaker's job of taking unused memory back: for the system, or for goroutines that found no stack.
#pragma once

#include "helpers/caretaker.h"

// Ready when zeroed but for `m`, which is the caller's.
struct goro_reclaimer {
    struct goro_machine *m;
    int64_t trim_at, retry_at;
    uint64_t progress_at_retry;
    int fruitless_retries;
    bool warned;
};

void goro_reclaim(struct goro_reclaimer *reclaimer, struct goro_agenda *agenda);

// Frees all that is cached. Call it when no M exists.
void goro_reclaim_all(struct goro_machine *m);
