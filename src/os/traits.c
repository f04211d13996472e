#include "os/traits.h"

#include "base/cancellation.h"
#include "os/signal.h"

static uint64_t read_mask(void) {
    union goro_signals mask;
    goro_signal_mask(SIG_BLOCK, NULL, &mask.set);
    return mask.bits;
}

static uint64_t read_pending(void) {
    GORO_KEEP_ERRNO;
    union goro_signals pending;
    return sigpending(&pending.set) == 0 ? pending.bits : UINT64_MAX;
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

bool goro_traits_take(const struct goro_usual_traits *usual, uint32_t changed, struct goro_own_traits *own) {
    *own = (struct goro_own_traits){.changed = changed};
    if (changed & GORO_TRAIT_MASK) {
        own->mask = read_mask();
        if (usual->mask & ~own->mask || read_pending() & ~usual->mask)
            return false;
        goro_signal_mask(SIG_SETMASK, &(union goro_signals){.bits = usual->mask}.set, NULL);
    }
    if (changed & GORO_TRAIT_LOCALE)
        own->locale = uselocale(LC_GLOBAL_LOCALE);
    if (changed & GORO_TRAIT_CANCEL_STATE)
        pthread_setcancelstate(usual->cancel_state, &own->cancel_state);
    return true;
}

void goro_traits_restore(const struct goro_own_traits *own) {
    GORO_KEEP_ERRNO;
    if (own->changed & GORO_TRAIT_MASK) {
        union goro_signals mask = {};
        mask.bits = own->mask;
        pthread_sigmask(SIG_SETMASK, &mask.set, NULL);
    }
    if (own->changed & GORO_TRAIT_LOCALE)
        uselocale(own->locale);
    if (own->changed & GORO_TRAIT_CANCEL_STATE)
        pthread_setcancelstate(own->cancel_state, NULL);
}
