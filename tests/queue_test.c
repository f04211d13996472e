// The run queues and the shared queue, on their own.
#include "base/random.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"
#include "sched/enter.h"
#include "support/system.h"

#include <pthread.h>

enum {
    MANY = 10 * GORO_BATCH,           // Enough for a deque to grow twice.
    VERY_MANY = 3 * GORO_MOST_STOLEN, // More than twice what a thief takes.
};

// A P of the test's own, which the scheduler does not know. Its holder is private, as a real one would be.
static struct goro_processor processor;
static struct goro_run_queue *const queue = &processor.queue;
static struct goro_machine holder;
static struct goro_goroutine goroutines[VERY_MANY], next;

static void set_up_holder(void) {
    goro_leave(goro_enter());
    goro_run_queue_init(queue);
    holder.processor = &processor;
    holder.bias = &goro_biases[GORO_MAX_PROCESSORS - 1];
    store_relaxed(&holder.in_runtime, true);
    goro_bias_init(holder.bias, GORO_MAX_PROCESSORS);
}

#define QUEUE_TEST(name, ...)                                         \
    static void name##_body(void);                                    \
    TEST(name, __VA_OPT__((__VA_ARGS__) |) PLAIN_THREAD | RUN_ONCE) { \
        set_up_holder();                                              \
        name##_body();                                                \
    }                                                                 \
    static void name##_body(void)

static void append(enum goro_lane lane, size_t from, size_t to) {
    for (struct goro_goroutine *g = &goroutines[from]; g < &goroutines[to]; g++)
        goro_run_queue_append(&holder, lane, &g, 1);
}

static void append_shared(enum goro_lane lane, size_t from, size_t to) {
    for (struct goro_goroutine *g = &goroutines[from]; g < &goroutines[to]; g++)
        goro_shared_append(lane, &g, 1);
}

static void assert_pops(size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        assert_ptr_equal(goro_run_queue_pop(&holder), &goroutines[i]);
}

static struct goro_goroutine *take_shared(enum goro_lane lane) {
    struct goro_goroutine *g;
    return goro_shared_take(lane, &g, 1) ? g : NULL;
}

static void assert_shared_gives(enum goro_lane lane, size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        assert_ptr_equal(take_shared(lane), &goroutines[i]);
}

static size_t steal(bool or_next, struct goro_goroutine **taken, enum goro_lane *lane) {
    struct goro_machine *m = goro_enter();
    size_t count = goro_run_queue_take_half(m, queue, or_next, taken, lane);
    goro_leave(m);
    return count;
}

QUEUE_TEST(a_lane_keeps_its_order_as_it_grows_from_any_head) {
    for (size_t head = 0; head < GORO_BATCH; head++) {
        append(GORO_LANE_BUSY, 0, head + 1);
        assert_pops(0, head);
        append(GORO_LANE_BUSY, head + 1, MANY);
        assert_int_equal(goro_lane_length(queue, GORO_LANE_BUSY), MANY - head);
        assert_int_equal(goro_shared_work(), 0);
        assert_pops(head, MANY);
        assert_true(goro_run_queue_empty(queue));
        goro_run_queue_shrink(&holder, queue);
    }
}

QUEUE_TEST(only_empty_lanes_shrink) {
    append(GORO_LANE_WOKEN, 0, MANY / 2);
    append(GORO_LANE_BUSY, MANY / 2, MANY);
    assert_pops(0, MANY - 1);
    goro_run_queue_shrink(&holder, queue);
    assert_ptr_equal(queue->lanes[GORO_LANE_WOKEN].slots, queue->first_slots[GORO_LANE_WOKEN]);
    assert_ptr_not_equal(queue->lanes[GORO_LANE_BUSY].slots, queue->first_slots[GORO_LANE_BUSY]);
    assert_pops(MANY - 1, MANY);
}

QUEUE_TEST(what_a_lane_cannot_grow_for_goes_to_the_shared_queue_in_order, NATIVE_ONLY) {
    limit_address_space(0);
    append(GORO_LANE_WOKEN, 0, GORO_BATCH - 1);
    struct goro_goroutine *batch[] = {&goroutines[GORO_BATCH - 1], &goroutines[GORO_BATCH],
                                      &goroutines[GORO_BATCH + 1]};
    goro_run_queue_append(&holder, GORO_LANE_WOKEN, batch, COUNT_OF(batch));
    goro_run_queue_set_next(&holder, &goroutines[GORO_BATCH + 2]);
    goro_run_queue_set_next(&holder, &next);
    limit_address_space(RLIM_INFINITY);

    assert_ptr_equal(goro_run_queue_pop(&holder), &next);
    assert_pops(0, GORO_BATCH);
    assert_null(goro_run_queue_pop(&holder));
    assert_shared_gives(GORO_LANE_WOKEN, GORO_BATCH, GORO_BATCH + 3);
    assert_int_equal(goro_shared_work(), 0);
}

