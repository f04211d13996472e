// The reference workloads that plain threads can express, with the usual queue of a mutex and two
// conditions. A queue of one stands in for an unbuffered channel. run.py gives them a smaller scale.
#include "harness/harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MAX_CAPACITY = 128, RING_SIZE = 503 };

struct queue {
    pthread_mutex_t mu;
    pthread_cond_t not_empty, not_full;
    long capacity, head, tail, senders;
    int64_t items[MAX_CAPACITY];
};

// What the threads of one workload share.
struct scene {
    long n, sides;
    struct queue *queues;
    atomic_llong total;
    pthread_mutex_t mu;
    int64_t count;
    pthread_barrier_t gate;
};

// Each queue is closed once all of its senders have left.
static struct queue *make_queues(long count, long capacity, long senders) {
    struct queue *queues = allocate(count, sizeof *queues);
    for (long i = 0; i < count; i++)
        queues[i] = (struct queue){.mu = PTHREAD_MUTEX_INITIALIZER,
                                   .not_empty = PTHREAD_COND_INITIALIZER,
                                   .not_full = PTHREAD_COND_INITIALIZER,
                                   .capacity = capacity,
                                   .senders = senders};
    return queues;
}

static void put(struct queue *queue, int64_t item) {
    pthread_mutex_lock(&queue->mu);
    while (queue->tail - queue->head == queue->capacity)
        pthread_cond_wait(&queue->not_full, &queue->mu);
    queue->items[queue->tail++ % MAX_CAPACITY] = item;
    pthread_mutex_unlock(&queue->mu);
    pthread_cond_signal(&queue->not_empty);
}

static bool take(struct queue *queue, int64_t *item) {
    pthread_mutex_lock(&queue->mu);
    while (queue->tail == queue->head && queue->senders > 0)
        pthread_cond_wait(&queue->not_empty, &queue->mu);
    bool found = queue->tail != queue->head;
    if (found)
        *item = queue->items[queue->head++ % MAX_CAPACITY];
    pthread_mutex_unlock(&queue->mu);
    pthread_cond_signal(&queue->not_full);
    return found;
}

static void leave(struct queue *queue) {
    pthread_mutex_lock(&queue->mu);
    queue->senders--;
    pthread_mutex_unlock(&queue->mu);
    pthread_cond_broadcast(&queue->not_empty);
}

struct member {
    pthread_t thread;
    void (*body)(long i, struct scene *scene);
    long i;
    struct scene *scene;
};

static void *run_member(void *argument) {
    struct member *member = argument;
    member->body(member->i, member->scene);
    return NULL;
}

// Runs body(0) .. body(count - 1), a thread each, and waits for them. The stacks are goro's size.
static void together(long count, void (*body)(long i, struct scene *scene), struct scene *scene) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)256 << 10);
    struct member *members = allocate(count, sizeof *members);
    for (long i = 0; i < count; i++) {
        members[i] = (struct member){.body = body, .i = i, .scene = scene};
        int error = pthread_create(&members[i].thread, &attributes, run_member, &members[i]);
        if (error)
            fail("pthread_create", error);
    }
    for (long i = 0; i < count; i++)
        pthread_join(members[i].thread, NULL);
    free(members);
    pthread_attr_destroy(&attributes);
}

static int64_t play(long count, void (*body)(long i, struct scene *scene), struct scene scene) {
    together(count, body, &scene);
    free(scene.queues);
    return scene.total;
}

static void add_index(long i, struct scene *scene) {
    scene->total += i & 7;
}

// In batches, since a thread keeps its stack until it is joined.
static int64_t spawn(long n) {
    struct scene scene = {0};
    for (long left = n; left > 0; left -= 64)
        together(left < 64 ? left : 64, add_index, &scene);
    return scene.total;
}

static void wait_at_gate(long i [[maybe_unused]], struct scene *scene) {
    pthread_barrier_wait(&scene->gate);
}

static int64_t park(long n) {
    struct scene scene = {0};
    pthread_barrier_init(&scene.gate, NULL, n);
    together(n, wait_at_gate, &scene);
    pthread_barrier_destroy(&scene.gate);
    return n;
}

