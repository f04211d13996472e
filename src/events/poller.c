// A P's thread that sleeps on the poller is rung through it (os/bell.h), and the kernel lets it sleep on if
// the event has gone by the time that it looks. So whoever else takes the ring sees `slept_on`, which was set
// before the ring could be sent, and puts the ring back.
#include "events/poller.h"

#include "base/fork.h"
#include "core/scheduler.h"
#include "events/poll_record.h"

static struct goro_spin opening; // Held to open or close pollers. A poll record's lock comes before it.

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

static bool close_queue(struct goro_poller *poller) {
    int queue = goro_poller_descriptor(poller);
    if (queue >= 0) {
        store_relaxed(&poller->descriptor_plus_one, 0);
        goro_epoll_close(queue);
    }
    return queue >= 0;
}

// Later, the numbers may be the program's. Closing a copy of a queue takes nothing from the parent.
GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    GORO_EACH_PROCESSOR(p) {
        close_queue(&p->poller);
    }
}

void goro_pollers_close(void) {
    goro_spin_lock(&opening, GORO_RANK_OBJECT);
    goro_bells_disconnect();
    GORO_EACH_PROCESSOR(p) {
        // Poll records may exist though no poller was ever opened, so the last call is made in any case.
        if (close_queue(&p->poller) || p == &goro_outside)
            goro_poll_records_detach(&p->poller);
    }
    goro_spin_unlock(&opening);
}
