#include "sync/mutex.h"

#include "base/null.h"
#include "context/context.h"
#include "core/now.h"
#include "core/report.h"
#include "core/scheduler.h"

#include <goro.h>

GORO_FITS_IN(struct goro_mutex, go_mutex);
GORO_MIRRORS(goro_bias, token, goro_bias_view, token);
GORO_MIRRORS(goro_bias, busy, goro_bias_view, busy);
GORO_MIRRORS(goro_machine, in_runtime, goro_machine_view, in_runtime);
GORO_MIRRORS(goro_machine, attention, goro_machine_view, attention);
GORO_MIRRORS(goro_machine, bias, goro_machine_view, bias); // NOLINT(bugprone-sizeof-expression)
GORO_MIRRORS(goro_mutex, lock.owner, goro_mutex_view, owner);
GORO_MIRRORS(goro_mutex, waiters, goro_mutex_view, first_waiter);
GORO_MIRRORS(goro_mutex, locked, goro_mutex_view, locked);
GORO_MIRRORS(goro_mutex, waking, goro_mutex_view, waking);

// A waiter is starving, and asks to be handed the mutex, after this long. The clock of a seeded run may stand
// still, so this many lost races count too.
#define STARVATION_TIME GORO_MILLISECOND
enum { MAX_LOSSES = 16 };

// For spin_and_take. The gap is in nanoseconds, from one spin that won to the start of the next.
enum { SPIN_TIME = 3 * GORO_MICROSECOND, WORTHWHILE_GAP = 250, SPINS_SKIPPED = 2 };

enum wake_result { COMPETE, HANDED_OVER };

static struct goro_mutex *mutex_of(go_mutex *storage) {
    return (struct goro_mutex *)storage;
}

int goro_mutex_contend(struct goro_machine **m, struct goro_mutex *mutex, enum goro_goroutine_state reason,
                       struct goro_channel *done) {
    struct goro_wait wait = {.lock = &mutex->lock, .queue = &mutex->waiters, .reason = reason, .done = done};
    int64_t since = goro_now();
    if (unlikely(mutex->waking_mark != goro_process_mark))
        mutex->waking = false;
    for (int losses = 1;; losses++) {
        int result = goro_block(*m, &wait);
        if (result < 0)
            return result;
        *m = goro_enter();
        goro_lock(*m, &mutex->lock);
        if (result == HANDED_OVER)
            return 0;
        mutex->waking = false;
        if (goro_mutex_take(mutex))
            return 0;
        wait.at_front = true;
        if (losses >= MAX_LOSSES || goro_now() - since >= STARVATION_TIME)
            wait.data = mutex;
    }
}

void goro_mutex_give(struct goro_machine *m, struct goro_mutex *mutex) {
    struct goro_waiter *waiter = mutex->waking ? NULL : goro_claim_next(&mutex->waiters);
    bool hand_over = waiter && waiter->data;
    mutex->locked = hand_over;
    if (waiter) {
        mutex->waking = !hand_over;
        mutex->waking_mark = goro_process_mark;
    }
    goro_unlock(m, &mutex->lock);
    if (waiter)
        goro_wake(m, waiter->goroutine, hand_over ? HANDED_OVER : COMPETE);
}

// Under the lock: waits a moment for a holder that is running elsewhere, and tries again.
//
// That pays when callers have other work to do in parallel. When they come straight back for the mutex, one
// runs faster alone than two that pass its cache line to and fro, so the loser had better park.
static GORO_NOINLINE bool spin_and_take(struct goro_machine *m, struct goro_mutex *mutex) {
    bool is_private = load_relaxed(&m->bias->busy);
    bool alone =
        goro_settings.cpus == 1 || (m->processor && load_relaxed(&goro_scheduler.processor_limit) == 1);
    if (is_private || alone)
        return false;
    if (mutex->spins_to_skip) {
        mutex->spins_to_skip--;
        return false;
    }
    int64_t now = goro_clock();
    if ((uint32_t)now - mutex->spin_ended < WORTHWHILE_GAP) {
        mutex->spins_to_skip = SPINS_SKIPPED;
        return false;
    }
    goro_unlock(m, &mutex->lock);
    for (int64_t end = now + SPIN_TIME; __atomic_load_n(&mutex->locked, __ATOMIC_RELAXED) && now < end;)
        now = goro_bias_pause(m->bias);
    goro_lock(m, &mutex->lock);
    bool taken = goro_mutex_take(mutex);
    if (taken)
        mutex->spin_ended = (uint32_t)now;
    else
        mutex->spins_to_skip = SPINS_SKIPPED;
    return taken;
}

static GORO_NOINLINE int lock_slowly(struct goro_mutex *mutex, struct goro_channel *done) {
    struct goro_machine *m = goro_enter_blocking();
    goro_lock(m, &mutex->lock);
    int error = 0;
    bool blocks = !goro_mutex_take(mutex) && !spin_and_take(m, mutex);
    if (blocks) {
        goro_done_retain(done);
        error = goro_mutex_contend(&m, mutex, GORO_WAIT_MUTEX, done);
    }
    if (!error) {
        goro_unlock_and_leave(m, &mutex->lock);
        goro_race_acquire(mutex);
    }
    if (blocks)
        goro_done_release(done);
    return error;
}

GORO_INLINE int lock(struct goro_mutex *mutex, struct goro_channel *done) {
    return goro_step_privately(mutex, GORO_LOCK) ? 0 : lock_slowly(mutex, done);
}

void(go_mutex_lock)(go_mutex *mutex) {
    goro_check_pointer(__func__, "mutex", mutex);
    lock(mutex_of(mutex), NULL);
}

int go_mutex_lock_ctx(go_mutex *mutex, go_ctx *ctx) {
    goro_check_pointer(__func__, "mutex", mutex);
    int error = goro_context_error(ctx);
    return error ? error : lock(mutex_of(mutex), goro_context_done(ctx));
}

bool go_mutex_trylock(go_mutex *storage) {
    goro_check_pointer(__func__, "mutex", storage);
    struct goro_mutex *mutex = mutex_of(storage);
    struct goro_machine *m = goro_enter();
    goro_lock(m, &mutex->lock);
    bool taken = goro_mutex_take(mutex);
    goro_unlock_and_leave(m, &mutex->lock);
    if (taken)
        goro_race_acquire(mutex);
    return taken;
}

void goro_mutex_unlock(struct goro_machine *m, struct goro_mutex *mutex) {
    goro_race_release(mutex);
    goro_lock(m, &mutex->lock);
    if (unlikely(!mutex->locked)) {
        goro_unlock_and_leave(m, &mutex->lock);
        goro_die("fatal error", "sync: unlock of unlocked mutex");
    }
    goro_mutex_give(m, mutex);
}

static GORO_NOINLINE void unlock_slowly(struct goro_mutex *mutex) {
    struct goro_machine *m = goro_enter();
    goro_mutex_unlock(m, mutex);
    goro_leave(m);
}

void(go_mutex_unlock)(go_mutex *mutex) {
    goro_check_pointer(__func__, "mutex", mutex);
    if (!goro_step_privately(mutex, GORO_UNLOCK))
        unlock_slowly(mutex_of(mutex));
}
