// A select that found nothing ready. That must be true at one instant, so it looks again holding all the
// locks, and queues a waiter on each channel before it unlocks any.
#include "chan/select.h"
#include "events/timer.h"
#include "sched/enter.h"

// What a select keeps for each case. The channels are those of all the cases, in the order of locking.
struct slot {
    struct goro_waiter waiter;
    struct goro_channel *channel;
};

GORO_INLINE struct goro_list *queue_of(const go_case *one) {
    struct goro_channel *channel = goro_handle_object(one->object);
    return one->kind == GO_CASE_RECV ? &channel->receivers : &channel->senders;
}

static void sift_down(struct slot *slots, size_t root, size_t count) {
    struct goro_channel *sinking = slots[root].channel;
    for (size_t child; (child = 2 * root + 1) < count; root = child) {
        child += child + 1 < count && (uintptr_t)slots[child].channel < (uintptr_t)slots[child + 1].channel;
        if ((uintptr_t)sinking >= (uintptr_t)slots[child].channel)
            break;
        slots[root].channel = slots[child].channel;
    }
    slots[root].channel = sinking;
}

// Heapsort, since qsort may call malloc.
static void sort_channels(struct slot *slots, size_t count) {
    for (size_t i = count / 2; i-- > 0;)
        sift_down(slots, i, count);
    while (count-- > 1) {
        struct goro_channel *largest = slots[0].channel;
        slots[0].channel = slots[count].channel;
        slots[count].channel = largest;
        sift_down(slots, 0, count);
    }
}

// Returns how many spin locks it took: the channels of the first slots. If none, all the locks were private.
GORO_INLINE size_t lock_all(struct goro_machine *m, const go_case *cases, size_t count, struct slot *slots) {
    bool is_private = true;
    goro_private_begin(m->bias);
    for (size_t i = 0; i < count; i++)
        is_private &=
            !goro_case_channel(&cases[i]) || goro_private_owns(m->bias, &goro_case_channel(&cases[i])->lock);
    if (likely(is_private))
        return 0;
    goro_private_end(m->bias);

    size_t channels = 0, locked = 0;
    for (size_t i = 0; i < count; i++)
        if (goro_case_channel(&cases[i]))
            slots[channels++].channel = goro_case_channel(&cases[i]);
    sort_channels(slots, channels);
    for (size_t i = 0; i < channels; i++) {
        if (locked == 0 || slots[i].channel != slots[locked - 1].channel) {
            slots[locked++].channel = slots[i].channel;
            goro_lock_outer(m, &slots[i].channel->lock);
        }
    }
    return locked;
}

GORO_INLINE void unlock_all(struct goro_machine *m, struct slot *slots, size_t locked) {
    if (locked == 0)
        goro_private_end(m->bias);
    while (locked)
        goro_unlock(m, &slots[--locked].channel->lock);
}

// What to do if no channel is ready.
struct fallback {
    int index;        // The case that runs at `deadline`, or GORO_NO_CASE.
    int64_t deadline; // 0 for at once.
};

// A time that has already come is a ready case, so it beats a default.
GORO_INLINE struct fallback find_fallback(const go_case *cases, size_t count) {
    struct fallback timed = {GORO_NO_CASE, GORO_NEVER}, otherwise = {GORO_NO_CASE, 0};
    int64_t now = 0;
    for (size_t i = 0; i < count; i++) {
        int kind = cases[i].kind;
        if (kind == GO_CASE_DEFAULT && otherwise.index == GORO_NO_CASE)
            otherwise.index = (int)i;
        if (kind != GO_CASE_TIMEOUT && kind != GO_CASE_DEADLINE)
            continue;
        now = now ? now : goro_now();
        int64_t time = cases[i].as.time, when = kind == GO_CASE_TIMEOUT ? goro_time_after(now, time) : time;
        if (timed.index == GORO_NO_CASE || when < timed.deadline)
            timed = (struct fallback){(int)i, when <= now ? 0 : when};
    }
    return otherwise.index != GORO_NO_CASE && timed.deadline ? otherwise : timed;
}

// Called holding all the locks. Returns outside the runtime.
GORO_INLINE struct goro_choice wait_for_any(struct goro_machine *m, go_case *cases, size_t count,
                                            struct slot *slots, size_t locked, struct fallback fallback,
                                            bool with_hooks) {
    bool can_end = fallback.index != GORO_NO_CASE;
    for (size_t i = 0; !can_end && i < count; i++)
        can_end = goro_case_channel(&cases[i]) != NULL;
    struct goro_goroutine *g = goro_wait_begin(m, can_end ? GORO_WAIT_SELECT : GORO_WAIT_FOREVER);
    if (with_hooks)
        goro_announce_queueing(NULL);
    bool reads_timer = false;
    for (size_t i = 0; i < count; i++) {
        struct goro_channel *channel = goro_case_channel(&cases[i]);
        reads_timer |= goro_channel_is_timed(channel);
        if (channel)
            goro_channel_add_contested(channel, queue_of(&cases[i]), &slots[i].waiter, g,
                                       goro_case_element(&cases[i]));
    }
    unlock_all(m, slots, locked);
    if (fallback.index != GORO_NO_CASE)
        goro_wait_set_deadline(m, fallback.deadline);

    _Atomic(long) *timer_readers = reads_timer ? goro_timers_add_reader(m) : NULL;
    struct goro_choice choice = {fallback.index, goro_park(m)};
    if (timer_readers)
        goro_timers_remove_reader(timer_readers);
    void *winner = load_relaxed(&g->winner);
    m = goro_enter();
    if (fallback.index != GORO_NO_CASE)
        goro_timer_stop(m, &g->timer);
    for (size_t i = 0; i < count; i++) {
        if (winner == &slots[i].waiter)
            choice.index = (int)i;
        else if (goro_case_channel(&cases[i]))
            goro_channel_withdraw(m, goro_case_channel(&cases[i]), queue_of(&cases[i]), &slots[i].waiter);
    }
    goro_leave(m);
    return choice;
}

