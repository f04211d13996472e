// What libc keeps for each thread, and lets a program change: its signal mask, its locale, and whether it can
// be cancelled.
#pragma once

#include "base/compiler.h"

#include <locale.h>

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

// A goroutine's, while it has no thread. Only those that are `changed` have values.
struct goro_own_traits {
    uint32_t changed;
    int cancel_state;
    uint64_t mask;
    locale_t locale;
};

// These are all about the calling thread. They take no lock, and keep errno.
struct goro_usual_traits goro_traits_read(void);
uint32_t goro_traits_changed(const struct goro_usual_traits *usual, uint32_t among);

// Gives the thread its usual traits, and saves those that it had. It refuses if that would deliver a pending
// signal, or block one that the goroutine had asked for.
bool goro_traits_take(const struct goro_usual_traits *usual, uint32_t changed, struct goro_own_traits *own);

// It goes through the wrappers, so it is for outside the runtime.
void goro_traits_restore(const struct goro_own_traits *own);
