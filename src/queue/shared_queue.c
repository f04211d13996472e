#include "queue/shared_queue.h"

#include "base/fork.h"
#include "core/scheduler.h"

struct goro_shared_queue goro_shared_queue;

static struct goro_shared_queue *const queue = &goro_shared_queue;

static struct goro_shared_list *lock_list(enum goro_lane lane) {
    goro_spin_lock(&queue->lock, GORO_RANK_SHARED_QUEUE);
    return &queue->lists[lane];
}

// `occupied` is written only when it changes, so that it stays in the caches of the Ps that read it.
static void unlock_list(enum goro_lane lane, size_t new_length) {
    if ((new_length != 0) != goro_shared_has(lane))
        store_relaxed(&queue->occupied, load_relaxed(&queue->occupied) ^ 1U << lane);
    store_relaxed(&queue->lists[lane].length, new_length);
    goro_spin_unlock(&queue->lock);
}

// It has yet to start, or has switched away. Any other may be on its way to a pinned wait.
static bool is_unpinned(struct goro_goroutine *g) {
    return !g->stack || load_relaxed(&g->context);
}

void goro_shared_append(enum goro_lane lane, struct goro_goroutine **goroutines, size_t count) {
    for (size_t i = 1; i < count; i++)
        goroutines[i - 1]->next = goroutines[i];
    struct goro_shared_list *list = lock_list(lane);
    size_t length = goro_shared_length(lane);
    *(length ? &list->last->next : &list->first) = goroutines[0];
    list->last = goroutines[count - 1];
    unlock_list(lane, length + count);
}

void goro_shared_prepend(enum goro_lane lane, struct goro_goroutine *g) {
    struct goro_shared_list *list = lock_list(lane);
    size_t length = goro_shared_length(lane);
    g->next = list->first;
    list->first = g;
    if (!length)
        list->last = g;
    list->unpinned = list->unpinned && is_unpinned(g) ? list->unpinned + 1 : 0;
    add_relaxed(&list->departures, -1);
    unlock_list(lane, length + 1);
}

size_t goro_shared_take(enum goro_lane lane, struct goro_goroutine **goroutines, size_t most) {
    if (!goro_shared_has(lane))
        return 0;
    struct goro_shared_list *list = lock_list(lane);
    size_t length = goro_shared_length(lane), sharers = load_relaxed(&goro_scheduler.processor_limit);
    size_t count = (size_t)goro_min((int64_t)most, (int64_t)((length + sharers - 1) / sharers));
    for (size_t i = 0; i < count; i++, list->first = list->first->next)
        goroutines[i] = list->first;
    list->unpinned = list->unpinned > count ? list->unpinned - count : 0;
    add_relaxed(&list->departures, (int64_t)count);
    unlock_list(lane, length - count);
    return count;
}

struct goro_goroutine *goro_shared_take_pinned(enum goro_lane lane) {
    struct goro_shared_list *list = lock_list(lane);
    size_t length = goro_shared_length(lane), passed = list->unpinned;
    struct goro_goroutine *before = passed ? list->last_unpinned : NULL,
                          *g = before ? before->next : list->first;
    for (; passed < length && !load_relaxed(&g->machine); passed++, g = g->next) {
        before = g;
        if (list->unpinned == passed && is_unpinned(g)) {
            list->unpinned++;
            list->last_unpinned = g;
        }
    }
    bool found = passed < length;
    if (found) {
        *(before ? &before->next : &list->first) = g->next;
        if (list->last == g)
            list->last = before;
        add_relaxed(&list->departures, before == NULL);
    }
    unlock_list(lane, length - found);
    return found ? g : NULL;
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    *queue = (struct goro_shared_queue){0};
}
