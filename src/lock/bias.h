// A P's right to take its locks with no atomic instruction; lock/lock.h puts it to use.
//
// A P that is "private" has a token. It marks itself `busy`, and holds any lock that bears the token if the
// token is still current. To revoke a token is to clear it and then learn that the P is out of all such
// locks. A P that is calling the runtime finds its token gone within nanoseconds, and answers by ending it.
// If no answer comes, the revoker issues a process-wide barrier and waits for `busy` to clear. Either way,
// the P then uses atomics for long enough to pay for the revocation. A P that goes idle gives up its token
// unasked.
#pragma once

#include "core/processor.h"

#define GORO_NO_TOKEN 1 // The token of a P that is not private. No lock is stamped with it.

extern GORO_HIDDEN struct goro_bias goro_biases[GORO_MAX_PROCESSORS];

// `user` is 0 for a thread with no P, which never becomes private.
void goro_bias_init(struct goro_bias *bias, uint16_t user);

GORO_INLINE void goro_private_begin(struct goro_bias *bias) {
    goro_checked_assert(!load_relaxed(&bias->busy));
    store_relaxed(&bias->busy, true);
    compiler_barrier(); // The revoker's barrier makes this a fence.
}

GORO_INLINE void goro_private_end(struct goro_bias *bias) {
    store_release(&bias->busy, false); // Pairs with the revoker's wait.
}

// The calls below are made while `bias` is not `busy`: by its holder, or under the scheduler's lock if it has
// none.

// Ends the use of another P's token, or of an old one.
void goro_bias_revoke(struct goro_bias *bias, uint64_t token);

void goro_bias_answer_slowly(struct goro_bias *bias);

// Saves a revoker the barrier, and begins the P's penalty.
GORO_INLINE void goro_bias_answer(struct goro_bias *bias) {
    if (unlikely(bias->was_private && load_relaxed(&bias->token) == GORO_NO_TOKEN))
        goro_bias_answer_slowly(bias);
}

// Whoever a P is waiting for may be waiting for its answer. These are goro_spin_lock, and one step
// of a timed spin, which returns the time; both answer meanwhile.
void goro_bias_await_lock(struct goro_bias *bias, struct goro_spin *spin, enum goro_lock_rank rank);
int64_t goro_bias_pause(struct goro_bias *bias);

void goro_bias_renew(struct goro_bias *bias);

// A P with no token has taken a lock. Enough of these make it private again.
GORO_INLINE void goro_bias_count_down_penalty(struct goro_bias *bias) {
    if (bias->user && !bias->was_private && unlikely(--bias->countdown == 0))
        goro_bias_renew(bias);
}

// Before the P goes idle, when it could not answer.
void goro_bias_give_up_token(struct goro_bias *bias);
