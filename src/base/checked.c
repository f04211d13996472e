// Failed assertions, and what the checked build adds: a record of the locks held, and delays that make races
// likelier.
#include "base/compiler.h"
#include "base/print.h"
#include "base/random.h"
#include "base/spin.h"

#include <sched.h>
#include <stdlib.h>

void goro_assertion_failed(const char *condition, const char *file, int line) {
    goro_print(2, "fatal error: goro assertion failed at %s:%d: %s\n", file, line, condition);
    abort();
}

static thread_local unsigned locks_held[GORO_RANK_LAST + 1];

bool goro_spin_try_lock_checked(struct goro_spin *spin, enum goro_lock_rank rank) {
    uint8_t seen = load_relaxed(&spin->held);
    bool taken = seen - seen % GORO_MARK_UNIT != goro_process_mark &&
                 atomic_compare_exchange_strong(&spin->held, &seen, (uint8_t)(goro_process_mark + rank));
    locks_held[rank] += taken;
    return taken;
}

void goro_note_unlock(struct goro_spin *spin) {
    uint8_t rank = load_relaxed(&spin->held) % GORO_MARK_UNIT;
    goro_assert(locks_held[rank] > 0);
    locks_held[rank]--;
}

bool goro_holds_lock_from(enum goro_lock_rank rank) {
    for (int later = rank; later <= GORO_RANK_LAST; later++)
        if (locks_held[later])
            return true;
    return false;
}

void goro_random_delay(void) {
    static thread_local uint64_t state;
    if (state == 0)
        state = (uintptr_t)&state;
    uint32_t draw = goro_random_below(&state, 4096);
    if (draw == 0)
        sched_yield();
    else if (draw < 64)
        goro_pause(draw * 2);
}
