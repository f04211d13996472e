// Timers, tickers and after-funcs: a one-slot channel and a scheduler timer in one allocation.
//
// The wheel claims a due timer first and fires it later, so a stop can come in between. The claim sets `due`,
// and whichever of the firing and the stop clears it, under `lock`, decides whether anything is delivered. A
// value is sent, and a stale one taken back, only under `lock`. So nothing arrives after a stop.
//
// A ticker whose slot is full would only drop its ticks, so it pauses, off the wheel, until a receive empties
// the slot.
#include "events/timer.h"
#include "base/fork.h"

#include "base/null.h"
#include "chan/channel.h"
#include "frames/modules.h"
#include "sched/spawn.h"

#include <goro.h>
#include <string.h>

struct timer {
    // First. The owner has a hold, and so does each claim until it has fired.
    struct goro_timed_channel timed;
    go_time slot;
    struct goro_lock lock; // An outer lock.
    struct goro_timer timer;
    _Atomic(bool) due;
    bool detached; // The owner's hold goes when it has fired.
    bool is_ticker, paused;
    bool has_work;         // Started, and neither stopped nor spent. The child of a fork goes by this alone.
    _Atomic(go_time) when; // Read without the lock as a hint.
    go_duration period;    // A ticker's.
    const void *site;      // NULL unless it is an after-func, whose call follows.
    uint64_t call[];
};

static_assert(sizeof(struct timer) + sizeof(go_call) <= GORO_POOL_MAX_SIZE,
              "an after-func must fit in the pool");

#define RETRY_WITHOUT_MEMORY (10 * GO_MS)

static bool claim(struct goro_timer *scheduled);
static void fire(struct goro_machine *m, struct goro_timer *scheduled, int64_t when);

static void arm(struct goro_machine *m, struct timer *timer, go_time when) {
    static const struct goro_timer_kind calling = {.claim = claim, .fire = fire};
    static const struct goro_timer_kind sending = {.claim = claim, .fire = fire, .passive = true};
    store_relaxed(&timer->when, when);
    timer->has_work = true;
    goro_timer_start(m, &timer->timer, timer->site ? &calling : &sending, when);
}

static void arm_next_tick(struct goro_machine *m, struct timer *timer) {
    go_time last = load_relaxed(&timer->when);
    go_duration late = goro_max(goro_now() - last, 0);
    arm(m, timer, goro_time_after(last + late - late % timer->period, timer->period));
}

static void end_ownership(struct goro_machine *m, struct timer *timer) {
    goro_channel_release_provided(&timer->timed.channel);
    goro_channel_drop(m, &timer->timed.channel);
}

// Does what the timer is for, now that `when` has come. True if it has more to do.
static bool expire(struct goro_machine *m, struct timer *timer) {
    // Whoever this wakes may fork before it has returned, and the child must not do the work again.
    if (!timer->is_ticker && (timer->site || !goro_list_empty(&timer->timed.channel.receivers)))
        timer->has_work = false;
    if (timer->site) {
        if (goro_spawn(m, &(struct goro_spawn){.call = (const go_call *)timer->call, .site = timer->site}) ==
            0)
            return false;
        arm(m, timer, goro_now() + RETRY_WITHOUT_MEMORY);
        return true;
    }
    go_time when = load_relaxed(&timer->when);
    goro_channel_offer(m, &timer->timed.channel, &when);
    if (!timer->is_ticker)
        return timer->has_work = false;
    timer->paused = load_relaxed(&timer->timed.channel.count) != 0; // Whoever empties it then takes the lock.
    if (!timer->paused)
        arm_next_tick(m, timer);
    return true;
}

static bool claim(struct goro_timer *scheduled) {
    struct timer *timer = container_of(scheduled, struct timer, timer);
    goro_channel_hold(&timer->timed.channel);
    store_relaxed(&timer->due, true); // goro_timer_stop orders it.
    return true;
}

