#include "events/poller.h"

#include "core/scheduler.h"
#include "events/poll_record.h"

static int open_poller(struct goro_poller *poller) {
    int queue = goro_epoll_open();
    if (queue < 0)
        return queue;
    // Threads with no P race for goro_outside's. Pairs with the load in goro_poller_descriptor.
    if (!atomic_compare_exchange_strong(&poller->descriptor_plus_one, &(int){0}, queue + 1))
        goro_epoll_close(queue);
    else if (poller == &goro_outside.poller)
        goro_monitor_wake();
    return 0;
}

int goro_poller_choose(struct goro_machine *m, struct goro_poller **chosen) {
    *chosen = &goro_processor_or_outside(m)->poller;
    int error = goro_poller_descriptor(*chosen) >= 0 ? 0 : open_poller(*chosen);
    if (likely(!error))
        return 0;
    GORO_EACH_PROCESSOR(p) {
        *chosen = &p->poller;
        if (goro_poller_descriptor(*chosen) >= 0)
            return 0;
    }
    return error;
}

void goro_poller_run(struct goro_machine *m, struct goro_poller *poller) {
    int queue = goro_poller_descriptor(poller);
    if (queue < 0)
        return;
    struct goro_edge events[GORO_EVENT_BATCH];
    int count = goro_epoll_take(queue, events);
    goro_racy_point();
    for (int i = 0; i < count; i++)
        goro_poll_record_notify(m, events[i].data, events[i].events);
}

void goro_poller_close(struct goro_poller *poller) {
    int queue = atomic_exchange(&poller->descriptor_plus_one, 0) - 1;
    if (queue >= 0)
        goro_epoll_close(queue);
    // Poll records may exist though no poller was ever opened. Every shutdown passes goro_outside's here, so
    // that call frees them.
    if (queue >= 0 || poller == &goro_outside.poller)
        goro_poll_records_detach(poller);
}
