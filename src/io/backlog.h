// Waiting for room at a Unix socket whose backlog of connections or datagrams is full. The kernel gives an
// unconnected socket no edge when room appears, so it has to try again after a pause.
#pragma once

#include "context/context.h"
#include "io/address.h"

// The next pause of a call that has waited so long. It grows, so a short wait ends soon after there is room,
// and a long one costs 20 tries a second.
static inline go_duration goro_backlog_pause(go_duration waited) {
    return goro_min(50 * GO_US + waited / 4, 50 * GO_MS);
}

// One dial. Those to the same listener stand in a line, and only the first keeps trying.
struct goro_backlog_wait {
    const go_addr *address;
    int type;
    struct goro_channel *done; // The context's, or NULL.

    // These start at 0.
    struct goro_line *line; // The one that it has joined.
    bool first;
    go_time first_since;
};

// Both give 0 when it is time to try, or the context's error. Call the first before any try, so that a
// newcomer does not pass the line, and the second after each refusal; that one can also give -ENOMEM.
int goro_backlog_await_earlier(struct goro_backlog_wait *wait);
int goro_backlog_await_room(struct goro_backlog_wait *wait);

// After the last try, whatever these gave.
void goro_backlog_leave(struct goro_backlog_wait *wait);
