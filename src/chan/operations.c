// Sends and receives.
//
// Each blocking form is the same logic compiled for its element size and for a lock that the P owns
// (`is_private`; see lock/lock.h). It ends in a tail call to the park, so that a woken goroutine returns
// straight into the user's code.
#include "chan/transfer.h"
#include "core/hooks.h"
#include "dispatch/ready.h"
#include "events/timer.h"
#include "goro.h"
#include "os/clock.h"
#include "sched/enter.h"

#define SPIN_TIME (4 * GORO_MICROSECOND)
enum { LARGE_CAPACITY = 16 };

static GORO_NOINLINE int block_for_ever(struct goro_machine *m) {
    goro_wait_begin(m, GORO_WAIT_FOREVER);
    return goro_park(m);
}

static GORO_NOINLINE int wake_slowly_and_leave(struct goro_machine *m, struct goro_goroutine *g) {
    goro_ready_slowly(m, g, true);
    goro_leave(m);
    return GORO_TRANSFERRED;
}

static GORO_NOINLINE int notify_and_leave(struct goro_machine *m) {
    goro_wake_processor();
    goro_leave(m);
    return GORO_TRANSFERRED;
}

// The rare cases are tail calls, so the common one saves no register.
GORO_INLINE int wake_and_leave(struct goro_machine *m, struct goro_goroutine *woken, int outcome,
                               bool is_private) {
    if (woken) {
        if (!is_private)
            goro_trace(GORO_EVENT_WAKE, m, woken);
        goro_end_wait(woken, GORO_TRANSFERRED);
        if (unlikely((!is_private && !m->processor) || !goro_try_ready_next(m, woken)))
            return wake_slowly_and_leave(m, woken);
        if (unlikely(goro_local_work_needs_notice()))
            return notify_and_leave(m);
    }
    goro_leave(m);
    return outcome;
}

GORO_INLINE void unlock(struct goro_machine *m, struct goro_channel *channel, bool is_private) {
    if (is_private)
        goro_private_end(m->bias);
    else
        goro_unlock(m, &channel->lock);
}

// With `in_word`, the element is `word`. A sender that must wait then keeps it in its record, since the tail
// call to the park gives up this frame.
GORO_INLINE int send_locked(struct goro_machine *m, struct goro_channel *channel, const void *element,
                            uint64_t word, bool in_word, size_t size, bool is_private) {
    struct goro_goroutine *woken = NULL;
    int outcome = goro_put(channel, in_word ? &word : element, size, &woken, !is_private);
    if (outcome != GORO_WOULD_BLOCK) {
        unlock(m, channel, is_private);
        return wake_and_leave(m, woken, outcome, is_private);
    }
    if (in_word) {
        m->current->word = word;
        element = &m->current->word;
    }
    if (!is_private)
        goro_announce_queueing(channel);
    if (!is_private && unlikely(m->role == GORO_MACHINE_PLAIN))
        m->ring_at_next_switch = channel->capacity >= LARGE_CAPACITY;
    goro_wait_in(m, &channel->senders, GORO_WAIT_SEND, (void *)element, false);
    unlock(m, channel, is_private);
    return goro_park(m);
}

GORO_INLINE int receive_locked(struct goro_machine *m, struct goro_channel *channel, void *out, size_t size,
                               bool is_private) {
    struct goro_goroutine *woken = NULL;
    int outcome = goro_get(channel, out, size, &woken, !is_private);
    if (outcome != GORO_WOULD_BLOCK) {
        unlock(m, channel, is_private);
        return wake_and_leave(m, woken, outcome, is_private);
    }
    if (!is_private)
        goro_announce_queueing(channel);
    goro_wait_in(m, &channel->receivers, GORO_WAIT_RECEIVE, out, false);
    unlock(m, channel, is_private);
    return goro_park(m);
}

