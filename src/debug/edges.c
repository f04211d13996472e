// Channels under a sanitizer: the accesses that they make for the program, and the memory model's edges.
//
// A send happens before its receive completes, and the k-th receive before the (k + capacity)-th send
// completes; a close happens before a receive that it ends. ThreadSanitizer merges all releases of one
// address, which would order more than that. So each send and receive releases a token of its own, a small
// allocation, which exactly one later operation acquires. Tokens can be passed on for a goroutine that waits.
#include "chan/transfer.h"
#include "debug/shadow.h"
#include "sched/enter.h"

// In `observer` of a channel with a ring, under its lock.
struct tokens {
    struct goro_list sends;    // One for each element in the ring.
    struct goro_list receives; // One for each free slot that has been used.
    size_t slots_used;
};

// NULL without ThreadSanitizer.
static struct goro_link *make_token(void) {
    if (!goro_observing(GORO_OBSERVE_RACES))
        return NULL;
    struct goro_link *token = goro_shadow_allocate(sizeof *token);
    goro_hook_release(token);
    return token;
}

static void spend(struct goro_link *token) {
    if (token) {
        goro_hook_acquire(token);
        goro_shadow_free(token);
    }
}

static struct goro_link *take(struct goro_link **place) {
    struct goro_link *token = *place;
    *place = NULL;
    return token;
}

// These two pass an operation through the ring. They give the token that it must acquire, if any.

static struct goro_link *send_to_ring(struct goro_channel *channel, struct goro_link *token) {
    if (!channel->observer)
        channel->observer = goro_shadow_allocate(sizeof(struct tokens));
    struct tokens *tokens = channel->observer;
    goro_list_append(&tokens->sends, token);
    if (tokens->slots_used == channel->capacity)
        return goro_list_pop(&tokens->receives);
    tokens->slots_used++;
    return NULL;
}

static struct goro_link *receive_from_ring(struct goro_channel *channel, struct goro_link *token) {
    struct tokens *tokens = channel->observer;
    goro_list_append(&tokens->receives, token);
    return goro_list_pop(&tokens->sends);
}

// The caller has sent or received. `peer`, unless it is NULL, was waiting to do the opposite and now has.
static void exchange_tokens(struct goro_channel *channel, bool sent, struct goro_shadow *peer) {
    if (!goro_observing(GORO_OBSERVE_RACES))
        return;
    struct goro_link *own = make_token(), *offer = peer ? take(&peer->offer) : NULL;
    if (channel->capacity) {
        spend((sent ? send_to_ring : receive_from_ring)(channel, own));
        if (peer)
            peer->answer = (sent ? receive_from_ring : send_to_ring)(channel, offer);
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

// The write is recorded by the waiter itself, once it has acquired its token.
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
    exchange_tokens(channel, true, receiver ? receiver->observer : NULL);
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
        exchange_tokens(channel, false, *woken ? (*woken)->observer : NULL);
    record_access(out, channel->element_size, true);
    return outcome;
}

void goro_hook_queueing(struct goro_channel *channel) {
    struct goro_shadow *shadow = goro_own_shadow();
    shadow->awaited = channel;
    shadow->offer = make_token();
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
    shadow->answer = make_token();
}

void goro_hook_channel_drained(struct goro_channel *channel) {
    struct tokens *tokens = channel->observer;
    while (!goro_list_empty(&tokens->sends))
        spend(receive_from_ring(channel, make_token()));
}

void goro_hook_channel_freed(struct goro_channel *channel) {
    struct tokens *tokens = channel->observer;
    for (struct goro_link *token;
         (token = goro_list_pop(&tokens->sends)) || (token = goro_list_pop(&tokens->receives));)
        goro_shadow_free(token);
    goro_shadow_free(tokens);
}
