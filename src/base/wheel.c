#include "base/wheel.h"

struct place {
    unsigned level, slot;
};

// An overdue entry sits with those that are due at `base`.
GORO_INLINE struct place place_of(const struct goro_wheel *wheel, int64_t when) {
    uint64_t key = (uint64_t)goro_max(when, wheel->base);
    unsigned level = (unsigned)(63 - __builtin_clzll((key ^ (uint64_t)wheel->base) | 1)) / GORO_WHEEL_BITS;
    return (struct place){level, (key >> (level * GORO_WHEEL_BITS)) % GORO_WHEEL_SLOTS};
}

GORO_INLINE struct place first_place(const struct goro_wheel *wheel) {
    unsigned level = (unsigned)__builtin_ctz(wheel->used_levels);
    return (struct place){level, (unsigned)__builtin_ctzll(wheel->used_slots[level])};
}

GORO_INLINE void mark_empty(struct goro_wheel *wheel, struct place place) {
    wheel->used_slots[place.level] &= ~(1ULL << place.slot);
    if (!wheel->used_slots[place.level])
        wheel->used_levels &= ~(1U << place.level);
}

// Returns the list that the entry must join.
GORO_INLINE struct goro_list *make_room(struct goro_wheel *wheel, struct place place, int64_t when) {
    struct goro_wheel_slot *slot = &wheel->slots[place.level][place.slot];
    slot->earliest = goro_list_empty(&slot->entries) ? when : goro_min(slot->earliest, when);
    wheel->used_slots[place.level] |= 1ULL << place.slot;
    wheel->used_levels |= 1U << place.level;
    return &slot->entries;
}

void goro_wheel_insert(struct goro_wheel *wheel, struct goro_wheel_entry *entry) {
    struct place place = place_of(wheel, entry->when);
    goro_list_append(make_room(wheel, place, entry->when), &entry->link);
    unsigned trail = place.slot % GORO_WHEEL_TRAILS;
    uintptr_t *oldest = &wheel->trails[trail][wheel->trail_positions[trail]++ % GORO_WHEEL_TRAIL_LENGTH];
    entry->behind = *oldest;
    *oldest = ~(uintptr_t)entry;
}

GORO_INLINE void remove_at(struct goro_wheel *wheel, struct place place, struct goro_link *link) {
    struct goro_list *entries = &wheel->slots[place.level][place.slot].entries;
    goro_list_remove(entries, link);
    if (goro_list_empty(entries))
        mark_empty(wheel, place);
}

void goro_wheel_remove(struct goro_wheel *wheel, struct goro_wheel_entry *entry) {
    remove_at(wheel, place_of(wheel, entry->when), &entry->link);
}

// Moves a slot's entries to lower levels. A long list has left the cache, and each step along it would wait
// for a miss. So it is walked from its end, prefetching each entry's `behind`. That hint is wrong for entries
// that have cascaded before, so a second pointer walks in from the front and loads the other half meanwhile.
static void cascade(struct goro_wheel *wheel, struct place place) {
    struct goro_wheel_slot *slot = &wheel->slots[place.level][place.slot];
    struct goro_link *from_front = goro_list_first(&slot->entries), *link = from_front->previous;
    from_front->previous = NULL;
    store_relaxed(&slot->entries.first, NULL);
    mark_empty(wheel, place);
    wheel->base = slot->earliest;
    while (link) {
        struct goro_link *previous = link->previous;
        struct goro_wheel_entry *entry = container_of(link, struct goro_wheel_entry, link);
        __builtin_prefetch((void *)~entry->behind, 1);
        if (from_front)
            from_front = from_front == link || from_front == previous ? NULL : from_front->next;
        goro_list_prepend(make_room(wheel, place_of(wheel, entry->when), entry->when), link);
        link = previous;
    }
}

struct goro_wheel_entry *goro_wheel_pop(struct goro_wheel *wheel, int64_t now) {
    while (wheel->used_levels) {
        struct place place = first_place(wheel);
        struct goro_wheel_slot *slot = &wheel->slots[place.level][place.slot];
        if (slot->earliest > now)
            break;
        struct goro_link *link = goro_list_first(&slot->entries);
        struct goro_wheel_entry *entry = container_of(link, struct goro_wheel_entry, link);
        if (place.level > 0 && entry->when != slot->earliest) {
            cascade(wheel, place);
        } else if (entry->when <= now) {
            remove_at(wheel, place, link);
            return entry;
        } else {
            slot->earliest = entry->when; // `now` is older than `base`: another thread read the clock later.
        }
    }
    return NULL;
}

int64_t goro_wheel_earliest(const struct goro_wheel *wheel) {
    if (!wheel->used_levels)
        return GORO_NEVER;
    struct place place = first_place(wheel);
    return wheel->slots[place.level][place.slot].earliest;
}
