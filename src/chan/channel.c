// Making, closing and releasing channels.
#include "chan/channel.h"

#include "base/fork.h"
#include "chan/transfer.h"
#include "goro.h"
#include "os/errors.h"
#include "sched/enter.h"

#include <stdckdint.h>
#include <stdlib.h>

#define MAX_ELEMENT_SIZE ((size_t)64 << 10)

// More than any address space holds.
#define MAX_BUFFER_SIZE ((size_t)1 << 48)

GORO_MIRRORS(goro_channel, lock.owner, goro_channel_view, owner);
static_assert(offsetof(struct goro_channel, drop) == GORO_OBJECT_LINKS,
              "a free channel must look like a closed one");
GORO_MIRRORS(goro_channel, seal, goro_channel_view, seal);
GORO_MIRRORS(goro_channel, receivers, goro_channel_view, first_receiver);
GORO_MIRRORS(goro_channel, senders, goro_channel_view, first_sender);
GORO_MIRRORS(goro_channel, count, goro_channel_view, count);
GORO_MIRRORS(goro_channel, capacity, goro_channel_view, capacity);
GORO_MIRRORS(goro_channel, head, goro_channel_view, head);
GORO_MIRRORS(goro_channel, closed, goro_channel_view, closed);
GORO_MIRRORS(goro_channel, buffer, goro_channel_view, buffer);

GORO_INLINE struct goro_channel *create(struct goro_machine *m, size_t size, enum goro_channel_use use,
                                        uint32_t kinds, uint64_t reference) {
    struct goro_channel *channel = goro_object_allocate(m, size, kinds);
    if (unlikely(!channel))
        return NULL;
    goro_lock_init(m, &channel->lock);
    store_relaxed(&channel->closed, 0);
    store_relaxed(&channel->receivers.first, NULL);
    store_relaxed(&channel->senders.first, NULL);
    store_relaxed(&channel->count, 0);
    channel->capacity = channel->head = 0;
    channel->buffer = NULL;
    channel->element_size = sizeof(char);
    channel->returners = 1;
    store_relaxed(&channel->holds, 1);
    channel->use = use;
    channel->lines = (uint8_t)goro_pool_class(size);
    store_relaxed(&channel->used_by_thread, false);
    store_relaxed(&channel->references, reference);
    channel->drop = NULL;
    channel->observer = NULL;
    return channel;
}

void *goro_channel_embed(struct goro_machine *m, size_t size, enum goro_channel_use use) {
    return create(m, size, use, 0, GORO_REFERENCE_OF_PROVIDER);
}

// A buffer that does not fit in the pool lies apart, since a stale handle must still lead to a seal.
static void *allocate_buffer(size_t size) {
    GORO_KEEP_ERRNO;
    goro_initialize();
    if (goro_observing(GORO_OBSERVE_MEMORY))
        return goro_hook_allocate(size);
    return aligned_alloc(GORO_CACHE_LINE, goro_round_up(size, GORO_CACHE_LINE));
}

static void free_buffer(void *buffer) {
    GORO_KEEP_ERRNO;
    if (goro_observing(GORO_OBSERVE_MEMORY))
        goro_hook_free(buffer);
    else
        free(buffer);
}

// `drop` is given elements in place, so they are aligned as strictly as their size allows.
static size_t buffer_offset(size_t element_size) {
    return goro_round_up(sizeof(struct goro_channel), element_size % 32 ? 16 : GORO_CACHE_LINE);
}

void *go_channel_make(size_t element_size, ptrdiff_t capacity, void (*drop)(void *element)) {
    size_t buffer_size;
    if (unlikely(element_size > MAX_ELEMENT_SIZE))
        go_panic("makechan: invalid channel element type (larger than 64 KiB)");
    if (unlikely(capacity < 0 || ckd_mul(&buffer_size, element_size, (size_t)capacity) ||
                 buffer_size > MAX_BUFFER_SIZE))
        go_panic("makechan: size out of range");
    size_t offset = buffer_offset(element_size), size = offset + buffer_size;
    void *apart = NULL;
    if (size > GORO_POOL_MAX_SIZE && !(apart = allocate_buffer(buffer_size)))
        go_panic("makechan: out of memory for %zu bytes", size);

    uint32_t kinds = GORO_HANDLE_CHANNEL | GORO_HANDLE_SENDABLE | (capacity ? GORO_HANDLE_BUFFERED : 0);
    struct goro_machine *m = goro_enter();
    struct goro_channel *channel =
        create(m, apart ? offset : size, GORO_CHANNEL_PLAIN, kinds, GORO_REFERENCE_OF_PROGRAM);
    goro_leave(m);
    if (unlikely(!channel)) {
        if (apart)
            free_buffer(apart);
        go_panic("makechan: out of memory for %zu bytes", size);
    }
    channel->capacity = (size_t)capacity;
    channel->buffer = apart ? apart : (char *)channel + offset;
    channel->element_size = (uint32_t)element_size;
    channel->drop = drop;
    return goro_handle_of(channel);
}

