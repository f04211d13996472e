// A once is a single word, since programs keep many and hardly ever wait for one. The first caller to wait
// makes it a queue, which is found by the once's address, and the call's end frees that.
#include "arch/call.h"
#include "base/fork.h"
#include "base/null.h"
#include "base/trie.h"
#include "context/context.h"
#include "memory/pool.h"
#include "sync/object.h"

#include <goro.h>

// A caller sets AWAITED under its shard's lock, so the call's end, which then takes that lock, finds it
// queued.
enum state { NOT_CALLED, ENDED = GORO_ONCE_ENDED, RUNNING, AWAITED };

typedef _Atomic(uint32_t) once_state;

GORO_FITS_IN(once_state, go_once);

struct queue {
    struct goro_trie_node node;
    struct goro_list waiters;
};

enum { SHARDS = 61 };

static struct shard {
    GORO_OWN_LINE struct goro_lock lock; // An outer lock, since queues are made and freed under it.
    struct goro_trie queues;
} shards[SHARDS];

static struct shard *shard_of(once_state *once) {
    return &shards[(uintptr_t)once % SHARDS];
}

static GORO_NOINLINE void wake_callers(once_state *once) {
    struct shard *shard = shard_of(once);
    struct goro_list claimed = {};
    struct goro_machine *m = goro_enter();
    goro_lock_outer(m, &shard->lock);
    struct goro_trie_node *node = goro_trie_remove(&shard->queues, (uintptr_t)once);
    if (node) {
        struct queue *queue = container_of(node, struct queue, node);
        goro_claim_all(&queue->waiters, &claimed);
        goro_free(m, queue, sizeof *queue);
    }
    goro_unlock_and_wake(m, &shard->lock, &claimed);
}

static void end_call(once_state *once) {
    goro_race_release(once);
    // Pairs with every caller's load.
    if (atomic_exchange_explicit(once, ENDED, memory_order_release) == AWAITED)
        wake_callers(once);
}

static void make_call(once_state *once, const go_call *call) {
    go_defer(end_call, once); // A panic or go_exit ends it too.
    goro_call_invoke(call);
}

// Under the shard's lock. NULL when out of memory.
static struct queue *queue_of(struct goro_machine *m, struct shard *shard, once_state *once) {
    struct goro_trie_node *node = goro_trie_find(&shard->queues, (uintptr_t)once);
    if (node)
        return container_of(node, struct queue, node);
    struct queue *queue = goro_allocate(m, sizeof *queue);
    if (queue) {
        atomic_init(&queue->waiters.first, NULL);
        goro_trie_insert(&shard->queues, &queue->node, (uintptr_t)once);
    }
    return queue;
}

// 0, the error of `done`, or -ENOMEM.
static int wait_if_running(once_state *once, struct goro_channel *done) {
    struct shard *shard = shard_of(once);
    struct goro_machine *m = goro_enter_blocking();
    goro_lock_outer(m, &shard->lock);
    uint32_t state = RUNNING;
    bool running = atomic_compare_exchange_strong(once, &state, AWAITED) || state == AWAITED;
    struct queue *queue = running ? queue_of(m, shard, once) : NULL;
    if (!queue) {
        goro_unlock_and_leave(m, &shard->lock);
        return running ? -ENOMEM : 0;
    }
    return goro_block(
        m, &(struct goro_wait){
               .lock = &shard->lock, .queue = &queue->waiters, .reason = GORO_WAIT_ONCE, .done = done});
}

// A wake-up may be meant for an earlier once at the same address, so the state decides.
static GORO_NOINLINE int wait_for_end(once_state *once, struct goro_channel *done) {
    int error = 0;
    goro_done_retain(done);
    while (!error && load_acquire(once) != ENDED)
        error = wait_if_running(once, done);
    goro_done_release(done);
    if (unlikely(error == -ENOMEM))
        go_panic("out of memory");
    return error;
}

static int do_once(const char *name, go_once *storage, go_ctx *ctx, const go_call *call) {
    goro_check_pointer(name, "once", storage);
    goro_check_call(name, call);
    once_state *once = (once_state *)storage;
    struct goro_channel *done = goro_context_done_for(ctx, name);
    int error = goro_done_error(done);
    if (error)
        return error;
    uint32_t state = load_acquire(once);
    if (state == NOT_CALLED && atomic_compare_exchange_strong(once, &state, RUNNING))
        make_call(once, call);
    else if (state != ENDED)
        error = wait_for_end(once, done);
    if (!error)
        goro_race_acquire(once);
    return error;
}

void go_once_call(go_once *once, const go_call *call) {
    do_once("go_once_do", once, NULL, call);
}

int go_once_call_ctx(go_once *once, go_ctx *ctx, const go_call *call) {
    return do_once("go_once_do_ctx", once, ctx, call);
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    for (struct shard *shard = shards; shard < shards + SHARDS; shard++)
        shard->queues = (struct goro_trie){0};
}
