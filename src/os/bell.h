// A bell lets one thread sleep until another rings, a deadline passes, or a queue (os/epoll.h) has events. A
// ring is remembered until it is heard, so none is lost; a wait may also end for no reason.
#pragma once

#include "base/compiler.h"

#include <poll.h>

// Ready when zeroed.
struct goro_bell {
    _Atomic(uint32_t) state;
};

// Ringing releases, and hearing acquires. The bell may be freed as soon as it is heard. A signal handler may
// ring.
void goro_bell_ring(struct goro_bell *bell);

// True if it was rung. `deadline` is on goro_clock, or GORO_NEVER.
bool goro_bell_wait(struct goro_bell *bell, int64_t deadline);

bool goro_bell_is_rung(struct goro_bell *bell);

// Readies a new queue for the waits below. The first opens a descriptor, which all share. 0 or a negative
// error.
int goro_bells_connect(int queue);

// Closes that descriptor, once nobody waits. The queues may be closed after it. One thread at a time may
// call these two.
void goro_bells_disconnect(void);

enum { GORO_NO_QUEUE = -1 };

// The kernel takes the limit of the two waits below as a duration, and begins what is left of it again after
// a stop, a freeze or a debugger's pause. So they may end late; see helpers/reminder.h.

// A wait that also ends when `queue`, if there is one, has events. The ring comes as an event whose
// data is NULL. Another thread that takes it before the wait has ended must put it back, with
// goro_bell_ring_queue.
bool goro_bell_wait_on_queue(struct goro_bell *bell, int64_t deadline, int queue);
void goro_bell_ring_queue(int queue);

// A wait that also ends when one of the queues in `polled[0 .. count - 1]` has events. The next one is
// scratch space. Only one thread in the process may use it.
bool goro_bell_poll(struct goro_bell *bell, int64_t deadline, struct pollfd *polled, size_t count);
