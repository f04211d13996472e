// Every goroutine's state and stack, with those that are alike in one group; see debug/snapshot.c.
#pragma once

#include "debug/threads.h"

enum { GORO_LISTED_MEMBERS = 4 };

// Goroutines that differ only in id, name and how long they have waited.
struct goro_kind {
    struct goro_likeness {
        uintptr_t function, start_site;
        uint16_t activity, wait_reason;
        uint32_t pinned;
    } likeness;
    struct goro_backtrace backtrace;

    long count;
    int64_t shortest_wait, longest_wait;
    struct goro_member {
        uint64_t id; // 0 for a plain thread.
        char name[GORO_NAME_SIZE];
    } members[GORO_LISTED_MEMBERS]; // Those with the lowest ids, in order.
    uint32_t next;                  // In its bucket: an index plus one.
};

// Ready when zeroed.
struct goro_snapshot {
    struct goro_buffer kinds;
    long count;  // Goroutines.
    long missed; // Those of them that are in no kind, for want of memory.
    uint32_t buckets[1 << 16];
};

enum goro_scope {
    GORO_ALL,
    GORO_ALL_BUT_CALLER,
    GORO_ALL_AT_THE_END, // Threads may be stopped for good.
};

// Call it outside the runtime.
void goro_snapshot_take(struct goro_snapshot *snapshot, enum goro_scope scope);

// Only the caller, which is reporting a failure. It takes no lock.
void goro_snapshot_take_failure(struct goro_snapshot *snapshot, void *signal_context);

void goro_snapshot_add(struct goro_snapshot *snapshot, const struct goro_kind *more);

// Says whether the runtime runs. It waits for a snapshot that is under way.
void goro_snapshots_allow(bool allowed);
