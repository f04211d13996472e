// The scheduler's data structures, on their own. The queues are in queue_test.c.
#include "base/random.h"
#include "base/trie.h"
#include "base/wheel.h"
#include "memory/pool.h"
#include "sched/enter.h"
#include "support/harness.h"

#include <string.h>

TEST(the_steal_order_visits_each_p_once_for_1_to_64_ps, PLAIN_THREAD | RUN_ONCE) {
    uint64_t random = 1;
    for (uint32_t count = 1; count <= 64; count++) {
        uint64_t firsts = 0, all = ~0ULL >> (64 - count);
        for (int trial = 0; trial < 2000; trial++) {
            struct goro_tour tour = goro_tour_begin(&random, count);
            uint64_t visited = 0;
            for (uint32_t index; goro_tour_next(&tour, &index); visited |= 1ULL << index) {
                assert_false(visited & 1ULL << index);
                firsts |= visited ? 0 : 1ULL << index;
            }
            assert_int_equal(visited, all);
        }
        assert_int_equal(firsts, all);
    }
}

TEST(the_wheel_gives_every_deadline_in_order_and_none_early, PLAIN_THREAD | RUN_ONCE) {
    enum { ENTRIES = 300, STEPS = 200000 };
    static struct goro_wheel wheel;
    static struct goro_wheel_entry entries[ENTRIES];
    uint64_t random = 2;
    int64_t now = 1;
    for (int step = 0; step < STEPS; step++) {
        struct goro_wheel_entry *entry = &entries[goro_random_below(&random, ENTRIES)];
        if (goro_linked(&entry->link)) {
            goro_wheel_remove(&wheel, entry);
        } else {
            entry->when = now + (int64_t)(goro_random(&random) >> (2 + goro_random_below(&random, 62)));
            goro_wheel_insert(&wheel, entry);
        }
        if (step % 16)
            continue;
        now += (int64_t)(goro_random(&random) >> (20 + goro_random_below(&random, 44)));
        for (int64_t last = 0; (entry = goro_wheel_pop(&wheel, now)); last = entry->when)
            assert_true(last <= entry->when && entry->when <= now);
        assert_true(goro_wheel_earliest(&wheel) > now);
        for (entry = entries; entry < entries + ENTRIES; entry++)
            assert_true(!goro_linked(&entry->link) || entry->when >= goro_wheel_earliest(&wheel));
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static int64_t height_of(const struct goro_trie_node *node) {
    return node ? 1 + goro_max(height_of(node->children[0]), height_of(node->children[1])) : 0;
}

TEST(the_trie_holds_what_was_put_in_and_stays_shallow, PLAIN_THREAD | RUN_ONCE) {
    enum { BITS = 10, NODES = 1 << BITS };
    static struct goro_trie_node nodes[NODES];
    uint64_t random = 3;
    for (int alignment = 0; alignment <= 64 - BITS; alignment += 6) {
        struct goro_trie trie = {0};
        bool present[NODES] = {false};
        for (int step = 0; step < 20 * NODES; step++) {
            uint64_t index = goro_random_below(&random, NODES), key = index << alignment;
            struct goro_trie_node *expected = present[index] ? &nodes[index] : NULL;
            assert_ptr_equal(goro_trie_find(&trie, key), expected);
            assert_ptr_equal(goro_trie_remove(&trie, key), expected);
            if ((present[index] = !present[index]))
                goro_trie_insert(&trie, &nodes[index], key);
        }
        assert_in_range(height_of(trie.root), 1, alignment + BITS + 1);
    }
}

TEST(trimming_the_pool_spares_every_block_in_use, PLAIN_THREAD | RUN_ONCE) {
    enum { BLOCKS = 40000, SIZE = 256, KEEP_EVERY = 15000 };
    static unsigned char *blocks[BLOCKS];
    struct goro_machine *m = goro_enter();
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < BLOCKS; i++)
            if (round == 0 || i % KEEP_EVERY)
                memset(blocks[i] = goro_pool_take(m, goro_pool_class(SIZE)), i % 255 + 1, SIZE);
        for (int i = 0; i < BLOCKS; i++) {
            assert_true(blocks[i][0] == i % 255 + 1 && blocks[i][SIZE - 1] == i % 255 + 1);
            if (i % KEEP_EVERY)
                goro_pool_put(m, goro_pool_class(SIZE), blocks[i]);
        }
        while (goro_pool_trim()) {
        }
    }
    int zeroed = 0;
    for (int i = 0; i < BLOCKS; i++)
        zeroed += blocks[i][SIZE - 1] == 0;
    assert_true(zeroed > 0);
    goro_leave(m);
}
