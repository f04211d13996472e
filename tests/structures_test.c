// The scheduler's data structures, on their own.
#include "base/random.h"
#include "base/wheel.h"
#include "memory/pool.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"
#include "sched/enter.h"
#include "support/harness.h"

#include <pthread.h>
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

// A P of the test's own, which the scheduler does not know. Its holder is private, as a real one would be.
static struct goro_processor processor;
static struct goro_machine holder;

static void set_up_holder(void) {
    goro_leave(goro_enter());
    holder.processor = &processor;
    holder.bias = &goro_biases[GORO_MAX_PROCESSORS - 1];
    store_relaxed(&holder.in_runtime, true);
    goro_bias_init(holder.bias, GORO_MAX_PROCESSORS);
}

static size_t steal(struct goro_goroutine **taken) {
    struct goro_machine *m = goro_enter();
    size_t count = goro_run_queue_take_half(m, &processor.queue, true, taken);
    goro_leave(m);
    return count;
}

TEST(a_steal_takes_the_older_half_and_run_next_only_from_an_empty_ring, PLAIN_THREAD | RUN_ONCE) {
    static struct goro_goroutine goroutines[GORO_RUN_QUEUE_SIZE], next;
    struct goro_goroutine *taken[GORO_RUN_QUEUE_SIZE / 2];
    set_up_holder();
    for (size_t length = 1; length <= GORO_RUN_QUEUE_SIZE; length++) {
        goro_run_queue_push(&holder, &next, true);
        for (size_t i = 0; i < length; i++)
            goro_run_queue_push(&holder, &goroutines[i], false);
        size_t count = steal(taken);
        assert_int_equal(count, (length + 1) / 2);
        assert_ptr_equal(goro_run_queue_pop(&holder, &processor), &next);
        for (size_t i = 0; i < length; i++)
            assert_ptr_equal(i < count ? taken[i] : goro_run_queue_pop(&holder, &processor), &goroutines[i]);
        assert_null(goro_run_queue_pop(&holder, &processor));
    }
    goro_run_queue_push(&holder, &next, true);
    assert_int_equal(steal(taken), 1);
    assert_ptr_equal(taken[0], &next);
}

static _Atomic(bool) finished;

static void *steal_until_finished(void *argument) {
    (void)argument;
    struct goro_goroutine *taken[GORO_RUN_QUEUE_SIZE / 2];
    for (uint64_t random = 3; !finished; goro_pause(goro_random_below(&random, 4000)))
        for (size_t count = steal(taken); count--;)
            atomic_fetch_add(&taken[count]->id, 1);
    return NULL;
}

TEST(stealing_from_a_private_queue_loses_and_repeats_nothing, PLAIN_THREAD | RUN_ONCE) {
    enum { GOROUTINES = 1000, ROUNDS = GORO_CHECKED ? 100 : 3000 };
    static struct goro_goroutine goroutines[GOROUTINES];
    set_up_holder();
    pthread_t thief;
    assert_int_equal(pthread_create(&thief, NULL, steal_until_finished, NULL), 0);
    for (int i = 0; i < GOROUTINES * ROUNDS; i++) {
        goro_run_queue_push(&holder, &goroutines[i % GOROUTINES], i % 3 == 0);
        if (i % 3 == 2 || i == GOROUTINES * ROUNDS - 1)
            for (struct goro_goroutine *g; (g = goro_run_queue_pop(&holder, &processor));)
                atomic_fetch_add(&g->id, 1);
    }
    finished = true;
    pthread_join(thief, NULL);
    for (int i = 0; i < GOROUTINES; i++)
        assert_int_equal(goroutines[i].id, ROUNDS);
}

static void *look_until_finished(void *argument) {
    (void)argument;
    while (!finished)
        assert_false(goro_run_queue_empty(&processor.queue));
    return NULL;
}

TEST(a_queue_never_looks_empty_while_its_run_next_slot_changes, PLAIN_THREAD | RUN_ONCE) {
    static struct goro_goroutine first, second;
    set_up_holder();
    goro_run_queue_push(&holder, &first, true);
    pthread_t watcher;
    assert_int_equal(pthread_create(&watcher, NULL, look_until_finished, NULL), 0);
    for (int i = 0; i < (GORO_CHECKED ? 100000 : 5000000); i++) {
        goro_run_queue_push(&holder, &second, true); // Pushes the other into the ring.
        assert_ptr_equal(goro_run_queue_pop(&holder, &processor), &second);
        goro_run_queue_push(&holder, &second, true);
        goro_lock(&holder, &processor.queue.lock);
        assert_ptr_equal(goro_ring_take_oldest(&processor), &first);
        goro_unlock(&holder, &processor.queue.lock);
        goro_run_queue_demote(&holder);
        goro_run_queue_push(&holder, &first, true);
        goro_lock(&holder, &processor.queue.lock);
        assert_ptr_equal(goro_ring_take_oldest(&processor), &second);
        goro_unlock(&holder, &processor.queue.lock);
    }
    finished = true;
    pthread_join(watcher, NULL);
}

TEST(a_full_ring_spills_its_newer_half_in_order, PLAIN_THREAD | RUN_ONCE) {
    enum { HALF = GORO_RUN_QUEUE_SIZE / 2 };
    static struct goro_goroutine goroutines[GORO_RUN_QUEUE_SIZE + 1];
    set_up_holder();
    for (int i = 0; i <= GORO_RUN_QUEUE_SIZE; i++)
        goro_run_queue_push(&holder, &goroutines[i], false);
    struct goro_goroutine *spilled;
    for (int i = 0; i < HALF; i++) {
        assert_ptr_equal(goro_run_queue_pop(&holder, &processor), &goroutines[i]);
        assert_int_equal(goro_global_take(&goro_global_queue, &spilled, 1), 1);
        assert_ptr_equal(spilled, &goroutines[HALF + i]);
    }
    assert_ptr_equal(goro_run_queue_pop(&holder, &processor), &goroutines[GORO_RUN_QUEUE_SIZE]);
}

TEST(a_drained_queue_goes_ahead_of_what_it_had_spilled, PLAIN_THREAD | RUN_ONCE) {
    static struct goro_goroutine goroutines[GORO_RUN_QUEUE_SIZE + 1];
    set_up_holder();
    for (int i = 0; i <= GORO_RUN_QUEUE_SIZE; i++)
        goro_run_queue_push(&holder, &goroutines[i], false);
    goro_run_queue_drain(&holder, &processor.queue);
    assert_true(goro_run_queue_empty(&processor.queue));
    assert_int_equal(goro_global_length(&goro_global_queue), GORO_RUN_QUEUE_SIZE + 1);
    struct goro_goroutine *first;
    assert_int_equal(goro_global_take(&goro_global_queue, &first, 1), 1);
    assert_ptr_equal(first, &goroutines[0]);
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
