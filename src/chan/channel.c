// Making, closing and releasing channels.
#include "chan/channel.h"

#include "chan/transfer.h"
#include "goro.h"
#include "memory/pool.h"
#include "os/errors.h"
#include "sched/enter.h"

#include <stdlib.h>

#define MAX_ELEMENT_SIZE ((size_t)64 << 10)

// More than any address space holds.
#define MAX_BUFFER_SIZE ((size_t)1 << 48)

GORO_MIRRORS(goro_channel, lock.owner, goro_channel_view, owner);
GORO_MIRRORS(goro_channel, receivers, goro_channel_view, first_receiver);
GORO_MIRRORS(goro_channel, senders, goro_channel_view, first_sender);
GORO_MIRRORS(goro_channel, count, goro_channel_view, count);
GORO_MIRRORS(goro_channel, capacity, goro_channel_view, capacity);
GORO_MIRRORS(goro_channel, head, goro_channel_view, head);
GORO_MIRRORS(goro_channel, closed, goro_channel_view, closed);
GORO_MIRRORS(goro_channel, buffer, goro_channel_view, buffer);

void goro_channel_init(struct goro_machine *m, struct goro_channel *channel, size_t allocation_size,
                       uint32_t element_size, size_t capacity, void *buffer) {
    goro_lock_init(m, &channel->lock);
    store_relaxed(&channel->receivers.first, NULL);
    store_relaxed(&channel->senders.first, NULL);
    store_relaxed(&channel->count, 0);
    channel->capacity = capacity;
    channel->head = 0;
    channel->element_size = element_size;
    store_relaxed(&channel->closed, 0);
    channel->buffer = buffer;
    channel->contested_waiters = 0;
    channel->abandoned = channel->hides_length = false;
    channel->closes_only = !buffer;
    store_relaxed(&channel->used_by_thread, false);
    store_relaxed(&channel->references, 1);
    channel->drop = NULL;
    channel->allocation_size = allocation_size;
    channel->observer = NULL;
}

static void *allocate_large(size_t size) {
    GORO_KEEP_ERRNO;
    goro_initialize();
    if (goro_observing(GORO_OBSERVE_MEMORY))
        return goro_hook_allocate(size);
    return aligned_alloc(GORO_CACHE_LINE, goro_round_up(size, GORO_CACHE_LINE));
}

void *go_channel_make(size_t element_size, ptrdiff_t capacity, void (*drop)(void *element)) {
    size_t buffer_size;
    if (unlikely(element_size > MAX_ELEMENT_SIZE))
        go_panic("makechan: invalid channel element type (larger than 64 KiB)");
    if (unlikely(capacity < 0 || __builtin_mul_overflow(element_size, (size_t)capacity, &buffer_size) ||
                 buffer_size > MAX_BUFFER_SIZE))
        go_panic("makechan: size out of range");
    // `drop` is given elements in place, so they are aligned as strictly as their size allows.
    size_t header = goro_round_up(sizeof(struct goro_channel), element_size % 32 ? 16 : GORO_CACHE_LINE);
    size_t size = header + buffer_size;

    struct goro_channel *channel = size > GORO_POOL_MAX_SIZE ? allocate_large(size) : NULL;
    struct goro_machine *m = goro_enter();
    if (size <= GORO_POOL_MAX_SIZE)
        channel = goro_allocate(m, size);
    if (likely(channel)) {
        goro_channel_init(m, channel, size, (uint32_t)element_size, (size_t)capacity,
                          (char *)channel + header);
        channel->drop = drop;
    }
    goro_leave(m);
    if (unlikely(!channel))
        go_panic("makechan: out of memory for %zu bytes", size);
    return channel;
}

static void destroy(struct goro_machine *m, struct goro_channel *channel) {
    if (unlikely(channel->observer))
        goro_hook_channel_freed(channel);
    if (likely(channel->allocation_size <= GORO_POOL_MAX_SIZE)) {
        goro_free(m, channel, channel->allocation_size);
        return;
    }
    goro_leave(m);
    if (goro_observing(GORO_OBSERVE_MEMORY)) {
        goro_hook_free(channel);
    } else {
        GORO_KEEP_ERRNO;
        free(channel);
    }
    goro_enter();
}

// Unlocks. A goroutine that is blocked on the channel for good keeps it, as it keeps its stack.
GORO_INLINE void destroy_if_unused(struct goro_machine *m, struct goro_channel *channel) {
    bool unused = channel->abandoned && channel->contested_waiters == 0 &&
                  goro_list_empty(&channel->receivers) && goro_list_empty(&channel->senders);
    goro_unlock(m, &channel->lock);
    if (unused)
        destroy(m, channel);
}