QUEUE_TEST(run_next_goes_first_then_the_favoured_lane_then_the_lanes_after_it) {
    for (size_t favoured = 0; favoured < GORO_QUEUE_LANES; favoured++) {
        for (size_t lane = 0; lane < GORO_QUEUE_LANES; lane++)
            append(lane, lane, lane + 1);
        goro_run_queue_set_next(&holder, &next);
        goro_run_queue_favour(queue, favoured);
        assert_ptr_equal(goro_run_queue_pop(&holder), &next);
        assert_pops(favoured, GORO_QUEUE_LANES);
        assert_pops(0, favoured);
    }
}

QUEUE_TEST(nested_goroutines_start_newest_first_until_only_siblings_are_left) {
    goroutines[3].parent = goroutines[4].parent = 1;
    append(GORO_LANE_NESTED, 0, 5);
    assert_pops(4, 5);
    assert_pops(3, 4);
    assert_pops(0, 3);
}

QUEUE_TEST(a_steal_takes_the_older_half_of_the_first_lane_up_to_a_limit) {
    struct goro_goroutine *taken[GORO_MOST_STOLEN];
    enum goro_lane lane;
    for (size_t length = 1; length < VERY_MANY; length += 1 + length / 16) {
        goro_run_queue_set_next(&holder, &next);
        append(GORO_LANE_FRESH, 0, length);
        append(GORO_LANE_BUSY, length, length + 1);
        size_t count = steal(true, taken, &lane);
        assert_int_equal(lane, GORO_LANE_FRESH);
        assert_int_equal(count, goro_min((length + 1) / 2, GORO_MOST_STOLEN));
        for (size_t i = 0; i < count; i++)
            assert_ptr_equal(taken[i], &goroutines[i]);
        assert_ptr_equal(goro_run_queue_pop(&holder), &next);
        assert_pops(count, length + 1);
        assert_true(goro_run_queue_empty(queue));
    }
}

QUEUE_TEST(a_steal_takes_run_next_only_when_asked_to) {
    struct goro_goroutine *taken[GORO_MOST_STOLEN];
    enum goro_lane lane;
    goro_run_queue_set_next(&holder, &next);
    assert_int_equal(steal(false, taken, &lane), 0);
    assert_int_equal(steal(true, taken, &lane), 1);
    assert_ptr_equal(taken[0], &next);
    assert_int_equal(lane, GORO_LANE_WOKEN);
    assert_int_equal(steal(true, taken, &lane), 0);
}

static _Atomic(bool) finished;

static void *steal_until_finished(void *argument) {
    struct goro_goroutine *taken[GORO_MOST_STOLEN];
    enum goro_lane lane;
    for (uint64_t random = 3; !finished; goro_pause(goro_random_below(&random, 4000)))
        for (size_t count = steal(true, taken, &lane); count--;)
            atomic_fetch_add(&taken[count]->id, 1);
    return argument;
}

QUEUE_TEST(stealing_from_a_private_queue_loses_and_repeats_nothing) {
    enum { ROUNDS = GORO_CHECKED ? 5000 : 2000 };
    pthread_t thief;
    assert_int_equal(pthread_create(&thief, NULL, steal_until_finished, NULL), 0);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t burst = round % 8 ? 3 : MANY; // The long ones make the lanes grow under the thief.
        for (size_t i = 0; i < MANY; i++) {
            if (i % 3 == 0)
                goro_run_queue_set_next(&holder, &goroutines[i]);
            else
                append(round % GORO_QUEUE_LANES, i, i + 1);
            if ((i + 1) % burst == 0 || i == MANY - 1)
                for (struct goro_goroutine *g; (g = goro_run_queue_pop(&holder));)
                    atomic_fetch_add(&g->id, 1);
        }
        goro_run_queue_shrink(&holder, queue);
    }
    finished = true;
    pthread_join(thief, NULL);
    for (int i = 0; i < MANY; i++)
        assert_int_equal(goroutines[i].id, ROUNDS);
}

static _Atomic(unsigned) moves; // Odd during each.

