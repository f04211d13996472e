#include "events/poll_record.h"

#include "base/fork.h"
#include "events/poller.h"
#include "os/errors.h"

#include <string.h>
#include <sys/mman.h>

// The table is indexed by descriptor number. Block n has FIRST_BLOCK << n poll records, so none ever moves,
// and its pages cost nothing until they are used.
enum { FIRST_BLOCK = 1024, BLOCKS = 22 };

// A descriptor's goroutine may move to another P than the one that polls for it. Each wait there adds
// REMOTE_WAIT_WEIGHT to `remote_waits`, and each on the polling P takes 1 away. Moving the registration costs
// two system calls, so that is done only at the threshold.
enum { REMOTE_WAIT_WEIGHT = 2, MOVE_THRESHOLD = 6 };

static _Atomic(struct goro_poll_record *) blocks[BLOCKS];

static size_t block_length(unsigned block) {
    return (size_t)FIRST_BLOCK << block;
}

static GORO_COLD struct goro_poll_record *map_block(unsigned block) {
    GORO_KEEP_ERRNO;
    size_t size = block_length(block) * sizeof(struct goro_poll_record);
    struct goro_poll_record *earlier = NULL,
                            *records = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (records == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(&blocks[block], &earlier, records))
        return records;
    munmap(records, size);
    return earlier;
}

struct goro_poll_record *goro_poll_record_of(int number) {
    unsigned block = 31 - (unsigned)__builtin_clz((unsigned)number / FIRST_BLOCK + 1);
    struct goro_poll_record *records = load_acquire(&blocks[block]); // Pairs with the exchange in map_block.
    if (unlikely(!records) && !(records = map_block(block)))
        return NULL;
    return &records[(size_t)number + FIRST_BLOCK - block_length(block)];
}

static struct goro_list *listeners_for(struct goro_poll_record *record, unsigned events) {
    return &record->listeners[events - 1];
}

static void notify_listeners(struct goro_machine *m, struct goro_list *listeners) {
    for (struct goro_link *link = goro_list_first(listeners); link; link = goro_list_next(listeners, link)) {
        struct goro_listener *listener = container_of(link, struct goro_listener, link);
        listener->notify(m, listener);
    }
}

// Releases the lock.
static void announce(struct goro_machine *m, struct goro_poll_record *record, unsigned events, int result) {
    if (events & GORO_IRREGULAR)
        store_relaxed(&record->irregular, true);
    if (events & GORO_READABLE)
        store_release(&record->read_edges, load_relaxed(&record->read_edges) + 1);
    if (events & GORO_WRITABLE)
        store_release(&record->write_edges, load_relaxed(&record->write_edges) + 1);

    struct goro_list claimed = {};
    for (unsigned wanted = GORO_READABLE; wanted <= (GORO_READABLE | GORO_WRITABLE); wanted++)
        if (events & wanted)
            goro_claim_all(goro_poll_record_waiters(record, wanted), &claimed);
    for (unsigned wanted = GORO_READABLE; record->listener_count && wanted <= GORO_WRITABLE; wanted++)
        if (events & wanted)
            notify_listeners(m, listeners_for(record, wanted));
    goro_unlock(m, &record->lock);
    for (struct goro_link *link; (link = goro_list_pop(&claimed));)
        goro_wake_later(m, goro_waiter_of(link)->goroutine, result);
}

void goro_poll_record_notify(struct goro_machine *m, struct goro_poll_record *record, unsigned events) {
    goro_lock_outer(m, &record->lock);
    announce(m, record, events, 0);
}

static void forget_registration(struct goro_poll_record *record) {
    record->poller = NULL;
    record->interest = record->remote_waits = 0;
}

void goro_poll_record_own(struct goro_machine *m, struct goro_poll_record *record) {
    goro_lock_outer(m, &record->lock);
    forget_registration(record);
    store_relaxed(&record->owned, true);
    store_relaxed(&record->inherited, false);
    store_relaxed(&record->irregular, false);
    announce(m, record, GORO_READABLE | GORO_WRITABLE, 0);
}

void goro_poll_record_disown(struct goro_machine *m, struct goro_poll_record *record, int number) {
    goro_lock_outer(m, &record->lock);
    if (record->poller) // The kernel would keep the registration while a duplicate of the descriptor is open.
        goro_epoll_forget(goro_poller_descriptor(record->poller), number);
    forget_registration(record);
    store_relaxed(&record->owned, false);
    add_relaxed(&record->closes, 1);
    announce(m, record, GORO_READABLE | GORO_WRITABLE, -EBADF);
}

