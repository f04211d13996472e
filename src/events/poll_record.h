// A poll record is what the poller knows of one descriptor number: who waits for it, and how many edges
// (changes to ready) it has had.
//
// To wait without losing an edge: read the count of edges; make the system call; if that would block, call
// goro_poll_record_prepare with the count, which refuses if an edge has come since.
//
// An edge is only ever a hint to try again. Poll records are never reused for anything else and their counts
// only rise, so an event that was fetched for a descriptor since closed costs the number's next user one
// system call, and a waiter that is late for a close is refused.
#pragma once

#include "dispatch/wake.h"
#include "os/epoll.h"

struct goro_poll_record {
    GORO_OWN_LINE struct goro_lock lock; // An outer lock. It guards every write below.
    // For reading, for writing, and for either, so that an edge visits only those whom it concerns.
    struct goro_list waiters[3];
    struct goro_poller *poller; // The one that it is registered with, or NULL.
    _Atomic(uint32_t) read_edges, write_edges;
    uint32_t listener_count;
    _Atomic(bool) irregular; // It has had GORO_IRREGULAR. Published by the edge that brought it.
    _Atomic(bool) owned;     // A go_fd has the number, so it cannot be closed behind the poller's back.
    uint8_t interest;        // The events that it is registered for.
    uint8_t remote_waits;    // Rises while its waits begin on other Ps than the poller's.

    // Reads and writes do not touch this cache line.
    struct goro_list listeners[2];
    _Atomic(bool) inherited;  // Its go_fd came through a fork, whose child may have closed every number.
    _Atomic(uint32_t) closes; // How often it has been disowned. Published by the edge of each.
};

static_assert(GORO_READABLE == 1 && GORO_WRITABLE == 2, "the lists are indexed by events");

GORO_INLINE struct goro_list *goro_poll_record_waiters(struct goro_poll_record *record, unsigned events) {
    return &record->waiters[events - 1];
}

// A callback for edges, in place of a parked waiter. Selects use one.
struct goro_listener {
    struct goro_link link;
    unsigned events;                                                        // GORO_READABLE or GORO_WRITABLE.
    void (*notify)(struct goro_machine *m, struct goro_listener *listener); // Under the poll record's lock.
    struct goro_poller *poller;
};

// The poll record of `number`, or NULL when out of memory. It lasts as long as the process.
struct goro_poll_record *goro_poll_record_of(int number);

// Pairs with the stores in goro_poll_record_notify.
GORO_INLINE uint32_t goro_poll_record_edges(struct goro_poll_record *record, unsigned events) {
    return (events & GORO_READABLE ? load_acquire(&record->read_edges) : 0) +
           (events & GORO_WRITABLE ? load_acquire(&record->write_edges) : 0);
}

// The calls below are made inside the runtime.

// Counts an edge, and wakes those who wait for it with the result 0.
void goro_poll_record_notify(struct goro_machine *m, struct goro_poll_record *record, unsigned events);

// Bracket the time for which the library owns `number`. Each wakes whoever waited for its earlier user;
// goro_poll_record_disown does so with -EBADF, and comes before the number is closed.
void goro_poll_record_own(struct goro_machine *m, struct goro_poll_record *record);
void goro_poll_record_disown(struct goro_machine *m, struct goro_poll_record *record, int number);

// Under the poll record's lock, and goro_pollers_begin_use: makes sure that the next edge of `events` is
// reported, and counts a waiter in `*poller`. 0; -EAGAIN if the count of edges is no longer `edges`; or the
// kernel's refusal. The caller joins `waiters` before it unlocks, and calls goro_poller_remove_waiter after
// the wait.
int goro_poll_record_prepare(struct goro_machine *m, struct goro_poll_record *record, int number,
                             unsigned events, uint32_t edges, struct goro_poller **poller);

// The same for a listener, taking the lock. After 0, it is notified of each edge until
// goro_poll_record_unlisten.
int goro_poll_record_listen(struct goro_machine *m, struct goro_poll_record *record, int number,
                            uint32_t edges, struct goro_listener *listener);
void goro_poll_record_unlisten(struct goro_machine *m, struct goro_poll_record *record,
                               struct goro_listener *listener);

// At shutdown: forgets every registration.
void goro_poll_records_detach(void);
