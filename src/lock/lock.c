#include "lock/lock.h"

#include "core/hooks.h"
#include "core/scheduler.h"
#include "os/clock.h"

GORO_INLINE enum goro_lock_rank rank_of(const struct goro_lock *lock) {
    size_t index = ((uintptr_t)lock - (uintptr_t)goro_processors) / sizeof *goro_processors;
    return GORO_CHECKED && index < GORO_MAX_PROCESSORS && lock == &goro_processors[index].queue.lock
               ? GORO_RANK_RUN_QUEUE
               : GORO_RANK_OBJECT;
}

// Waits until `end`, or until the others have stopped: they may have filled or drained a channel, and be
// waiting in their turn. An owner takes the lock without raising `uses`, so while there is one the wait goes
// on. Returns the time.
static int64_t leave_to_others(struct goro_bias *bias, struct goro_lock *lock, int64_t now, int64_t end) {
    while (now < end) {
        uint16_t uses = load_relaxed(&lock->uses);
        for (int64_t look = goro_min(now + GORO_GLANCE, end); now < look;)
            now = goro_bias_pause(bias);
        if (load_relaxed(&lock->uses) == uses && !load_relaxed(&lock->owner))
            break;
    }
    return now;
}

// Two Ps that collide again and again go faster if each keeps the cache line for a while.
static GORO_NOINLINE void lock_contended(struct goro_bias *bias, struct goro_lock *lock) {
    int64_t now = goro_clock();
    bool again = now - bias->last_collision < GORO_GLANCE;
    bias->backoff =
        again ? goro_min(2 * bias->backoff + GORO_GLANCE / 16, GORO_MAX_BACKOFF) : bias->backoff / 4;
    bias->last_collision = leave_to_others(bias, lock, now, now + bias->backoff);
    bias->time_lost += goro_min(bias->last_collision - now, bias->backoff); // The kernel may have taken more.
    goro_bias_await_lock(bias, &lock->spin, rank_of(lock));
}

void goro_lock_outer(struct goro_machine *m, struct goro_lock *lock) {
    struct goro_bias *bias = m->bias;
    goro_checked_assert(load_relaxed(&m->in_runtime) && !load_relaxed(&bias->busy));
    goro_check_alive(lock);
    goro_check_lock_order(rank_of(lock));
    goro_racy_point();
    goro_bias_answer(bias);
    if (unlikely(!goro_spin_try_lock(&lock->spin, rank_of(lock))))
        lock_contended(bias, lock);
    add_relaxed(&lock->uses, 1);

    uint64_t owner = load_relaxed(&lock->owner), token = load_relaxed(&bias->token);
    if (owner == token)
        return;
    if (unlikely(owner)) {
        goro_bias_revoke(bias, owner);
        store_relaxed(&lock->owner, 0);
    }

    if (lock->last_user != bias->user) {
        bool is_new = lock->last_user == 0 && lock->probation == 0;
        lock->probation = is_new ? 1 : GORO_MIN_PENALTY;
        lock->last_user = bias->user;
    } else if (bias->user == 0) {
        lock->probation = GORO_MIN_PENALTY;
    } else if (lock->probation) {
        lock->probation--;
    } else if (token != GORO_NO_TOKEN) {
        store_relaxed(&lock->owner, token);
    }

    if (token == GORO_NO_TOKEN)
        goro_bias_count_down_penalty(bias);
}
