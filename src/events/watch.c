#include "events/watch.h"

#include "core/scheduler.h"
#include "events/poller.h"
#include "os/errors.h"

#include <sys/mman.h>

// The table is indexed by descriptor number. Block n has FIRST_BLOCK << n watches, so none ever moves, and
// its pages cost nothing until they are used.
enum { FIRST_BLOCK = 1024, BLOCKS = 22 };

// A wait on another P adds STRAY_WEIGHT and one at home takes 1 away. At the limit the registration moves,
// which costs two system calls.
enum { STRAY_WEIGHT = 2, STRAY_LIMIT = 6 };

static _Atomic(struct goro_watch *) blocks[BLOCKS];

static size_t block_length(unsigned block) {
    return (size_t)FIRST_BLOCK << block;
}

static GORO_COLD struct goro_watch *map_block(unsigned block) {
    GORO_KEEP_ERRNO;
    size_t size = block_length(block) * sizeof(struct goro_watch);
    struct goro_watch *earlier = NULL, *watches = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (watches == MAP_FAILED)
        return NULL;
    if (atomic_compare_exchange_strong(&blocks[block], &earlier, watches))
        return watches;
    munmap(watches, size);
    return earlier;
}

struct goro_watch *goro_watch_of(int number) {
    unsigned block = 31 - (unsigned)__builtin_clz((unsigned)number / FIRST_BLOCK + 1);
    struct goro_watch *watches = load_acquire(&blocks[block]); // Pairs with the exchange in map_block.
    if (unlikely(!watches) && !(watches = map_block(block)))
        return NULL;
    return &watches[(size_t)number + FIRST_BLOCK - block_length(block)];
}

// Releases the lock.
static void announce(struct goro_machine *m, struct goro_watch *watch, unsigned events, int result) {
    if (events & GORO_IRREGULAR)
        store_relaxed(&watch->irregular, true);
    if (events & GORO_READABLE)
        store_release(&watch->read_edges, load_relaxed(&watch->read_edges) + 1);
    if (events & GORO_WRITABLE)
        store_release(&watch->write_edges, load_relaxed(&watch->write_edges) + 1);

    struct goro_list claimed = {};
    for (struct goro_link *link = goro_list_first(&watch->waiters), *next; link; link = next) {
        next = goro_list_next(&watch->waiters, link);
        struct goro_waiter *waiter = goro_waiter_of(link);
        if ((*(unsigned *)waiter->data & events) && goro_claim_waiter(&watch->waiters, waiter))
            goro_list_append(&claimed, link);
    }
    for (struct goro_link *link = goro_list_first(&watch->listeners); link;
         link = goro_list_next(&watch->listeners, link)) {
        struct goro_listener *listener = container_of(link, struct goro_listener, link);
        if (listener->events & events)
            listener->notify(m, listener);
    }
    goro_unlock(m, &watch->lock);
    for (struct goro_link *link; (link = goro_list_pop(&claimed));)
        goro_wake_later(m, goro_waiter_of(link)->goroutine, result);
}

void goro_watch_notify(struct goro_machine *m, struct goro_watch *watch, unsigned events) {
    goro_lock_outer(m, &watch->lock);
    announce(m, watch, events, 0);
}

static void forget_registration(struct goro_watch *watch) {
    watch->poller = NULL;
    watch->interest = watch->strays = 0;
}

void goro_watch_own(struct goro_machine *m, struct goro_watch *watch) {
    goro_lock_outer(m, &watch->lock);
    forget_registration(watch);
    store_relaxed(&watch->owned, true);
    store_relaxed(&watch->irregular, false);
    announce(m, watch, GORO_READABLE | GORO_WRITABLE, 0);
}

