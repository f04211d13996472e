// A bell lets one thread sleep until another rings, a deadline passes, or a descriptor is ready. A ring is
// remembered until it is heard, so none is lost; a wait may also end for no reason.
#pragma once

#include "base/compiler.h"

#include <poll.h>

// Ready when zeroed.
struct goro_bell {
    _Atomic(uint32_t) state;
    int event_plus_one; // An eventfd, opened by the first wait for descriptors.
};

// Ringing releases, and hearing acquires. Unless the sleeper waits for descriptors, the bell may be freed as
// soon as it is heard.
void goro_bell_ring(struct goro_bell *bell);

// True if it was rung. `deadline` is on goro_clock, or GORO_NEVER.
bool goro_bell_wait(struct goro_bell *bell, int64_t deadline);

// The same, ending too when one of `polled[0 .. count - 1]` is ready. `polled[count]` is scratch space.
bool goro_bell_poll(struct goro_bell *bell, int64_t deadline, struct pollfd *polled, size_t count);

bool goro_bell_is_rung(struct goro_bell *bell);
void goro_bell_close(struct goro_bell *bell);