// A select that has been woken stays in its other queues until it runs, and makes them all look ready. To
// find that out one draw at a time would take a pass over the cases for each.
static GORO_NOINLINE void remove_ended_waiters(const go_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct goro_channel *channel = goro_case_channel(&cases[i]);
        if (channel)
            goro_remove_ended(cases[i].kind == GO_CASE_RECV ? &channel->senders : &channel->receivers);
    }
}

// Returns outside the runtime.
GORO_INLINE struct goro_choice choose_under_locks(struct goro_machine *m, go_case *cases, size_t count,
                                                  struct slot *slots, struct fallback fallback,
                                                  bool with_hooks) {
    size_t locked = lock_all(m, cases, count, slots);
    struct goro_choice choice = {fallback.index, GORO_WOULD_BLOCK};
    struct goro_goroutine *woken = NULL;
    // An attempt fails only over waiters whose waits are over.
    for (int index; choice.outcome == GORO_WOULD_BLOCK &&
                    (index = goro_draw_ready(m, cases, count, NULL)) != GORO_NO_CASE;) {
        if ((choice.outcome = goro_attempt_locked(&cases[index], &woken, with_hooks)) != GORO_WOULD_BLOCK)
            choice.index = index;
        else
            remove_ended_waiters(cases, count);
    }
    if (choice.outcome == GORO_WOULD_BLOCK && fallback.deadline)
        return wait_for_any(m, cases, count, slots, locked, fallback, with_hooks);
    struct goro_channel *channel = goro_case_channel(&cases[choice.index]);
    bool reports = choice.outcome == GORO_TRANSFERRED && goro_channel_must_report_take(channel);
    if (choice.outcome == GORO_CLOSED)
        choice.outcome = goro_channel_error(channel);
    unlock_all(m, slots, locked);
    if (woken)
        goro_wake(m, woken, GORO_TRANSFERRED);
    else if (unlikely(reports))
        goro_channel_emptied(m, channel);
    goro_leave(m);
    return choice;
}

// Many goroutines may poll one context with a default case, and would contend for its lock. But a context
// that is not done now never was. So if the one other channel is not ready, and afterwards no context is
// done, nothing was ready at the first look, and no lock is needed.
static bool is_surely_not_ready(const go_case *cases, size_t count) {
    const go_case *other = NULL;
    for (size_t i = 0; i < count; i++) {
        if (goro_case_channel(&cases[i]) && goro_case_channel(&cases[i])->use != GORO_CHANNEL_SIGNAL) {
            if (other)
                return false;
            other = &cases[i];
        }
    }
    if (other &&
        (other->kind == GO_CASE_RECV ? goro_channel_can_get : goro_channel_can_put)(goro_case_channel(other)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (&cases[i] != other && goro_channel_error(goro_case_channel(&cases[i])))
            return false;
    return true;
}

// Under a sanitizer or Valgrind every select comes this way, so that the usual path needs no hooks.
static GORO_NOINLINE struct goro_choice choose_among_many(struct goro_machine *m, go_case *cases,
                                                          size_t count, struct fallback fallback) {
    goro_leave(m);
    struct slot *slots = goro_allocate_for_cases(count, sizeof *slots);
    struct goro_choice choice = choose_under_locks(goro_enter(), cases, count, slots, fallback, true);
    goro_free_for_cases(slots);
    return choice;
}

// After a switch the CPU mispredicts each return between the park and the user's code. So the usual wait is
// all inlined into this one frame.
int goro_select_slowly(struct goro_machine *m, go_case *cases, size_t count, int *outcome) {
    struct fallback fallback = find_fallback(cases, count);
    struct goro_choice choice = {fallback.index, GORO_WOULD_BLOCK};
    for (size_t i = 0; fallback.deadline == 0 && i < count; i++)
        goro_channel_catch_up(m, goro_case_channel(&cases[i]));
    if (fallback.index != GORO_NO_CASE && fallback.deadline)
        goro_ensure_started(m);

    if (fallback.deadline == 0 && is_surely_not_ready(cases, count)) {
        goro_leave(m);
    } else if (likely(count <= GORO_MAX_CASES_ON_STACK && !goro_observing(GORO_OBSERVE_MEMORY))) {
        struct slot slots[count + 1];
        choice = choose_under_locks(m, cases, count, slots, fallback, false);
    } else {
        choice = choose_among_many(m, cases, count, fallback);
    }
    if (outcome)
        *outcome = choice.outcome;
    return outcome ? choice.index : goro_report_choice(cases, choice).index;
}
