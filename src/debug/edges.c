// Channels under a sanitizer: the accesses that they make for the program, and the memory model's edges.
//
// A send happens before its receive completes, and the k-th receive before the (k + capacity)-th send
// completes; a close happens before a receive that it ends. ThreadSanitizer merges all releases of one
// address, which would order more than that. So each send and receive releases a ticket of its own, a small
// allocation, which exactly one later operation acquires. Tickets can be passed on for a goroutine that
// waits.
#include "chan/transfer.h"
#include "debug/shadow.h"

// In `observer` of a channel with a buffer, under its lock.
struct tickets {
    struct goro_list sends;    // One for each element in the buffer.
    struct goro_list receives; // One for each free slot that has been used.
    size_t slots_used;
};

// NULL without ThreadSanitizer.
static struct goro_link *make_ticket(void) {
    if (!goro_observing(GORO_OBSERVE_RACES))
        return NULL;
    struct goro_link *ticket = goro_shadow_allocate(sizeof *ticket);
    goro_hook_release(ticket);
    return ticket;
}

static void spend(struct goro_link *ticket) {
    if (ticket) {
        goro_hook_acquire(ticket);
        goro_shadow_free(ticket);
    }
}

static struct goro_link *take(struct goro_link **place) {
    struct goro_link *ticket = *place;
    *place = NULL;
    return ticket;
}

// These two pass an operation through the buffer. They give the ticket that it must acquire, if any.

static struct goro_link *send_to_buffer(struct goro_channel *channel, struct goro_link *ticket) {
    if (!channel->observer)
        channel->observer = goro_shadow_allocate(sizeof(struct tickets));
    struct tickets *tickets = channel->observer;
    goro_list_append(&tickets->sends, ticket);
    if (tickets->slots_used == channel->capacity)
        return goro_list_pop(&tickets->receives);
    tickets->slots_used++;
    return NULL;
}

static struct goro_link *receive_from_buffer(struct goro_channel *channel, struct goro_link *ticket) {
    struct tickets *tickets = channel->observer;
    goro_list_append(&tickets->receives, ticket);
    return goro_list_pop(&tickets->sends);
}

// The caller has sent or received. `peer`, unless it is NULL, was waiting to do the opposite and now has.
static void exchange_tickets(struct goro_channel *channel, bool sent, struct goro_shadow *peer) {
    if (!goro_observing(GORO_OBSERVE_RACES))
        return;
    struct goro_link *own = make_ticket(), *offer = peer ? take(&peer->offer) : NULL;
    if (channel->capacity) {
        spend((sent ? send_to_buffer : receive_from_buffer)(channel, own));
        if (peer)
            peer->answer = (sent ? receive_from_buffer : send_to_buffer)(channel, offer);
    } else if (peer) {
        spend(offer);
        peer->answer = own;
    }
}

static void record_access(const void *address, size_t size, bool write) {
    if (!address || !size)
        return;
    goro_memory_access(address, size, write);
    if (goro_observing(GORO_OBSERVE_RACES))
        goro_races_access(address, size, write);
}

// The write is recorded by the waiter itself, once it has acquired its ticket.
static void note_write(struct goro_shadow *waiter, void *out, size_t size) {
    waiter->out = out;
    waiter->out_size = size;
}

int goro_hook_put(struct goro_channel *channel, const void *element, struct goro_goroutine **woken) {
    record_access(element, channel->element_size, false);
    goro_races_ignore_begin();
    int outcome = goro_channel_put(channel, element, channel->element_size, woken);
    goro_races_ignore_end();
    if (outcome != GORO_TRANSFERRED)
        return outcome;
    struct goro_goroutine *receiver = *woken;
    if (receiver) {
        struct goro_waiter *winner = load_relaxed(&receiver->winner); // Only a contested wait has one.
        note_write(receiver->observer, (winner ? winner : &receiver->waiter)->data, channel->element_size);
    }
    exchange_tickets(channel, true, receiver ? receiver->observer : NULL);
    return outcome;
}

int goro_hook_get(struct goro_channel *channel, void *out, struct goro_goroutine **woken) {
    goro_races_ignore_begin();
    int outcome = goro_channel_get(channel, out, channel->element_size, woken);
    goro_races_ignore_end();
    if (outcome == GORO_WOULD_BLOCK)
        return outcome;
    if (outcome == GORO_CLOSED)
        goro_race_acquire(channel);
    else
        exchange_tickets(channel, false, *woken ? (*woken)->observer : NULL);
    record_access(out, channel->element_size, true);
    return outcome;
}

void goro_hook_queueing(struct goro_channel *channel) {
    struct goro_shadow *shadow = goro_own_shadow();
    shadow->awaited = channel;
    shadow->offer = make_ticket();
}

void goro_edges_collect(struct goro_shadow *shadow) {
    shadow->awaited = NULL;
    if (shadow->offer)
        goro_shadow_free(take(&shadow->offer));
    spend(take(&shadow->answer));
    record_access(shadow->out, shadow->out_size, true);
    shadow->out = NULL;
}

static void zero_unseen(void *out, size_t size) {
    goro_races_ignore_begin();
    goro_zero_element(out, size);
    goro_races_ignore_end();
}

void goro_hook_get_end(struct goro_channel *channel, void *out) {
    goro_hook_check(channel);
    goro_race_acquire(channel);
    record_access(out, channel->element_size, true);
    zero_unseen(out, channel->element_size);
}

void goro_hook_give_end(struct goro_channel *channel, struct goro_goroutine *waiter, void *out) {
    struct goro_shadow *shadow = waiter->observer;
    zero_unseen(out, channel->element_size);
    note_write(shadow, out, channel->element_size);
    shadow->answer = make_ticket();
}

void goro_hook_channel_drained(struct goro_channel *channel) {
    struct tickets *tickets = channel->observer;
    while (!goro_list_empty(&tickets->sends))
        spend(receive_from_buffer(channel, make_ticket()));
}

void goro_hook_channel_freed(struct goro_channel *channel) {
    struct tickets *tickets = channel->observer;
    for (struct goro_link *ticket;
         (ticket = goro_list_pop(&tickets->sends)) || (ticket = goro_list_pop(&tickets->receives));)
        goro_shadow_free(ticket);
    goro_shadow_free(tickets);
}
