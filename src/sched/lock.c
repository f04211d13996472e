#include "sched/lock.h"

#include "os/clock.h"
#include "sched/hooks.h"
#include "sched/scheduler.h"

// Uses in a row by one P before a lock is its own. Each revocation that the lock causes doubles that.
enum { MIN_PROBATION = GORO_CHECKED ? 1 : 32, MAX_REVOCATIONS = 2 };

// In nanoseconds: the lock's cache line crosses cores, and usually the data's and a goroutine's too.
#define MIGRATION_COST 150

#define CLOSE_COLLISIONS (2 * GORO_MICROSECOND)
#define MIN_BACKOFF 125
#define MAX_BACKOFF (16 * GORO_MICROSECOND)

// Each look costs the lock's user a cache miss.
#define LOOK_INTERVAL 1500

GORO_INLINE enum goro_lock_rank rank_of(const struct goro_lock *lock) {
    size_t index = ((uintptr_t)lock - (uintptr_t)goro_processors) / sizeof *goro_processors;
    return GORO_CHECKED && index < GORO_MAX_PROCESSORS && lock == &goro_processors[index].queue.lock
               ? GORO_RANK_RUN_QUEUE
               : GORO_RANK_OBJECT;
}

// Waits until `end`, or until the others have stopped: they may have filled or drained a channel, and be
// waiting in their turn. An owner's uses are not counted. Returns the time.
static int64_t leave_to_others(struct goro_bias *bias, struct goro_lock *lock, int64_t now, int64_t end) {
    while (now < end) {
        uint16_t uses = load_relaxed(&lock->uses);
        for (int64_t look = goro_min(now + LOOK_INTERVAL, end); now < look;)
            now = goro_bias_pause(bias);
        if (load_relaxed(&lock->uses) == uses && !load_relaxed(&lock->owner))
            break;
    }
    return now;
}

// Two Ps that collide again and again go faster if each keeps the cache line for a while.
static GORO_NOINLINE void lock_contended(struct goro_bias *bias, struct goro_lock *lock) {
    int64_t now = goro_clock();
    bool again = now - bias->last_collision < CLOSE_COLLISIONS;
    bias->backoff = again ? goro_min(2 * bias->backoff + MIN_BACKOFF, MAX_BACKOFF) : bias->backoff / 4;
    bias->last_collision = leave_to_others(bias, lock, now, now + bias->backoff);
    bias->time_lost += goro_min(bias->last_collision - now, bias->backoff); // The kernel may have taken more.
    goro_bias_await_lock(bias, &lock->spin, rank_of(lock));
}

void goro_lock_outer(struct goro_machine *m, struct goro_lock *lock) {
    struct goro_bias *bias = m->bias;
    goro_assert(load_relaxed(&m->in_runtime) && !load_relaxed(&bias->busy));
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
        if (goro_bias_revoke(bias, owner) && lock->revocations < MAX_REVOCATIONS)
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

    if (token == GORO_SHARED_TOKEN)
        goro_bias_serve_penalty(bias);
}
