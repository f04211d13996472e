// A P's runnable goroutines: a run-next slot for the one just woken, and a deque for each lane. Only the
// holder adds to it. Its lock costs the holder nothing until a thief comes (lock/lock.h).
//
// Run-next goes first. Then comes the lane whose round it is, and if that is empty, the next open one,
// wrapping round. A lane is served oldest first, but for GORO_LANE_NESTED and goro_run_queue_pop_light.
#pragma once

#include "lock/lock.h"
#include "queue/deque.h"

GORO_INLINE uint32_t goro_lane_bit(enum goro_lane lane) {
    return 1U << lane;
}

// These two need no lock. Moving a goroutine from run-next to a lane never makes the queue look empty: the
// lane's bit is set before the slot changes, and is read after it.
GORO_INLINE bool goro_run_queue_empty(struct goro_run_queue *queue) {
    return !load_acquire(&queue->next) && !load_relaxed(&queue->occupied);
}

GORO_INLINE uint32_t goro_lane_length(struct goro_run_queue *queue, enum goro_lane lane) {
    return goro_deque_length(&queue->lanes[lane]);
}

// For the holder.
GORO_INLINE void goro_run_queue_favour(struct goro_run_queue *queue, enum goro_lane lane) {
    queue->favoured = (uint8_t)-goro_lane_bit(lane);
}

// Those down to goro_lanes_take are called under the queue's lock. The first two fail if a deque is full.

GORO_INLINE bool goro_lane_append(struct goro_run_queue *queue, enum goro_lane lane,
                                  struct goro_goroutine *g) {
    if (unlikely(goro_deque_is_full(&queue->lanes[lane])))
        return false;
    goro_deque_append(&queue->lanes[lane], g);
    store_relaxed(&queue->occupied, load_relaxed(&queue->occupied) | goro_lane_bit(lane));
    return true;
}

// Whoever was in run-next joins the woken lane.
GORO_INLINE bool goro_run_next_put(struct goro_run_queue *queue, struct goro_goroutine *g) {
    struct goro_goroutine *displaced = load_relaxed(&queue->next);
    if (displaced && !goro_lane_append(queue, GORO_LANE_WOKEN, displaced))
        return false;
    store_release(&queue->next, g); // Pairs with goro_run_queue_empty.
    return true;
}

// The lane is not empty.
GORO_INLINE struct goro_goroutine *goro_lane_remove(struct goro_run_queue *queue, enum goro_lane lane,
                                                    bool newest) {
    if (goro_lane_length(queue, lane) == 1)
        store_relaxed(&queue->occupied, load_relaxed(&queue->occupied) & ~goro_lane_bit(lane));
    return goro_deque_take(&queue->lanes[lane], newest);
}

GORO_INLINE void goro_note_served(struct goro_run_queue *queue, enum goro_lane lane) {
    queue->serving = (uint8_t)lane;
    queue->lane_advanced = true;
}

// goro_lane_remove, for the holder to run it.
GORO_INLINE struct goro_goroutine *goro_lane_serve(struct goro_run_queue *queue, enum goro_lane lane,
                                                   bool newest) {
    goro_note_served(queue, lane);
    return goro_lane_remove(queue, lane, newest);
}

// A bit for each lane that has work, and that this round may serve.
GORO_INLINE uint32_t goro_open_lanes(struct goro_run_queue *queue) {
    return load_relaxed(&queue->occupied) & ~(uint32_t)queue->closed;
}

// The lane to serve after run-next. Some lane is open.
GORO_INLINE enum goro_lane goro_run_queue_lane(struct goro_run_queue *queue) {
    uint32_t open = goro_open_lanes(queue), favoured = open & queue->favoured;
    return (enum goro_lane)__builtin_ctz(favoured ? favoured : open);
}

