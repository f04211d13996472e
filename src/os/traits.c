#include "os/traits.h"

#include "base/cancellation.h"
#include "os/signal.h"

#include <locale.h>

static uint64_t read_mask(void) {
    sigset_t set;
    uint64_t mask;
    goro_signal_mask(SIG_BLOCK, NULL, &set);
    __builtin_memcpy(&mask, &set, sizeof mask);
    return mask;
}

static int read_cancel_state(void) {
    int state = goro_forbid_cancellation();
    goro_restore_cancellation(&state);
    return state;
}

struct goro_usual_traits goro_traits_read(void) {
    return (struct goro_usual_traits){.mask = read_mask(), .cancel_state = read_cancel_state()};
}

uint32_t goro_traits_changed(const struct goro_usual_traits *usual, uint32_t among) {
    uint32_t changed = 0;
    if (among & GORO_TRAIT_MASK && read_mask() != usual->mask)
        changed |= GORO_TRAIT_MASK;
    if (among & GORO_TRAIT_LOCALE && uselocale((locale_t)0) != LC_GLOBAL_LOCALE)
        changed |= GORO_TRAIT_LOCALE;
    if (among & GORO_TRAIT_CANCEL_STATE && read_cancel_state() != usual->cancel_state)
        changed |= GORO_TRAIT_CANCEL_STATE;
    return changed;
}