void goro_watch_disown(struct goro_machine *m, struct goro_watch *watch, int number) {
    goro_lock_outer(m, &watch->lock);
    if (watch->poller) // Closing would not do it while a duplicate is open.
        goro_epoll_forget(goro_poller_descriptor(watch->poller), number);
    forget_registration(watch);
    store_relaxed(&watch->owned, false);
    add_relaxed(&watch->closes, 1);
    announce(m, watch, GORO_READABLE | GORO_WRITABLE, -EBADF);
}

static bool has_audience(struct goro_watch *watch) {
    return !goro_list_empty(&watch->waiters) || !goro_list_empty(&watch->listeners);
}

// A registration follows the goroutine that uses it. It stays while others wait, since they are counted in
// its present share.
static bool should_move(struct goro_machine *m, struct goro_watch *watch) {
    if (!m->processor || has_audience(watch))
        return false;
    if (watch->poller == &m->processor->poller) {
        watch->strays -= watch->strays > 0;
        return false;
    }
    watch->strays += STRAY_WEIGHT;
    if (watch->strays < STRAY_LIMIT)
        return false;
    watch->strays = 0;
    return true;
}

static int register_for(struct goro_machine *m, struct goro_watch *watch, int number, unsigned events) {
    struct goro_poller *poller = watch->poller;
    if (!poller || should_move(m, watch)) {
        int error = goro_poller_choose(m, &poller);
        if (error)
            return error;
    }
    // Another library may have closed its descriptor and opened a new one, so that is registered every time.
    bool known = poller == watch->poller;
    if (likely(known && watch->owned && (watch->interest & events) == events))
        return 0;
    events |= watch->interest;
    int error = goro_epoll_watch(goro_poller_descriptor(poller), number, events, watch, known);
    if (error) // A move that fails leaves the old registration to serve.
        return watch->poller && watch->owned && watch->interest == events ? 0 : error;
    if (watch->poller && !known)
        goro_epoll_forget(goro_poller_descriptor(watch->poller), number);
    watch->poller = poller;
    watch->interest = (uint8_t)events;
    return 0;
}

int goro_watch_prepare(struct goro_machine *m, struct goro_watch *watch, int number, unsigned events,
                       uint32_t edges, struct goro_poller **poller) {
    if (goro_watch_edges(watch, events) != edges)
        return -EAGAIN;
    int error = register_for(m, watch, number, events);
    if (error)
        return error;
    *poller = watch->poller;
    goro_poller_add_waiter(*poller);
    return 0;
}

int goro_watch_listen(struct goro_machine *m, struct goro_watch *watch, int number, uint32_t edges,
                      struct goro_listener *listener) {
    goro_lock_outer(m, &watch->lock);
    int error = goro_watch_prepare(m, watch, number, listener->events, edges, &listener->poller);
    if (!error)
        goro_list_append(&watch->listeners, &listener->link);
    if (!error && listener->standing)
        atomic_fetch_add(&listener->poller->waiters, GORO_STANDING_WAITER - 1);
    goro_unlock(m, &watch->lock);
    return error;
}

void goro_watch_unlisten(struct goro_machine *m, struct goro_watch *watch, struct goro_listener *listener) {
    goro_lock_outer(m, &watch->lock);
    goro_list_remove(&watch->listeners, &listener->link);
    goro_unlock(m, &watch->lock);
    atomic_fetch_sub(&listener->poller->waiters, listener->standing ? GORO_STANDING_WAITER : 1);
}

void goro_watches_detach(struct goro_poller *poller) {
    GORO_KEEP_ERRNO;
    for (unsigned block = 0; block < BLOCKS; block++) {
        struct goro_watch *watches = load_acquire(&blocks[block]);
        bool in_use = false;
        for (size_t i = 0; watches && i < block_length(block); i++) {
            if (watches[i].poller == poller)
                forget_registration(&watches[i]);
            in_use |= watches[i].owned || has_audience(&watches[i]);
        }
        if (watches && !in_use) {
            store_relaxed(&blocks[block], NULL);
            munmap(watches, block_length(block) * sizeof *watches);
        }
    }
}