static void yielder(long i [[maybe_unused]], struct scene *scene) {
    for (long turn = 0; turn < scene->n / 100; turn++)
        sched_yield();
}

static int64_t yield(long n) {
    play(100, yielder, (struct scene){.n = n});
    return n;
}

static void player(long i, struct scene *scene) {
    struct queue *ping = &scene->queues[0], *pong = &scene->queues[1];
    int64_t v = 0;
    if (i == 0) {
        while (take(ping, &v))
            put(pong, v + 1);
        return;
    }
    for (long turn = 0; turn < scene->n; turn++) {
        put(ping, v);
        take(pong, &v);
    }
    leave(ping);
    scene->total = v;
}

static int64_t pingpong(long n) {
    return play(2, player, (struct scene){.n = n, .queues = make_queues(2, 1, 1)});
}

static void pass_token(long i, struct scene *scene) {
    struct queue *next = &scene->queues[(i + 1) % RING_SIZE];
    for (int64_t v; take(&scene->queues[i], &v);) {
        if (v == 0) {
            scene->total = i;
            break;
        }
        put(next, v - 1);
    }
    leave(next);
}

static int64_t ring(long n) {
    struct queue *links = make_queues(RING_SIZE, 1, 1);
    put(&links[0], n);
    return play(RING_SIZE, pass_token, (struct scene){.queues = links});
}

static void queue_user(long i, struct scene *scene) {
    if (i % 2 == 0) {
        for (long v = 0; v < scene->n / scene->sides; v++)
            put(scene->queues, v);
        leave(scene->queues);
        return;
    }
    int64_t sum = 0;
    for (int64_t v; take(scene->queues, &v);)
        sum += v;
    scene->total += sum;
}

static int64_t share_queue(long n, long sides) {
    struct scene scene = {.n = n, .sides = sides, .queues = make_queues(1, 128, sides)};
    return play(2 * sides, queue_user, scene);
}

static int64_t buffered(long n) {
    return share_queue(n, 1);
}

static int64_t mpmc(long n) {
    return share_queue(n, 8);
}

static void increment(long i [[maybe_unused]], struct scene *scene) {
    for (long turn = 0; turn < scene->n / 8; turn++) {
        pthread_mutex_lock(&scene->mu);
        scene->count++;
        pthread_mutex_unlock(&scene->mu);
    }
}

static int64_t mutex(long n) {
    struct scene scene = {.n = n, .mu = PTHREAD_MUTEX_INITIALIZER};
    together(8, increment, &scene);
    return scene.count;
}

// The first member submits the jobs, the second collects the results, and the rest work.
static void pool_member(long i, struct scene *scene) {
    struct queue *jobs = &scene->queues[0], *results = &scene->queues[1];
    if (i == 0) {
        for (long job = 1; job <= scene->n; job++)
            put(jobs, job);
        leave(jobs);
    } else if (i == 1) {
        int64_t sum = 0;
        for (int64_t result; take(results, &result);)
            sum += result & 0xff;
        scene->total = sum;
    } else {
        for (int64_t job; take(jobs, &job);)
            put(results, (int64_t)work(job, 600));
        leave(results);
    }
}

static int64_t pool(long n) {
    struct queue *queues = make_queues(2, 64, 1);
    queues[1].senders = 8;
    return play(2 + 8, pool_member, (struct scene){.n = n, .queues = queues});
}

static const struct workload workloads[] = {
    TIMED("spawn", 1000000, spawn), TIMED("park", 200000, park),
    TIMED("yield", 4000000, yield), TIMED("pingpong", 2000000, pingpong),
    TIMED("ring", 4000000, ring),   TIMED("buffered", 8000000, buffered),
    TIMED("mpmc", 8000000, mpmc),   TIMED("mutex", 16000000, mutex),
    TIMED("pool", 400000, pool),
};

int main(int argc, char **argv) {
    return run_workload(workloads, LENGTH(workloads), argc, argv);
}
