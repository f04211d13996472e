#include "sched/run_queue.h"

#include "sched/global_queue.h"
#include "sched/hooks.h"
#include "sched/idle.h"

enum { HALF = GORO_RUN_QUEUE_SIZE / 2, MIN_BURST = 4096 };

// A goroutine that starts others without pause would fill memory with records that leave the cache before
// they run. Once it has doubled the backlog, it is preempted early.
static void hold_back_spawner(struct goro_machine *m, struct goro_processor *p) {
    size_t backlog = goro_global_length(&goro_global_queue);
    if (p->burst.switches != load_relaxed(&p->switches)) {
        p->burst.switches = load_relaxed(&p->switches);
        p->burst.limit = 2 * backlog + MIN_BURST;
    } else if (backlog > p->burst.limit && m->current && !goro_observing(GORO_OBSERVE_REPLAY) &&
               !load_relaxed(&goro_scheduler.unattended)) {
        atomic_fetch_or(&m->attention, GORO_ATTEND_STOP);
    }
}

// Called under the queue's lock, which it releases. The older half stays, so the oldest is never sent back.
static GORO_NOINLINE void spill(struct goro_machine *m, struct goro_run_queue *queue) {
    struct goro_goroutine *spilled[HALF];
    uint32_t tail = load_relaxed(&queue->tail) - HALF;
    for (uint32_t i = 0; i < HALF; i++)
        spilled[i] = *goro_ring_slot(queue, tail + i);
    store_relaxed(&queue->tail, tail);
    bool fresh = !spilled[HALF - 1]->stack;
    goro_unlock(m, &queue->lock);
    goro_global_push(&goro_global_queue, spilled, HALF);
    goro_notify_global_work();
    if (fresh)
        hold_back_spawner(m, m->processor);
}

void goro_run_queue_push(struct goro_machine *m, struct goro_goroutine *g, bool next) {
    struct goro_run_queue *queue = &m->processor->queue;
    for (;;) {
        goro_lock(m, &queue->lock);
        if (likely(goro_run_queue_put(queue, g, next)))
            break;
        spill(m, queue);
    }
    goro_unlock(m, &queue->lock);
}

void goro_run_queue_append(struct goro_machine *m, struct goro_goroutine **goroutines, size_t count) {
    struct goro_run_queue *queue = &m->processor->queue;
    goro_lock(m, &queue->lock);
    goro_assert(goro_ring_length(queue) + count <= GORO_RUN_QUEUE_SIZE);
    for (size_t i = 0; i < count; i++)
        goro_ring_append(queue, goroutines[i]);
    goro_unlock(m, &queue->lock);
}

void goro_run_queue_demote(struct goro_machine *m) {
    struct goro_run_queue *queue = &m->processor->queue;
    for (;;) {
        goro_lock(m, &queue->lock);
        struct goro_goroutine *g = load_relaxed(&queue->next);
        if (!g || goro_ring_append(queue, g))
            break;
        spill(m, queue);
    }
    store_release(&queue->next, NULL); // Pairs with goro_run_queue_empty.
    goro_unlock(m, &queue->lock);
}

size_t goro_run_queue_take_half(struct goro_machine *m, struct goro_run_queue *queue, bool or_next,
                                struct goro_goroutine **taken) {
    goro_lock(m, &queue->lock);
    uint32_t head = load_relaxed(&queue->head), count = (goro_ring_length(queue) + 1) / 2;
    for (uint32_t i = 0; i < count; i++)
        taken[i] = *goro_ring_slot(queue, head + i);
    store_relaxed(&queue->head, head + count);
    if (count == 0 && or_next && load_relaxed(&queue->next)) {
        taken[0] = load_relaxed(&queue->next);
        store_relaxed(&queue->next, NULL);
        count = 1;
    }
    goro_unlock(m, &queue->lock);
    return count;
}

void goro_run_queue_drain(struct goro_machine *m, struct goro_run_queue *queue) {
    struct goro_goroutine *taken[GORO_RUN_QUEUE_SIZE + 1];
    size_t count = 0;
    for (size_t more; (more = goro_run_queue_take_half(m, queue, true, taken + count));)
        count += more;
    if (count)
        goro_global_push_front(&goro_global_queue, taken, count);
}
