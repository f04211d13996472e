#include "queue/run_queue.h"

#include "queue/shared_queue.h"

void goro_run_queue_init(struct goro_run_queue *queue) {
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        goro_deque_reset(&queue->lanes[lane], queue->first_slots[lane]);
}

struct goro_goroutine *goro_run_queue_pop_oldest(struct goro_machine *m, enum goro_lane lane) {
    struct goro_run_queue *queue = &m->processor->queue;
    goro_lock(m, &queue->lock);
    struct goro_goroutine *g = goro_lane_length(queue, lane) ? goro_lane_serve(queue, lane, false) : NULL;
    goro_unlock(m, &queue->lock);
    return g;
}

struct goro_goroutine *goro_run_queue_pop_light(struct goro_machine *m, enum goro_lane lane) {
    struct goro_run_queue *queue = &m->processor->queue;
    struct goro_deque *deque = &queue->lanes[lane];
    struct goro_goroutine *g = NULL;
    goro_lock(m, &queue->lock);
    int64_t length = goro_deque_length(deque), furthest = goro_max(length - GORO_BATCH, 1);
    for (int64_t place = length - 1; !g && place >= furthest; place--) {
        if (!load_relaxed(&(*goro_deque_slot(deque, (uint32_t)place))->overrun)) {
            goro_deque_make_newest(deque, (uint32_t)place);
            g = goro_lane_serve(queue, lane, true);
        }
    }
    goro_unlock(m, &queue->lock);
    return g;
}

static bool append_or_grow(struct goro_run_queue *queue, enum goro_lane lane, struct goro_goroutine *g) {
    return goro_lane_append(queue, lane, g) ||
           (goro_deque_grow(&queue->lanes[lane]) && goro_lane_append(queue, lane, g));
}

void goro_run_queue_append(struct goro_machine *m, enum goro_lane lane, struct goro_goroutine **goroutines,
                           size_t count) {
    struct goro_run_queue *queue = &m->processor->queue;
    size_t added = 0;
    goro_lock(m, &queue->lock);
    while (added < count && append_or_grow(queue, lane, goroutines[added]))
        added++;
    goro_unlock(m, &queue->lock);
    if (unlikely(added < count))
        goro_shared_append(lane, goroutines + added, count - added);
}

void goro_run_queue_set_next(struct goro_machine *m, struct goro_goroutine *g) {
    struct goro_run_queue *queue = &m->processor->queue;
    goro_lock(m, &queue->lock);
    struct goro_goroutine *displaced = load_relaxed(&queue->next);
    bool fits = !displaced || append_or_grow(queue, GORO_LANE_WOKEN, displaced);
    store_release(&queue->next, g); // Pairs with goro_run_queue_empty.
    goro_unlock(m, &queue->lock);
    if (unlikely(!fits))
        goro_shared_append(GORO_LANE_WOKEN, &displaced, 1);
}

size_t goro_run_queue_take_half(struct goro_machine *m, struct goro_run_queue *queue, bool or_next,
                                struct goro_goroutine **taken, enum goro_lane *lane) {
    goro_lock(m, &queue->lock);
    uint32_t occupied = load_relaxed(&queue->occupied);
    *lane = occupied ? (enum goro_lane)__builtin_ctz(occupied) : GORO_LANE_WOKEN;
    struct goro_deque *deque = &queue->lanes[*lane];
    uint32_t length = goro_deque_length(deque),
             count = (uint32_t)goro_min((length + 1) / 2, GORO_MOST_STOLEN);
    if (length && goro_newest_goes_first(queue, *lane)) // In a tree, the oldest alone is half of the work.
        count = 1;
    // Not by goro_lane_remove, which would read their records while the holder waits for the lock.
    for (uint32_t i = 0; i < count; i++)
        taken[i] = *goro_deque_slot(deque, i);
    deque->head += count;
    store_relaxed(&deque->length, length - count);
    if (length == count)
        store_relaxed(&queue->occupied, occupied & ~goro_lane_bit(*lane));
    if (!occupied && or_next)
        count = (*taken = goro_run_next_take(queue)) != NULL;
    goro_unlock(m, &queue->lock);
    return count;
}

// It was to run first, so it goes to the front. But at the cap on threads only pinned goroutines run, and
// each that came back to the front would starve the others.
static void move_to_shared_queue(enum goro_lane lane, struct goro_goroutine *g) {
    if (load_relaxed(&g->machine))
        goro_shared_append(lane, &g, 1);
    else
        goro_shared_prepend(lane, g);
}

void goro_run_queue_drain(struct goro_machine *m, struct goro_run_queue *queue) {
    goro_lock_outer(m, &queue->lock);
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        while (goro_lane_length(queue, lane))
            move_to_shared_queue(lane, goro_lane_remove(queue, lane, true));
    struct goro_goroutine *g = goro_run_next_take(queue);
    if (g)
        move_to_shared_queue(GORO_LANE_WOKEN, g);
    goro_unlock(m, &queue->lock);
}

void goro_run_queue_shrink(struct goro_machine *m, struct goro_run_queue *queue) {
    goro_lock(m, &queue->lock);
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        if (!goro_lane_length(queue, lane))
            goro_deque_reset(&queue->lanes[lane], queue->first_slots[lane]);
    goro_unlock(m, &queue->lock);
}
