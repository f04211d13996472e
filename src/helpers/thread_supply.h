// The caretaker's job of starting threads for Ps that want one, and for goroutines that have their own.
#pragma once

#include "helpers/caretaker.h"

// Ready when zeroed but for `mask`, which new threads start with blocked.
struct goro_thread_supply {
    const sigset_t *mask;
    int64_t create_at;
    // For each lane of the shared queue: when it was first seen waiting for a thread, and what its
    // `departures` will be once everything then in it has been taken.
    struct goro_stall {
        int64_t since, cleared_at;
    } stalls[GORO_QUEUE_LANES];
    int64_t threadless_since; // From when goroutines have waited for their own threads, and none has got one.
    bool own_went_last;
    int64_t wanted_at; // When a P was last seen without a thread.
    unsigned streak;   // Attempts to make one since the last lull.
    bool warned;
};

// True if it started one.
bool goro_supply_thread(struct goro_thread_supply *supply, struct goro_agenda *agenda);
