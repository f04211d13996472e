// The kernel's queue of descriptor events, edge-triggered. kqueue with EV_CLEAR could fill the same calls.
// Each keeps errno and never blocks.
#pragma once

#include "base/compiler.h"

enum goro_events {
    GORO_READABLE = 1 << 0,
    GORO_WRITABLE = 1 << 1,
    // A hang-up, an error or urgent data: a read may now stop short of what is there to be seen.
    GORO_IRREGULAR = 1 << 2,
};

struct goro_edge {
    void *data;
    unsigned events;
};

enum { GORO_EVENT_BATCH = GORO_CHECKED ? 4 : 128 };

// A new queue's descriptor, which is readable while it holds events; or a negative error.
int goro_epoll_open(void);
void goro_epoll_close(int queue);

// An edge is a change from not ready to ready. This has the queue report, with `data`, each later edge of
// `events` on `descriptor`, and one now if it is ready. `known` guesses whether the queue has it already; a
// wrong guess costs a system call. 0 or a negative error.
int goro_epoll_register(int queue, int descriptor, unsigned events, void *data, bool known);
void goro_epoll_forget(int queue, int descriptor);

// Adds `descriptor`, which must always be writable, but reports nothing of it. 0 or a negative error.
int goro_epoll_add_silent(int queue, int descriptor);

// Has the queue report such a descriptor now, with NULL for data. It needs no memory, and so cannot fail.
void goro_epoll_report_once(int queue, int descriptor);

// Takes up to GORO_EVENT_BATCH events, and returns their number.
int goro_epoll_take(int queue, struct goro_edge *events);
