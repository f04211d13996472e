#include "lock/bias.h"

#include "base/fork.h"
#include "core/fence.h"
#include "core/hooks.h"
#include "core/scheduler.h"
#include "os/clock.h"

// A token is an epoch above the P's index, so a P's tokens only grow.
enum { INDEX_BITS = 10 };
static_assert(GORO_MAX_PROCESSORS <= 1 << INDEX_BITS, "a token must hold any index");

struct goro_bias goro_biases[GORO_MAX_PROCESSORS];

void goro_bias_init(struct goro_bias *bias, uint16_t user) {
    store_relaxed(&bias->token, GORO_NO_TOKEN);
    bias->user = user;
    bias->penalty = GORO_MIN_PENALTY;
    bias->countdown = 1;
}

static uint64_t latest_token(const struct goro_bias *bias) {
    return bias->epoch << INDEX_BITS | (bias->user - 1U);
}

static bool is_retired(struct goro_bias *owner, uint64_t token) {
    return load_acquire(&owner->retired) >= token; // Pairs with the three stores below.
}

void goro_bias_await_lock(struct goro_bias *bias, struct goro_spin *spin, enum goro_lock_rank rank) {
    goro_check_lock_order(rank);
    for (unsigned step = 0; goro_spin_is_held(spin) || !goro_spin_try_lock(spin, rank); goro_backoff(&step))
        goro_bias_answer(bias);
}

int64_t goro_bias_pause(struct goro_bias *bias) {
    goro_bias_answer(bias);
    goro_pause(2);
    return goro_clock();
}

static bool await_answer(struct goro_bias *bias, struct goro_bias *owner, uint64_t token) {
    if (goro_settings.cpus == 1)
        return false;
    for (int64_t end = goro_clock() + GORO_GLANCE;
         !is_retired(owner, token) && goro_bias_pause(bias) < end;) {
    }
    return is_retired(owner, token);
}

void goro_bias_revoke(struct goro_bias *bias, uint64_t token) {
    struct goro_bias *owner = &goro_biases[token % (1 << INDEX_BITS)];
    if (is_retired(owner, token))
        return;
    // This also keeps the owner from taking a newer token.
    goro_bias_await_lock(bias, &owner->revoking, GORO_RANK_LAST);
    bool current = load_relaxed(&owner->token) == token;
    if (current) {
        store_relaxed(&owner->token, GORO_NO_TOKEN);
        add_relaxed(&owner->revocations, 1);
    }
    goro_racy_point();
    if (current && !await_answer(bias, owner, token)) {
        store_relaxed(&owner->barrier_token, token);
        if (!goro_try_barrier()) // Once for each P, since none gets another token.
            goro_outwait_stores();
        for (unsigned step = 0; load_acquire(&owner->busy) && !is_retired(owner, token);)
            goro_backoff(&step);
        store_release(&owner->retired, token);
    }
    goro_spin_unlock(&owner->revoking);
}

// The holder has seen its token cleared, so it will take no more locks with it, and tells the revoker so.
void goro_bias_answer_slowly(struct goro_bias *bias) {
    goro_checked_assert(!load_relaxed(&bias->busy));
    store_release(&bias->retired, latest_token(bias));
    bias->was_private = false;

    // A barrier interrupts every CPU, so the more there are, the longer privacy must last to pay for one.
    bool barrier = load_relaxed(&bias->barrier_token) == latest_token(bias);
    int64_t cost = barrier ? GORO_ANSWERS_PER_BARRIER : 1;
    bool paid =
        goro_clock() - bias->private_since > GORO_ANSWER_COST * cost * (barrier ? goro_settings.cpus : 1);
    int64_t penalty = paid ? bias->penalty / 2 : goro_min(bias->penalty * 2L, GORO_MAX_PENALTY);
    bias->countdown = bias->penalty = (uint32_t)goro_max(penalty, GORO_MIN_PENALTY * cost);
}

void goro_bias_renew(struct goro_bias *bias) {
    if (!goro_scheduler.has_barrier || goro_observing(GORO_OBSERVE_MEMORY)) {
        bias->countdown = UINT32_MAX;
        return;
    }
    bias->countdown = 1;
    if (!goro_spin_try_lock(&bias->revoking, GORO_RANK_LAST))
        return;
    bias->epoch++;
    store_relaxed(&bias->token, latest_token(bias));
    goro_spin_unlock(&bias->revoking);
    bias->private_since = goro_clock();
    bias->was_private = true;
}

void goro_bias_give_up_token(struct goro_bias *bias) {
    if (load_relaxed(&bias->token) != GORO_NO_TOKEN && goro_spin_try_lock(&bias->revoking, GORO_RANK_LAST)) {
        uint64_t token = load_relaxed(&bias->token);
        if (token != GORO_NO_TOKEN) {
            store_relaxed(&bias->token, GORO_NO_TOKEN);
            store_release(&bias->retired, token);
            bias->was_private = false;
            bias->countdown = GORO_MIN_PENALTY;
        }
        goro_spin_unlock(&bias->revoking);
    }
    goro_bias_answer(bias);
}

// The epochs go on, so that the stamps which objects still bear are those of retired tokens.
GORO_IN_CHILD(GORO_FORK_RESET) {
    for (uint32_t i = 0; i < load_relaxed(&goro_scheduler.processors_used); i++) {
        struct goro_bias *bias = &goro_biases[i];
        *bias = (struct goro_bias){.epoch = bias->epoch, .retired = latest_token(bias)};
        goro_bias_init(bias, (uint16_t)(i + 1));
    }
}