// Takes it off the wheel, or away from a firing that is on its way. False if it was not armed.
static bool disarm(struct goro_machine *m, struct timer *timer) {
    if (goro_timer_stop(m, &timer->timer))
        return true;
    bool due = load_relaxed(&timer->due);
    store_relaxed(&timer->due, false);
    return due;
}

// A detached timer is left to the wheel, since its end would free the channel under a receiver.
static void expire_if_due(struct goro_machine *m, struct timer *timer, go_time now, bool by_wheel) {
    bool ends = false;
    goro_lock_outer(m, &timer->lock);
    if (load_relaxed(&timer->when) <= now && (by_wheel || !timer->detached) && disarm(m, timer)) {
        goro_race_acquire(&timer->timer);
        ends = !expire(m, timer) && timer->detached;
    }
    goro_unlock(m, &timer->lock);
    if (ends)
        end_ownership(m, timer);
}

static void fire(struct goro_machine *m, struct goro_timer *scheduled, int64_t when) {
    struct timer *timer = container_of(scheduled, struct timer, timer);
    expire_if_due(m, timer, when, true);
    goro_channel_drop(m, &timer->timed.channel);
}

// A timer that is not armed may be in the middle of firing, and the lock waits for that.
static void catch_up(struct goro_machine *m, struct goro_timed_channel *timed) {
    struct timer *timer = container_of(timed, struct timer, timed);
    go_time now = goro_now();
    if (load_relaxed(&timer->when) <= now)
        expire_if_due(m, timer, now, false);
}

static void resume(struct goro_machine *m, struct goro_timed_channel *timed) {
    struct timer *timer = container_of(timed, struct timer, timed);
    if (!timer->is_ticker)
        return;
    goro_lock_outer(m, &timer->lock);
    bool resumes = timer->paused;
    if (resumes)
        arm_next_tick(m, timer);
    timer->paused = false;
    goro_unlock(m, &timer->lock);
    if (resumes) // Another thread may have begun to wait for it since a shutdown.
        goro_restart_if_shut_down(m);
}

static void start(struct goro_machine *m, struct timer *timer, go_time now, go_duration duration) {
    goro_race_release(&timer->timer);
    if (likely(duration > 0)) {
        arm(m, timer, goro_time_after(now, duration));
    } else {
        store_relaxed(&timer->when, now);
        expire(m, timer);
    }
}

// True if it was pending.
static bool stop(struct goro_machine *m, struct timer *timer) {
    bool pending = disarm(m, timer) || timer->paused;
    timer->paused = timer->has_work = false;
    if (load_relaxed(&timer->timed.channel.count))
        pending |= goro_channel_poll(m, &timer->timed.channel, NULL);
    return pending;
}

static go_timer *make(go_duration duration, go_duration period, const go_call *call, const void *site) {
    size_t size = sizeof(struct timer) + (call ? call->size : 0);
    struct goro_machine *m = goro_enter_started();
    struct timer *timer = goro_channel_embed(m, size, GORO_CHANNEL_TIMED);
    if (unlikely(!timer)) {
        goro_leave(m);
        go_panic("out of memory");
    }
    go_timer *handle = goro_handle_of(timer);
    static const struct goro_timed_calls calls = {catch_up, resume};
    timer->timed.calls = &calls;
    timer->timed.channel.buffer = (char *)&timer->slot;
    timer->timed.channel.element_size = sizeof timer->slot;
    timer->timed.channel.capacity = 1;
    goro_lock_init(m, &timer->lock);
    timer->timer = (struct goro_timer){0};
    atomic_init(&timer->due, false);
    timer->detached = timer->paused = timer->has_work = false;
    timer->is_ticker = period != 0;
    timer->period = period;
    timer->site = site;
    if (call)
        memcpy(timer->call, call, call->size);
    start(m, timer, goro_now(), duration); // Without the lock: nobody can see it before it is armed.
    goro_handle_begin(handle, GORO_HANDLE_TIMER | GORO_HANDLE_CHANNEL);
    goro_restart_if_shut_down(m);
    goro_leave(m);
    return handle;
}