void goro_channel_withdraw(struct goro_machine *m, struct goro_channel *channel, struct goro_list *queue,
                           struct goro_waiter *waiter) {
    goro_lock(m, &channel->lock);
    if (goro_linked(&waiter->link))
        goro_list_remove(queue, &waiter->link);
    channel->contested_waiters--;
    destroy_if_unused(m, channel);
}

// If the count is 1, nobody else can change it, so the last release needs no atomic subtraction.
GORO_INLINE bool was_last_reference(struct goro_channel *channel) {
    return load_acquire(&channel->references) == 1 ||
           atomic_fetch_sub_explicit(&channel->references, 1, memory_order_acq_rel) == 1;
}

// Taking the lock also waits out a send or close that has taken effect but has yet to unlock.
GORO_INLINE void abandon(struct goro_machine *m, struct goro_channel *channel) {
    goro_lock(m, &channel->lock);
    channel->abandoned = true;
    destroy_if_unused(m, channel);
}

void goro_channel_release(struct goro_machine *m, struct goro_channel *channel) {
    if (was_last_reference(channel))
        abandon(m, channel);
}

static GORO_NOINLINE void drop_elements(struct goro_channel *channel) {
    struct goro_machine *m = goro_enter();
    goro_lock(m, &channel->lock);
    size_t count = load_relaxed(&channel->count), slot = channel->head;
    store_relaxed(&channel->count, 0);
    if (unlikely(channel->observer))
        goro_hook_channel_drained(channel);
    goro_unlock(m, &channel->lock);
    goro_leave(m);
    for (; count; count--, slot = (slot + 1) % channel->capacity)
        channel->drop(channel->buffer + slot * channel->element_size);
}

void(go_chan_release)(void *handle) {
    struct goro_channel *channel = handle;
    goro_check_alive(channel);
    if (!channel || !was_last_reference(channel))
        return;
    if (channel->drop)
        drop_elements(channel);
    struct goro_machine *m = goro_enter();
    abandon(m, channel);
    goro_leave(m);
}

void *go_channel_retain(void *handle) {
    struct goro_channel *channel = handle;
    goro_check_alive(channel);
    if (channel)
        atomic_fetch_add_explicit(&channel->references, 1, memory_order_relaxed);
    return channel;
}

static void claim_all(struct goro_channel *channel, struct goro_list *queue, struct goro_list *uncontested,
                      struct goro_list *contested) {
    for (struct goro_waiter *waiter; (waiter = goro_channel_claim(channel, queue));) {
        void *out = queue == &channel->receivers ? waiter->data : NULL;
        if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
            goro_hook_give_end(channel, waiter->goroutine, out);
        else
            goro_zero_element(out, channel->element_size);
        goro_list_append(waiter->contested ? contested : uncontested, &waiter->link);
    }
}

bool goro_channel_close(struct goro_machine *m, struct goro_channel *channel, int error) {
    goro_lock(m, &channel->lock);
    bool was_open = !load_relaxed(&channel->closed);
    if (was_open) {
        goro_race_release(channel);
        store_release(&channel->closed, error); // Pairs with goro_channel_error and goro_channel_is_drained.
    }
    if (goro_list_empty(&channel->receivers) && goro_list_empty(&channel->senders)) {
        goro_unlock(m, &channel->lock);
        return was_open;
    }
    struct goro_list uncontested = {}, contested = {};
    claim_all(channel, &channel->receivers, &uncontested, &contested);
    claim_all(channel, &channel->senders, &uncontested, &contested);
    goro_unlock(m, &channel->lock);
    goro_wake_all(m, &uncontested, GORO_CLOSED);
    goro_wake_all(m, &contested, error);
    return was_open;
}

void(go_close)(void *channel) {
    if (unlikely(!channel))
        go_panic("close of nil channel");
    struct goro_machine *m = goro_enter();
    bool was_open = goro_channel_close(m, channel, -EPIPE);
    goro_leave(m);
    if (unlikely(!was_open))
        go_panic("close of closed channel");
}

long(go_len)(void *handle) {
    struct goro_channel *channel = handle;
    goro_check_alive(channel);
    return channel && !channel->hides_length ? (long)load_relaxed(&channel->count) : 0;
}

long(go_cap)(void *handle) {
    struct goro_channel *channel = handle;
    goro_check_alive(channel);
    return channel && !channel->hides_length ? (long)channel->capacity : 0;
}
