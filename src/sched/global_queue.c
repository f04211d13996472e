#include "sched/global_queue.h"

#include "sched/scheduler.h"

// Walking a list of records that another core wrote would otherwise wait for each in turn.
enum { LOOK_AHEAD = 12 };

struct goro_global_queue goro_global_queue, goro_arrivals, goro_stackless;

static void push(struct goro_global_queue *queue, struct goro_goroutine **goroutines, size_t count,
                 bool at_front) {
    for (size_t i = 1; i < count; i++)
        goroutines[i - 1]->next = goroutines[i];
    for (size_t i = LOOK_AHEAD; i < count; i++)
        goroutines[i - LOOK_AHEAD]->ahead = goroutines[i];
    goro_spin_lock(&queue->lock, GORO_RANK_GLOBAL_QUEUE);
    size_t length = goro_global_length(queue);
    if (length && at_front) {
        goroutines[count - 1]->next = queue->first;
        queue->first = goroutines[0];
    } else {
        *(length ? &queue->last->next : &queue->first) = goroutines[0];
        queue->last = goroutines[count - 1];
    }
    store_relaxed(&queue->length, length + count);
    goro_spin_unlock(&queue->lock);
}

void goro_global_push(struct goro_global_queue *queue, struct goro_goroutine **goroutines, size_t count) {
    push(queue, goroutines, count, false);
}

void goro_global_push_front(struct goro_global_queue *queue, struct goro_goroutine **goroutines,
                            size_t count) {
    push(queue, goroutines, count, true);
}

size_t goro_global_take(struct goro_global_queue *queue, struct goro_goroutine **goroutines, size_t most) {
    if (!goro_global_length(queue))
        return 0;
    goro_spin_lock(&queue->lock, GORO_RANK_GLOBAL_QUEUE);
    size_t length = goro_global_length(queue), sharers = load_relaxed(&goro_scheduler.processor_limit);
    size_t count = (size_t)goro_min((int64_t)most, (int64_t)((length + sharers - 1) / sharers));
    struct goro_goroutine *g = queue->first;
    for (size_t i = 0; i < count; i++, g = g->next) {
        __builtin_prefetch(g->ahead, 1);
        goroutines[i] = g;
    }
    queue->first = g;
    store_relaxed(&queue->length, length - count);
    goro_spin_unlock(&queue->lock);
    return count;
}

struct goro_goroutine *goro_global_take_pinned(struct goro_global_queue *queue) {
    goro_spin_lock(&queue->lock, GORO_RANK_GLOBAL_QUEUE);
    size_t length = goro_global_length(queue), passed = 0;
    struct goro_goroutine *before = NULL, *g = queue->first;
    for (; passed < length && !load_relaxed(&g->machine); passed++, g = g->next)
        before = g;
    if (passed < length) {
        *(before ? &before->next : &queue->first) = g->next;
        if (queue->last == g)
            queue->last = before;
        store_relaxed(&queue->length, length - 1);
    }
    goro_spin_unlock(&queue->lock);
    return passed < length ? g : NULL;
}