static bool has_waiters_or_listeners(struct goro_poll_record *record) {
    return !goro_list_empty(&record->waiters[0]) || !goro_list_empty(&record->waiters[1]) ||
           !goro_list_empty(&record->waiters[2]) || record->listener_count;
}

// A registration follows the goroutine that uses it. It stays while others wait, since they are counted in
// its present poller.
static bool should_move(struct goro_machine *m, struct goro_poll_record *record) {
    if (!m->processor || has_waiters_or_listeners(record))
        return false;
    if (record->poller == &m->processor->poller) {
        record->remote_waits -= record->remote_waits > 0;
        return false;
    }
    record->remote_waits += REMOTE_WAIT_WEIGHT;
    if (record->remote_waits < MOVE_THRESHOLD)
        return false;
    record->remote_waits = 0;
    return true;
}

static int register_for(struct goro_machine *m, struct goro_poll_record *record, int number,
                        unsigned events) {
    struct goro_poller *poller = record->poller;
    if (!poller || should_move(m, record)) {
        int error = goro_poller_choose(m, &poller);
        if (error)
            return error;
    }
    // A number that no go_fd owns may have been closed and opened again since the last wait, so it is
    // registered every time.
    bool known = poller == record->poller;
    if (likely(known && record->owned && (record->interest & events) == events))
        return 0;
    events |= record->interest;
    int error = goro_epoll_register(goro_poller_descriptor(poller), number, events, record, known);
    if (error) // A move that fails leaves the old registration to serve.
        return record->poller && record->owned && record->interest == events ? 0 : error;
    if (record->poller && !known)
        goro_epoll_forget(goro_poller_descriptor(record->poller), number);
    record->poller = poller;
    record->interest = (uint8_t)events;
    return 0;
}

int goro_poll_record_prepare(struct goro_machine *m, struct goro_poll_record *record, int number,
                             unsigned events, uint32_t edges, struct goro_poller **poller) {
    if (goro_poll_record_edges(record, events) != edges)
        return -EAGAIN;
    int error = register_for(m, record, number, events);
    if (error)
        return error;
    *poller = record->poller;
    goro_poller_add_waiter(*poller);
    return 0;
}

int goro_poll_record_listen(struct goro_machine *m, struct goro_poll_record *record, int number,
                            uint32_t edges, struct goro_listener *listener) {
    goro_pollers_begin_use(m);
    goro_lock_outer(m, &record->lock);
    int error = goro_poll_record_prepare(m, record, number, listener->events, edges, &listener->poller);
    goro_pollers_end_use(m);
    if (!error) {
        goro_list_append(listeners_for(record, listener->events), &listener->link);
        record->listener_count++;
    }
    goro_unlock(m, &record->lock);
    return error;
}

void goro_poll_record_unlisten(struct goro_machine *m, struct goro_poll_record *record,
                               struct goro_listener *listener) {
    goro_lock_outer(m, &record->lock);
    goro_list_remove(listeners_for(record, listener->events), &listener->link);
    record->listener_count--;
    goro_unlock(m, &record->lock);
    goro_poller_remove_waiter(listener->poller);
}

static void each_record(void (*visit)(struct goro_poll_record *record)) {
    for (unsigned block = 0; block < BLOCKS; block++) {
        struct goro_poll_record *records = load_acquire(&blocks[block]);
        for (size_t i = 0; records && i < block_length(block); i++)
            visit(&records[i]);
    }
}

// Only a close can be changing `poller`, and it clears that once it has finished with the queue.
static void detach(struct goro_poll_record *record) {
    if (!__atomic_load_n(&record->poller, __ATOMIC_ACQUIRE))
        return;
    struct goro_machine *m = goro_machine();
    goro_lock_outer(m, &record->lock);
    forget_registration(record);
    goro_unlock(m, &record->lock);
}

void goro_poll_records_detach(void) {
    each_record(detach);
}

// The registration is with the parent's poller, and must be left to it.
static void inherit(struct goro_poll_record *record) {
    if (!record->owned && !record->poller && !has_waiters_or_listeners(record))
        return;
    forget_registration(record);
    memset(record->waiters, 0, sizeof record->waiters);
    memset(record->listeners, 0, sizeof record->listeners);
    record->listener_count = 0;
    store_relaxed(&record->inherited, true);
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    each_record(inherit);
}
