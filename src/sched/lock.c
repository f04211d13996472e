#include "sched/lock.h"

#include "os/clock.h"
#include "sched/hooks.h"
#include "sched/scheduler.h"

// A token is an epoch above the P's index, so a P's tokens only grow.
enum { INDEX_BITS = 10 };
_Static_assert(GORO_MAX_PROCESSORS <= 1 << INDEX_BITS, "a token must hold any index");

// Counted in locks taken with an atomic. A barrier costs about as much as MIN_PENALTY of them.
enum {
    MIN_PENALTY = GORO_CHECKED ? 16 : 2048,
    MAX_PENALTY = MIN_PENALTY << 9,
    AFTER_IDLING = GORO_CHECKED ? 2 : 64,
    MIN_PROBATION = GORO_CHECKED ? 1 : 32,
    MAX_REVOCATIONS = GORO_CHECKED ? 2 : 5,
};

// Per CPU, since a barrier interrupts them all: a shorter spell of privacy did not pay for its end.
#define WORTHWHILE_PRIVACY (100 * GORO_MICROSECOND)

// In nanoseconds: the lock's cache line crosses cores, and usually the data's and a goroutine's too.
#define MIGRATION_COST 150

#define CLOSE_COLLISIONS (2 * GORO_MICROSECOND)
#define MIN_BACKOFF 125
#define MAX_BACKOFF (16 * GORO_MICROSECOND)

struct goro_bias goro_biases[GORO_MAX_PROCESSORS];

void goro_bias_init(struct goro_bias *bias, uint16_t user) {
    store_relaxed(&bias->token, GORO_SHARED_TOKEN);
    bias->user = user;
    bias->penalty = MIN_PENALTY;
    bias->countdown = 1;
}

// True if the token was still in use.
static GORO_NOINLINE bool revoke_token(uint64_t token) {
    struct goro_bias *bias = &goro_biases[token % (1 << INDEX_BITS)];
    if (load_acquire(&bias->retired) >= token) // Pairs with the two stores below.
        return false;
    goro_spin_lock(&bias->revoking, GORO_RANK_LAST);
    bool current = load_relaxed(&bias->token) == token;
    if (current) {
        store_relaxed(&bias->token, GORO_SHARED_TOKEN);
        goro_process_barrier();
        for (unsigned round = 0; load_acquire(&bias->busy);)
            goro_backoff(&round);
        store_release(&bias->retired, token);
    }
    goro_spin_unlock(&bias->revoking);
    return current;
}

void goro_bias_retire(struct goro_bias *bias) {
    if (load_relaxed(&bias->token) == GORO_SHARED_TOKEN ||
        !goro_spin_try_lock(&bias->revoking, GORO_RANK_LAST))
        return;
    uint64_t token = load_relaxed(&bias->token);
    if (token != GORO_SHARED_TOKEN) {
        store_relaxed(&bias->token, GORO_SHARED_TOKEN);
        store_release(&bias->retired, token);
        bias->was_private = false;
        bias->countdown = AFTER_IDLING;
    }
    goro_spin_unlock(&bias->revoking);
}

// The P is shared, and has either just found that out or served its penalty.
static GORO_NOINLINE void reconsider_privacy(struct goro_bias *bias) {
    if (bias->was_private) {
        bool paid = goro_clock() - bias->private_since > WORTHWHILE_PRIVACY * goro_settings.cpus;
        bias->penalty =
            paid ? goro_max(bias->penalty / 2, MIN_PENALTY) : goro_min(bias->penalty * 2L, MAX_PENALTY);
        bias->countdown = bias->penalty;
        bias->was_private = false;
    } else if (!goro_scheduler.has_barrier || goro_observing(GORO_OBSERVE_MEMORY)) {
        bias->countdown = UINT32_MAX;
    } else {
        bias->countdown = 1;
        if (!goro_spin_try_lock(&bias->revoking, GORO_RANK_LAST))
            return;
        store_relaxed(&bias->token, ++bias->epoch << INDEX_BITS | (bias->user - 1U));
        goro_spin_unlock(&bias->revoking);
        bias->private_since = goro_clock();
        bias->was_private = true;
    }
}

GORO_INLINE enum goro_lock_rank rank_of(const struct goro_lock *lock) {
    size_t index = ((uintptr_t)lock - (uintptr_t)goro_processors) / sizeof *goro_processors;
    return GORO_CHECKED && index < GORO_MAX_PROCESSORS && lock == &goro_processors[index].queue.lock
               ? GORO_RANK_RUN_QUEUE
               : GORO_RANK_OBJECT;
}

// Two Ps that collide again and again go faster if each keeps the cache line for a while.
static GORO_NOINLINE void lock_contended(struct goro_bias *bias, struct goro_lock *lock) {
    int64_t now = goro_clock();
    bool again = now - bias->last_collision < CLOSE_COLLISIONS;
    bias->backoff = again ? goro_min(2 * bias->backoff + MIN_BACKOFF, MAX_BACKOFF) : bias->backoff / 4;
    bias->time_lost += bias->backoff;
    for (int64_t end = now + bias->backoff; now < end; now = goro_clock())
        goro_pause(2);
    goro_spin_lock_contended(&lock->spin, rank_of(lock));
    bias->last_collision = now;
}

void goro_lock_outer(struct goro_machine *m, struct goro_lock *lock) {
    struct goro_bias *bias = m->bias;
    goro_assert(load_relaxed(&m->in_runtime) && !load_relaxed(&bias->busy));
    goro_check_alive(lock);
    goro_check_lock_order(rank_of(lock));
    goro_racy_point();
    if (unlikely(!goro_spin_try_lock(&lock->spin, rank_of(lock))))
        lock_contended(bias, lock);

    uint64_t owner = load_relaxed(&lock->owner), token = load_relaxed(&bias->token);
    if (owner == token)
        return;
    if (unlikely(owner)) {
        if (revoke_token(owner) && lock->revocations < MAX_REVOCATIONS)
            lock->revocations++;
        store_relaxed(&lock->owner, 0);
    }

    if (lock->last_user != bias->user) {
        if (lock->last_user)
            bias->time_lost += MIGRATION_COST;
        bool is_new = lock->last_user == 0 && lock->probation == 0;
        lock->probation = is_new ? 1 : MIN_PROBATION << lock->revocations;
        lock->last_user = bias->user;
    } else if (bias->user == 0) {
        lock->probation = MIN_PROBATION << lock->revocations;
    } else if (lock->probation) {
        lock->probation--;
    } else if (token != GORO_SHARED_TOKEN) {
        store_relaxed(&lock->owner, token);
    }

    if (token == GORO_SHARED_TOKEN && bias->user && unlikely(--bias->countdown == 0))
        reconsider_privacy(bias);
}
