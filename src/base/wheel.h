// A queue of deadlines: a radix heap, or timing wheel, exact to the nanosecond. It allocates nothing;
// insertion and removal take constant time, and an entry moves at most once per level before it is due.
//
// A deadline is split into 6-bit digits. An entry sits at the level of the highest digit in which it differs
// from `base`, in the slot that the digit names. So the first slot of the lowest level in use holds the
// earliest entries, and advancing `base` into that slot cascades them to lower levels without disturbing any
// other.
#pragma once

#include "base/list.h"

#define GORO_NEVER INT64_MAX

enum { GORO_WHEEL_BITS = 6, GORO_WHEEL_SLOTS = 64, GORO_WHEEL_LEVELS = 11 };
enum { GORO_WHEEL_TRAILS = 8, GORO_WHEEL_TRAIL_LENGTH = 16 };

struct goro_wheel_entry {
    struct goro_link link;
    int64_t when;
    // Likely an earlier entry of its slot. It may be stale, so it is only prefetched, and its bits are
    // inverted so that it hides no leak from a checker.
    uintptr_t behind;
};

// Ready when zeroed.
struct goro_wheel {
    int64_t base;
    uint32_t used_levels;
    uint64_t used_slots[GORO_WHEEL_LEVELS];
    // A trail lists the entries that were last inserted in a slot, from which a new entry takes its `behind`.
    // To save memory, slots whose numbers are equal modulo GORO_WHEEL_TRAILS use the same trail.
    uint8_t trail_positions[GORO_WHEEL_TRAILS];
    uintptr_t trails[GORO_WHEEL_TRAILS][GORO_WHEEL_TRAIL_LENGTH];
    struct goro_wheel_slot {
        struct goro_list entries;
        int64_t earliest; // A lower bound: removal does not raise it.
    } slots[GORO_WHEEL_LEVELS][GORO_WHEEL_SLOTS];
};

void goro_wheel_insert(struct goro_wheel *wheel, struct goro_wheel_entry *entry);
void goro_wheel_remove(struct goro_wheel *wheel, struct goro_wheel_entry *entry);

// Removes the earliest entry if it is due. Equal deadlines come out in the order in which they went in.
struct goro_wheel_entry *goro_wheel_pop(struct goro_wheel *wheel, int64_t now);

// No entry is due before this time. GORO_NEVER if the wheel is empty.
int64_t goro_wheel_earliest(const struct goro_wheel *wheel);