static void *look_until_finished(void *argument) {
    while (!finished) {
        unsigned before = moves;
        bool empty = goro_run_queue_empty(queue);
        atomic_thread_fence(memory_order_acquire);
        assert_false(empty && before % 2 && moves == before);
    }
    return argument;
}

QUEUE_TEST(a_queue_never_looks_empty_while_run_next_moves_to_a_lane) {
    pthread_t watcher;
    assert_int_equal(pthread_create(&watcher, NULL, look_until_finished, NULL), 0);
    for (int i = 0; i < (GORO_CHECKED ? 100000 : 2000000); i++) {
        goro_run_queue_set_next(&holder, &next);
        moves++;
        goro_run_queue_set_next(&holder, NULL);
        moves++;
        assert_ptr_equal(goro_run_queue_pop_oldest(&holder, GORO_LANE_WOKEN), &next);
    }
    finished = true;
    pthread_join(watcher, NULL);
}

QUEUE_TEST(a_drained_queue_keeps_its_lanes_and_order_and_goes_ahead_of_the_shared_queue) {
    append_shared(GORO_LANE_WOKEN, 4, 6);
    append_shared(GORO_LANE_FRESH, MANY - 2, MANY);
    goro_run_queue_set_next(&holder, &goroutines[0]);
    append(GORO_LANE_WOKEN, 1, 4);
    append(GORO_LANE_FRESH, 7, MANY - 2);
    append(GORO_LANE_BUSY, 6, 7);
    goro_run_queue_drain(&holder, queue);
    assert_true(goro_run_queue_empty(queue));
    assert_shared_gives(GORO_LANE_WOKEN, 0, 6);
    assert_shared_gives(GORO_LANE_BUSY, 6, 7);
    assert_shared_gives(GORO_LANE_FRESH, 7, MANY);
    assert_int_equal(goro_shared_work(), 0);
}

QUEUE_TEST(a_p_takes_only_its_part_of_the_shared_queue) {
    struct goro_goroutine *taken[10];
    go_maxprocs(4);
    append_shared(GORO_LANE_EVENTS, 0, 10);
    assert_int_equal(goro_shared_take(GORO_LANE_EVENTS, taken, 10), 3);
    assert_int_equal(goro_shared_take(GORO_LANE_EVENTS, taken + 3, 1), 1);
    for (int i = 0; i < 4; i++)
        assert_ptr_equal(taken[i], &goroutines[i]);
    assert_shared_gives(GORO_LANE_EVENTS, 4, 10);
}

QUEUE_TEST(a_search_for_a_pinned_goroutine_resumes_where_the_last_one_stopped) {
    append_shared(GORO_LANE_WOKEN, 1, 4);
    assert_null(goro_shared_take_pinned(GORO_LANE_WOKEN));
    assert_int_equal(goro_shared_queue.lists[GORO_LANE_WOKEN].unpinned, 3);
    goro_shared_prepend(GORO_LANE_WOKEN, &goroutines[0]);
    assert_shared_gives(GORO_LANE_WOKEN, 0, 2);
    goroutines[5].machine = &holder;
    append_shared(GORO_LANE_WOKEN, 4, 7);
    assert_ptr_equal(goro_shared_take_pinned(GORO_LANE_WOKEN), &goroutines[5]);
    assert_shared_gives(GORO_LANE_WOKEN, 2, 5);
    assert_shared_gives(GORO_LANE_WOKEN, 6, 7);
}

QUEUE_TEST(a_pinned_goroutine_is_taken_from_any_place_in_the_shared_queue) {
    enum { LENGTH = 3 };
    for (size_t place = 0; place < LENGTH; place++) {
        goroutines[place].stack = (void *)&holder; // It has started, and has yet to park.
        append_shared(GORO_LANE_WOKEN, 0, LENGTH);
        assert_null(goro_shared_take_pinned(GORO_LANE_WOKEN));
        goroutines[place].machine = &holder;
        assert_ptr_equal(goro_shared_take_pinned(GORO_LANE_WOKEN), &goroutines[place]);
        goroutines[place].machine = NULL;
        goroutines[place].stack = NULL;
        append_shared(GORO_LANE_WOKEN, LENGTH, LENGTH + 1);
        assert_shared_gives(GORO_LANE_WOKEN, 0, place);
        assert_shared_gives(GORO_LANE_WOKEN, place + 1, LENGTH + 1);
        assert_null(take_shared(GORO_LANE_WOKEN));
    }
}
