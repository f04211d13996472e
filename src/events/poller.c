// A P's thread that sleeps on the poller is rung through it (os/bell.h), and the kernel lets it sleep on if
// the event has gone by the time that it looks. So whoever else takes the ring sees `slept_on`, which was set
// before the ring could be sent, and puts the ring back.
#include "events/poller.h"

#include "base/fork.h"
#include "core/scheduler.h"
#include "core/upcalls.h"
#include "events/poll_record.h"

static struct goro_spin opening; // Held to open a poller. A poll record's lock comes before it.

static _Atomic(int) users;

void goro_pollers_begin_use(struct goro_machine *m) {
    if (likely(m->role != GORO_MACHINE_PLAIN))
        return;
    // This counts itself and then reads `goro_running`; go_shutdown clears that and then reads the count.
    for (atomic_fetch_add(&users, 1); !atomic_load(&goro_running); atomic_fetch_add(&users, 1)) {
        atomic_fetch_sub(&users, 1);
        goro_start_runtime();
    }
}

void goro_pollers_end_use(struct goro_machine *m) {
    if (unlikely(m->role == GORO_MACHINE_PLAIN))
        atomic_fetch_sub(&users, 1);
}

void goro_pollers_await_users(void) {
    for (unsigned step = 0; atomic_load(&users);)
        goro_backoff(&step);
}

// Whoever watches over `p` may have gone to sleep while it had no poller.
static void announce_poller(struct goro_processor *p) {
    goro_scheduler_lock(); // A thread reads the descriptor after it has made its P idle, under this lock.
    if (load_relaxed(&p->state) == GORO_PROCESSOR_IDLE && p->machine)
        goro_scheduler_ring(&p->machine->bell);
    goro_scheduler_unlock();
    goro_monitor_wake();
}

static int open_queue(struct goro_poller *poller) {
    int queue = goro_epoll_open();
    if (queue < 0)
        return queue;
    int error = goro_bells_connect(queue);
    if (error)
        goro_epoll_close(queue);
    else
        store_release(&poller->descriptor_plus_one, queue + 1); // Pairs with goro_poller_descriptor.
    return error;
}

static int open_poller(struct goro_machine *m, struct goro_processor *p) {
    goro_spin_lock(&opening, GORO_RANK_OBJECT);
    int error = goro_poller_descriptor(&p->poller) >= 0 ? 0 : open_queue(&p->poller);
    goro_spin_unlock(&opening);
    if (!error && p != m->processor)
        announce_poller(p);
    return error;
}

int goro_poller_choose(struct goro_machine *m, struct goro_poller **chosen) {
    struct goro_processor *own = m->processor ? m->processor : &goro_processors[0];
    *chosen = &own->poller;
    int error = goro_poller_descriptor(*chosen) >= 0 ? 0 : open_poller(m, own);
    if (likely(!error))
        return 0;
    GORO_EACH_PROCESSOR(p) {
        *chosen = &p->poller;
        if (goro_poller_descriptor(*chosen) >= 0)
            return 0;
    }
    return error;
}

void goro_poller_run_anyway(struct goro_machine *m, struct goro_poller *poller) {
    int queue = goro_poller_descriptor(poller);
    if (queue < 0)
        return;
    struct goro_edge events[GORO_EVENT_BATCH];
    goro_racy_point();
    int count = goro_epoll_take(queue, events);
    goro_racy_point();
    for (int i = 0; i < count; i++) {
        if (events[i].data)
            goro_poll_record_notify(m, events[i].data, events[i].events);
        else if (atomic_load(&poller->slept_on)) // Pairs with the store in goro_processor_sleep.
            goro_bell_ring_queue(queue);
    }
}

void goro_poller_run(struct goro_machine *m, struct goro_poller *poller) {
    if (!load_relaxed(&poller->slept_on))
        goro_poller_run_anyway(m, poller);
}

static void close_queues(void) {
    GORO_EACH_PROCESSOR(p) {
        int queue = goro_poller_descriptor(&p->poller);
        if (queue >= 0) {
            store_relaxed(&p->poller.descriptor_plus_one, 0);
            goro_epoll_close(queue);
        }
    }
}

// Later, the numbers may be the program's. Closing a copy of a queue takes nothing from the parent.
GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    atomic_store(&users, 0);
    close_queues();
}

void goro_pollers_close(void) {
    goro_poll_records_detach(); // First, or a close could reach a queue's number after another has taken it.
    goro_bells_disconnect();
    close_queues();
}