go_timer *go_timer_new(go_duration duration) {
    return make(duration, 0, NULL, NULL);
}

go_timer *go_ticker_new(go_duration period) {
    if (period <= 0)
        go_panic("non-positive interval for NewTicker");
    return make(period, period, NULL, NULL);
}

go_timer *go_after_call(go_duration duration, const go_call *call) {
    goro_accept_task("go_after_func", call);
    return make(duration, 0, call, __builtin_return_address(0));
}

go_chan(go_time) go_timer_chan(go_timer *handle) {
    const struct timer *timer = goro_live_object(handle, GORO_HANDLE_TIMER, __func__);
    return timer->site ? NULL : (void *)handle;
}

bool go_timer_stop(go_timer *handle) {
    struct goro_machine *m = goro_enter();
    struct timer *timer = goro_live_object(handle, GORO_HANDLE_TIMER, __func__);
    goro_lock_outer(m, &timer->lock);
    bool pending = stop(m, timer);
    goro_unlock(m, &timer->lock);
    goro_leave(m);
    return pending;
}

bool go_timer_reset(go_timer *handle, go_duration duration) {
    struct goro_machine *m = goro_enter_started();
    struct timer *timer = goro_live_object(handle, GORO_HANDLE_TIMER, __func__);
    if (timer->is_ticker && duration <= 0) {
        goro_leave(m);
        go_panic("non-positive interval for Ticker.Reset");
    }
    go_time now = goro_now();
    goro_lock_outer(m, &timer->lock);
    timer->period = duration;
    bool pending = stop(m, timer);
    start(m, timer, now, duration);
    goro_unlock(m, &timer->lock);
    goro_restart_if_shut_down(m); // Another thread may already be waiting for it.
    goro_leave(m);
    return pending;
}

void go_timer_free(go_timer *handle) {
    if (!handle)
        return;
    struct goro_machine *m = goro_enter();
    struct timer *timer = goro_live_object(handle, GORO_HANDLE_TIMER, __func__);
    goro_handle_end_provider(timer);
    goro_lock_outer(m, &timer->lock);
    stop(m, timer);
    goro_unlock(m, &timer->lock);
    end_ownership(m, timer);
    goro_leave(m);
}

void go_timer_detach(go_timer *handle) {
    if (!handle)
        return;
    struct goro_machine *m = goro_enter();
    struct timer *timer = goro_live_object(handle, GORO_HANDLE_TIMER, __func__);
    if (timer->is_ticker) {
        goro_leave(m);
        go_panic("go_timer_detach of a ticker, which would never be freed");
    }
    goro_handle_end_provider(timer);
    goro_lock_outer(m, &timer->lock);
    // In this order, since a claim sets `due` before the timer stops being pending.
    bool will_fire = timer->detached = goro_timer_pending(&timer->timer) || load_relaxed(&timer->due);
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)) && will_fire)
        goro_hook_keep(timer);
    goro_unlock(m, &timer->lock);
    if (!will_fire)
        end_ownership(m, timer);
    goro_leave(m);
}

// A detached after-func is dropped, like the parent's goroutines: the child has no handle to stop it by.
static void revive(void *object) {
    struct timer *timer = object;
    if (goro_object_is(object, GORO_HANDLE_SENDABLE) || !goro_channel_is_timed(&timer->timed.channel))
        return;
    bool is_full = load_relaxed(&timer->timed.channel.count) != 0;
    timer->timer = (struct goro_timer){0};
    store_relaxed(&timer->due, false);
    timer->paused = timer->has_work && timer->is_ticker && is_full;
    if (timer->has_work && timer->site && !goro_object_is(object, GORO_HANDLE_TIMER))
        end_ownership(goro_machine(), timer);
    else if (timer->has_work && !is_full)
        arm(goro_machine(), timer, load_relaxed(&timer->when));
}

GORO_IN_CHILD(GORO_FORK_REVIVE) {
    goro_each_object(GORO_HANDLE_CHANNEL, revive);
}