// Started in order, a recursive fork and join would open its whole tree, and hold a stack for every inner
// node. So nested goroutines start newest first, unless they are all one parent's children.
GORO_INLINE bool goro_newest_goes_first(struct goro_run_queue *queue, enum goro_lane lane) {
    struct goro_deque *deque = &queue->lanes[GORO_LANE_NESTED];
    return lane == GORO_LANE_NESTED && (*goro_deque_slot(deque, 0))->parent !=
                                           (*goro_deque_slot(deque, goro_deque_length(deque) - 1))->parent;
}

// A test that the CPU can predict, where goro_run_queue_lane makes every later load wait for its result.
GORO_INLINE bool goro_lane_is_next(struct goro_run_queue *queue, enum goro_lane lane) {
    uint32_t open = goro_open_lanes(queue);
    return open == goro_lane_bit(lane) || (open && goro_run_queue_lane(queue) == lane);
}

// Serves the oldest of a lane that is not empty, and appends `g`.
GORO_INLINE struct goro_goroutine *goro_lane_rotate(struct goro_run_queue *queue, enum goro_lane lane,
                                                    struct goro_goroutine *g) {
    goro_note_served(queue, lane);
    return goro_deque_rotate(&queue->lanes[lane], g);
}

// These two give NULL if there is none.

GORO_INLINE struct goro_goroutine *goro_run_next_take(struct goro_run_queue *queue) {
    struct goro_goroutine *next = load_relaxed(&queue->next);
    if (next)
        store_relaxed(&queue->next, NULL);
    return next;
}

GORO_INLINE struct goro_goroutine *goro_lanes_take(struct goro_run_queue *queue) {
    if (likely(goro_lane_is_next(queue, GORO_LANE_WOKEN)))
        return goro_lane_serve(queue, GORO_LANE_WOKEN, false);
    if (!goro_open_lanes(queue))
        return NULL;
    enum goro_lane lane = goro_run_queue_lane(queue);
    return goro_lane_serve(queue, lane, goro_newest_goes_first(queue, lane));
}

// The rest take the lock. Those without a `queue` act on the caller's.

GORO_INLINE struct goro_goroutine *goro_run_queue_pop(struct goro_machine *m) {
    struct goro_run_queue *queue = &m->processor->queue;
    goro_lock(m, &queue->lock);
    struct goro_goroutine *g = goro_run_next_take(queue);
    if (!g)
        g = goro_lanes_take(queue);
    goro_unlock(m, &queue->lock);
    return g;
}

// The oldest of one lane, or NULL.
struct goro_goroutine *goro_run_queue_pop_oldest(struct goro_machine *m, enum goro_lane lane);

// The newest of one lane that has waited more than it has run, or NULL. It looks at one batch, and never
// takes the oldest.
struct goro_goroutine *goro_run_queue_pop_light(struct goro_machine *m, enum goro_lane lane);

// These two cannot fail. If a deque cannot grow, the goroutines go to the shared queue.
void goro_run_queue_append(struct goro_machine *m, enum goro_lane lane, struct goro_goroutine **goroutines,
                           size_t count);
void goro_run_queue_set_next(struct goro_machine *m, struct goro_goroutine *g); // `g` may be NULL.

// Each steal may cost a revocation, so a thief takes enough of even the shortest goroutines to pay for one.
enum { GORO_MOST_STOLEN = 16 * GORO_BATCH };

// Takes the older half, rounded up, of the first lane that has any, up to that limit; or one branch of a
// tree. If none has, it takes run-next if `or_next`. Returns how many, and their lane.
size_t goro_run_queue_take_half(struct goro_machine *m, struct goro_run_queue *queue, bool or_next,
                                struct goro_goroutine **taken, enum goro_lane *lane);

// Moves everything to the shared queue. Nothing is added meanwhile.
// It wakes no P.
void goro_run_queue_drain(struct goro_machine *m, struct goro_run_queue *queue);

// Frees what its empty lanes have grown by.
void goro_run_queue_shrink(struct goro_machine *m, struct goro_run_queue *queue);

// Before any other thread can see it.
void goro_run_queue_init(struct goro_run_queue *queue);
