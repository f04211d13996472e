// What libc keeps for each thread, and lets a program change: its signal mask, its locale, and whether it can
// be cancelled.
#pragma once

#include "base/compiler.h"

// As bits, which lie above the count in an M's `pins`.
enum goro_trait : uint32_t {
    GORO_TRAIT_MASK = 1U << 29,
    GORO_TRAIT_LOCALE = 1U << 30,
    GORO_TRAIT_CANCEL_STATE = 1U << 31,
    GORO_ALL_TRAITS = GORO_TRAIT_MASK | GORO_TRAIT_LOCALE | GORO_TRAIT_CANCEL_STATE,
};

// The usual locale is always the global one.
struct goro_usual_traits {
    uint64_t mask;
    int cancel_state;
};

// These two ask about the calling thread. They take no lock, and keep errno.
struct goro_usual_traits goro_traits_read(void);
uint32_t goro_traits_changed(const struct goro_usual_traits *usual, uint32_t among);
