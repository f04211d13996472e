// What the start of a goroutine (spawn.c) and its end (run.c) both do with its record.
#pragma once

#include "memory/pool.h"

#include <goro.h>
#include <string.h>

// Sequentially consistent where it is shared, for goro_restart_if_shut_down.
GORO_INLINE void goro_count_goroutine(struct goro_machine *m, _Atomic(uint64_t) *counter) {
    if (likely(m->processor))
        store_release(counter, load_relaxed(counter) + 1); // Pairs with go_count.
    else
        atomic_fetch_add(counter, 1);
}

GORO_INLINE void goro_copy_call(void *to, const go_call *call) {
    // Word by word, as the caller has just stored it: a wider load would wait for those stores.
    for (size_t i = 0, words = call->size / 8; i < words; i++) {
        uint64_t word;
        memcpy(&word, (const char *)call + 8 * i, 8);
        __asm__("" : "+r"(word));
        memcpy((char *)to + 8 * i, &word, 8);
    }
}

GORO_INLINE void goro_free_record(struct goro_machine *m, struct goro_goroutine *g) {
    store_relaxed(&g->id, 0);
    atomic_thread_fence(
        memory_order_release); // Readers that see the record change see no id; memory/guard.c.
    if (unlikely(g->name))
        goro_pool_put(m, goro_pool_class(GORO_NAME_SIZE), g->name);
    goro_pool_put(m, GORO_POOL_GOROUTINES, g);
}