// A plain thread and a goroutine use a large channel from two cores, and the caller finds the buffer full or
// empty (`blocking_count`). If it queued at once, it would be woken for one slot or element, and soon queue
// again. So if it has nothing else to run, it first gives the other side a moment to work through the buffer.
static GORO_NOINLINE void spin_before_queueing(struct goro_machine *m, struct goro_channel *channel,
                                               size_t blocking_count) {
    if (!load_relaxed(&channel->used_by_thread))
        store_relaxed(&channel->used_by_thread, true);
    if (channel->capacity < LARGE_CAPACITY || goro_settings.cpus == 1 ||
        (m->processor && !goro_run_queue_empty(&m->processor->queue)) ||
        load_relaxed(&channel->count) != blocking_count || !goro_may_spin(&m->spins))
        return;
    for (int64_t end = goro_clock() + SPIN_TIME; goro_bias_pause(m->bias) < end;) {
    }
    goro_record_spin(&m->spins, load_relaxed(&channel->count) != blocking_count);
}

// `element` is NULL if it is in `word`.
static GORO_NOINLINE int send_any(void *handle, const void *element, uint64_t word) {
    struct goro_machine *m = goro_enter_blocking();
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_SENDABLE, "go_send");
    if (unlikely(!channel))
        return block_for_ever(m);
    if (unlikely(m->role == GORO_MACHINE_PLAIN || load_relaxed(&channel->used_by_thread)))
        spin_before_queueing(m, channel, channel->capacity);
    if (!element) {
        m->current->word = word;
        element = &m->current->word;
    }
    goro_lock(m, &channel->lock);
    return send_locked(m, channel, element, 0, false, channel->element_size, false);
}

static GORO_NOINLINE int receive_from_timer(struct goro_machine *m, struct goro_channel *channel, void *out) {
    goro_lock(m, &channel->lock);
    if (goro_get(channel, out, channel->element_size, &(struct goro_goroutine *){NULL}, true) ==
        GORO_WOULD_BLOCK) {
        goro_announce_queueing(channel);
        goro_wait_in(m, &channel->receivers, GORO_WAIT_RECEIVE, out, false);
        goro_unlock(m, &channel->lock);
        _Atomic(long) *readers = goro_timers_add_reader(m);
        int outcome = goro_park(m);
        goro_timers_remove_reader(readers);
        return outcome;
    }
    goro_channel_must_report_take(channel);
    goro_unlock(m, &channel->lock);
    goro_channel_emptied(m, channel);
    goro_leave(m);
    return GORO_TRANSFERRED;
}

static GORO_NOINLINE int receive_any(void *handle, void *out) {
    struct goro_machine *m = goro_enter_blocking();
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_CHANNEL, "go_recv");
    if (unlikely(!channel))
        return block_for_ever(m);
    if (unlikely(goro_channel_is_timed(channel)))
        return receive_from_timer(m, channel, out);
    if (unlikely(goro_channel_is_drained(channel))) {
        goro_get_end(channel, out);
        goro_leave(m);
        return GORO_CLOSED;
    }
    if (unlikely(m->role == GORO_MACHINE_PLAIN || load_relaxed(&channel->used_by_thread)))
        spin_before_queueing(m, channel, 0);
    goro_lock(m, &channel->lock);
    return receive_locked(m, channel, out, channel->element_size, false);
}

// Locks the channel if it is live, is not borrowed, and needs no atomic instruction.
GORO_INLINE bool lock_if_private(struct goro_machine *m, void *handle) {
    struct goro_channel *channel = goro_handle_object(handle);
    return likely(m) && likely(channel) && likely(goro_handle_is_live(handle, GORO_HANDLE_SENDABLE)) &&
           goro_lock_if_private(m->bias, &channel->lock);
}

GORO_INLINE int send_word(void *handle, uint64_t word, size_t size) {
    struct goro_machine *m = goro_try_enter();
    if (unlikely(!lock_if_private(m, handle)))
        return send_any(handle, NULL, word);
    return send_locked(m, goro_handle_object(handle), NULL, word, true, size, true);
}