GORO_INLINE void destroy(struct goro_machine *m, struct goro_channel *channel) {
    if (unlikely(channel->observer))
        goro_hook_channel_freed(channel);
    size_t size = (size_t)channel->lines * GORO_CACHE_LINE;
    void *apart = (uintptr_t)channel->buffer - (uintptr_t)channel > size ? channel->buffer : NULL;
    goro_object_free(m, channel, size);
    if (unlikely(apart)) {
        goro_leave(m);
        free_buffer(apart);
        goro_enter();
    }
}

// The last use by one of the `returners`, which unlocks. A goroutine that is blocked on the channel for good
// keeps it, as it keeps its stack.
GORO_INLINE void destroy_if_unused(struct goro_machine *m, struct goro_channel *channel) {
    bool unused = --channel->returners == 0 && goro_list_empty(&channel->receivers) &&
                  goro_list_empty(&channel->senders);
    if (unused) { // A call that raced with the last release must neither wait on it nor reach its buffer.
        store_relaxed(&channel->count, 0);
        store_relaxed(&channel->closed, -EPIPE);
    }
    goro_unlock(m, &channel->lock);
    if (unused)
        destroy(m, channel);
}

void goro_channel_emptied(struct goro_machine *m, struct goro_channel *channel) {
    struct goro_timed_channel *timed = (struct goro_timed_channel *)channel;
    timed->calls->emptied(m, timed);
    goro_lock(m, &channel->lock);
    destroy_if_unused(m, channel);
}

void goro_channel_withdraw(struct goro_machine *m, struct goro_channel *channel, struct goro_list *queue,
                           struct goro_waiter *waiter) {
    goro_lock(m, &channel->lock);
    if (goro_linked(&waiter->link))
        goro_list_remove(queue, &waiter->link);
    destroy_if_unused(m, channel);
}

// Taking the lock also waits out a send or close that has taken effect but has yet to unlock. Nobody else can
// be adding to the only hold, so the last drop needs no atomic subtraction.
void goro_channel_drop(struct goro_machine *m, struct goro_channel *channel) {
    if (load_acquire(&channel->holds) != 1 &&
        atomic_fetch_sub_explicit(&channel->holds, 1, memory_order_acq_rel) != 1)
        return;
    goro_lock(m, &channel->lock);
    destroy_if_unused(m, channel);
}

static GORO_NOINLINE void drop_elements(struct goro_channel *channel) {
    struct goro_machine *m = goro_enter();
    goro_lock(m, &channel->lock);
    size_t count = load_relaxed(&channel->count), slot = channel->head, capacity = channel->capacity;
    store_relaxed(&channel->count, 0);
    channel->capacity =
        0; // A select that is still under way must not find room, where nothing would be dropped.
    if (unlikely(channel->observer))
        goro_hook_channel_drained(channel);
    goro_unlock(m, &channel->lock);
    goro_leave(m);
    for (; count; count--, slot = (slot + 1) % capacity)
        channel->drop(channel->buffer + slot * channel->element_size);
}

void(go_chan_release)(void *handle) {
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_CHANNEL, __func__);
    if (!channel)
        return;
    goro_reference_check(&channel->references, handle, GORO_HANDLE_CHANNEL, __func__);
    if (!goro_reference_drop(&channel->references, GORO_REFERENCE_OF_PROGRAM))
        return;
    goro_handle_end(channel);
    if (channel->drop)
        drop_elements(channel);
    struct goro_machine *m = goro_enter();
    goro_channel_drop(m, channel);
    goro_leave(m);
}

void *go_channel_retain(void *handle) {
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_CHANNEL, "go_chan_retain");
    if (channel)
        goro_reference_add(&channel->references, GORO_REFERENCE_OF_PROGRAM);
    return handle;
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

bool goro_channel_close_locked(struct goro_machine *m, struct goro_channel *channel, int error) {
    goro_checked_assert(error < 0 && error >= INT8_MIN);
    bool was_open = !load_relaxed(&channel->closed);
    if (was_open) {
        goro_race_release(channel);
        // Pairs with goro_channel_error and goro_channel_is_drained.
        store_release(&channel->closed, (int8_t)error);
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

void(go_close)(void *handle) {
    if (unlikely(!handle))
        go_panic("close of nil channel");
    struct goro_machine *m = goro_enter();
    bool was_open = goro_channel_close(m, goro_live_object(handle, GORO_HANDLE_SENDABLE, __func__), -EPIPE);
    goro_leave(m);
    if (unlikely(!was_open))
        go_panic("close of closed channel");
}

long(go_len)(void *handle) {
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_CHANNEL, __func__);
    return channel && !goro_channel_is_timed(channel) ? (long)load_relaxed(&channel->count) : 0;
}

long(go_cap)(void *handle) {
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_CHANNEL, __func__);
    return channel && !goro_channel_is_timed(channel) ? (long)channel->capacity : 0;
}

// Marking the waiters as lost would not do: libc reuses the stacks of the parent's plain threads, where those
// of a select lie.
static void forget_waiters(void *object) {
    struct goro_channel *channel = object;
    if (goro_list_empty(&channel->receivers) && goro_list_empty(&channel->senders))
        return; // Its page stays shared with the parent.
    channel->receivers = channel->senders = (struct goro_list){0};
    channel->returners = 1;
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    goro_each_object(GORO_HANDLE_CHANNEL, forget_waiters);
}
