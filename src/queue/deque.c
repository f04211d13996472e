#include "queue/deque.h"

#include "core/bells.h"
#include "os/memory.h"

// Each step costs two system calls, and only the pages that are used cost memory.
enum { GROWTH = 8 };

static void free_slots(struct goro_deque *deque) {
    if (deque->mask >= GORO_BATCH)
        goro_unmap(deque->slots, ((size_t)deque->mask + 1) * sizeof *deque->slots);
}

bool goro_deque_grow(struct goro_deque *deque) {
    size_t capacity = ((size_t)deque->mask + 1) * GROWTH;
    struct goro_goroutine **slots = capacity <= UINT32_MAX ? goro_map(capacity * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (uint32_t i = 0; i < goro_deque_length(deque); i++)
        slots[i] = *goro_deque_slot(deque, i);
    free_slots(deque);
    deque->slots = slots;
    deque->mask = (uint32_t)(capacity - 1);
    deque->head = 0;
    goro_notice_unused_memory();
    return true;
}

void goro_deque_reset(struct goro_deque *deque, struct goro_goroutine **first_slots) {
    goro_assert(goro_deque_length(deque) == 0);
    free_slots(deque);
    deque->slots = first_slots;
    deque->mask = GORO_BATCH - 1;
    deque->head = 0;
}

void goro_deque_make_newest(struct goro_deque *deque, uint32_t place) {
    struct goro_goroutine *g = *goro_deque_slot(deque, place);
    for (; place + 1 < goro_deque_length(deque); place++)
        *goro_deque_slot(deque, place) = *goro_deque_slot(deque, place + 1);
    *goro_deque_slot(deque, place) = g;
}