GORO_INLINE int receive_word(void *handle, void *out, size_t size) {
    struct goro_machine *m = goro_try_enter();
    if (unlikely(!lock_if_private(m, handle)))
        return receive_any(handle, out);
    return receive_locked(m, goro_handle_object(handle), out, size, true);
}

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a 4-byte element is the start of its word");

// These four return an int because a conversion to bool, after the park, would spoil the tail call.
int go_channel_send4(void *channel, uint32_t bits) {
    return send_word(channel, bits, 4);
}

int go_channel_send8(void *channel, uint64_t bits) {
    return send_word(channel, bits, 8);
}

int go_channel_recv4(void *channel, void *out) {
    return receive_word(channel, out, 4);
}

int go_channel_recv8(void *channel, void *out) {
    return receive_word(channel, out, 8);
}

bool go_channel_recv(void *channel, void *out) {
    return receive_any(channel, out);
}

void go_channel_send(void *channel, const void *element) {
    if (unlikely(send_any(channel, element, 0) == GORO_CLOSED))
        go_panic("send on closed channel");
}

GORO_INLINE int finish_attempt(struct goro_machine *m, struct goro_channel *channel,
                               struct goro_goroutine *woken, int outcome) {
    goro_unlock(m, &channel->lock);
    if (woken)
        goro_wake(m, woken, GORO_TRANSFERRED);
    return outcome;
}

static int try_put(struct goro_machine *m, struct goro_channel *channel, const void *element) {
    if (!goro_channel_can_put(channel))
        return GORO_WOULD_BLOCK;
    struct goro_goroutine *woken = NULL;
    goro_lock(m, &channel->lock);
    int outcome = goro_put(channel, element, channel->element_size, &woken, true);
    return finish_attempt(m, channel, woken, outcome);
}

// `reports` is false for a timer that takes its own value back.
GORO_INLINE int try_get(struct goro_machine *m, struct goro_channel *channel, void *out, bool reports) {
    if (!goro_channel_can_get(channel))
        return GORO_WOULD_BLOCK;
    if (goro_channel_is_drained(channel)) {
        goro_get_end(channel, out);
        return GORO_CLOSED;
    }
    struct goro_goroutine *woken = NULL;
    goro_lock(m, &channel->lock);
    int outcome = goro_get(channel, out, channel->element_size, &woken, true);
    reports = reports && outcome == GORO_TRANSFERRED && goro_channel_must_report_take(channel);
    finish_attempt(m, channel, woken, outcome);
    if (unlikely(reports))
        goro_channel_emptied(m, channel);
    return outcome;
}

int goro_channel_try_get(struct goro_machine *m, struct goro_channel *channel, void *out) {
    return try_get(m, channel, out, true);
}

bool goro_channel_offer(struct goro_machine *m, struct goro_channel *channel, const void *element) {
    return try_put(m, channel, element) == GORO_TRANSFERRED;
}

bool goro_channel_poll(struct goro_machine *m, struct goro_channel *channel, void *out) {
    return try_get(m, channel, out, false) == GORO_TRANSFERRED;
}

bool go_channel_try_send(void *handle, const void *element) {
    struct goro_machine *m = goro_enter();
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_SENDABLE, "go_try_send");
    int outcome = channel ? try_put(m, channel, element) : GORO_WOULD_BLOCK;
    goro_leave(m);
    if (unlikely(outcome == GORO_CLOSED))
        go_panic("send on closed channel");
    return outcome == GORO_TRANSFERRED;
}

int go_channel_try_recv(void *handle, void *out) {
    struct goro_machine *m = goro_enter();
    struct goro_channel *channel = goro_live_channel(handle, GORO_HANDLE_CHANNEL, "go_try_recv");
    goro_channel_catch_up(m, channel);
    int outcome = channel ? goro_channel_try_get(m, channel, out) : GORO_WOULD_BLOCK;
    goro_leave(m);
    return outcome == GORO_TRANSFERRED ? 0 : outcome == GORO_CLOSED ? -EPIPE : -EAGAIN;
}
