// Locks, conditions, semaphores, groups and once. The twin is go/sync.
#include "harness/suite.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

// A lock that nobody else wants.
static int64_t mutex_alone(long n) {
    go_mutex mu = {0};
    int64_t count = 0;
    for (long i = 0; i < n; i++) {
        go_mutex_lock(&mu);
        count++;
        go_mutex_unlock(&mu);
    }
    return count;
}

// Under the lock, added and removed are equal; a reader that sees otherwise spoils the checksum.
struct table {
    go_rwmutex lock;
    int64_t added[64], removed[64];
};

static void table_user(ANY_MEMBER, struct table *table, long n, long write_mask, atomic_llong *total) {
    int64_t consistent = 0;
    for (long i = 1; i <= n; i++) {
        long slot = i >> 8 & 63;
        if ((i & write_mask) == 0) {
            go_rwmutex_lock(&table->lock);
            table->added[slot]++;
            table->removed[slot]++;
            go_rwmutex_unlock(&table->lock);
            continue;
        }
        go_rwmutex_rlock(&table->lock);
        consistent += 1 + table->added[slot] - table->removed[slot];
        go_rwmutex_runlock(&table->lock);
    }
    *total += consistent;
}

static int64_t use_table(long n, long write_mask) {
    struct table table = {0};
    atomic_llong total = 0;
    TOGETHER(8, table_user, &table, n / 8, write_mask, &total);
    for (size_t i = 0; i < LENGTH(table.added); i++)
        total += 2 * table.added[i];
    return total;
}

// Readers only: the time per read should fall as Ps are added.
static int64_t rwmutex_read(long n) {
    return use_table(n, -1);
}

// One access in 64 writes.
static int64_t rwmutex_mixed(long n) {
    return use_table(n, 63);
}

struct queue {
    go_mutex mu;
    go_cond not_empty, not_full;
    int64_t items[8], head, tail, sum;
};

static void queue_user(long member, struct queue *queue, long n) {
    for (long i = 0; i < n; i++) {
        go_mutex_lock(&queue->mu);
        if (member % 2 == 0) {
            while (queue->tail - queue->head == 8)
                go_cond_wait(&queue->not_full, &queue->mu);
            queue->items[queue->tail++ % 8] = i;
            go_cond_signal(&queue->not_empty);
        } else {
            while (queue->tail == queue->head)
                go_cond_wait(&queue->not_empty, &queue->mu);
            queue->sum += queue->items[queue->head++ % 8];
            go_cond_signal(&queue->not_full);
        }
        go_mutex_unlock(&queue->mu);
    }
}

// Four producers and four consumers on a queue of eight.
static int64_t cond_queue(long n) {
    struct queue queue = {0};
    TOGETHER(8, queue_user, &queue, n / 4);
    return queue.sum;
}

struct barrier {
    go_mutex mu;
    go_cond opened;
    long arrived, round;
};

static void barrier_user(ANY_MEMBER, struct barrier *barrier, long rounds) {
    for (long i = 0; i < rounds; i++) {
        go_mutex_lock(&barrier->mu);
        if (++barrier->arrived == 100) {
            barrier->arrived = 0;
            barrier->round++;
            go_cond_broadcast(&barrier->opened);
        }
        while (barrier->round == i)
            go_cond_wait(&barrier->opened, &barrier->mu);
        go_mutex_unlock(&barrier->mu);
    }
}

// A hundred goroutines meet again and again; the last to arrive broadcasts.
static int64_t cond_barrier(long n) {
    struct barrier barrier = {0};
    TOGETHER(100, barrier_user, &barrier, n / 100);
    return barrier.round;
}

// A semaphore that always has room.
static int64_t sema_alone(long n) {
    go_sema sema = {0};
    go_sema_release(&sema, 4);
    int64_t sum = 0;
    for (long i = 0; i < n; i++) {
        go_sema_acquire(&sema, 1 + (i & 3));
        sum += 1 + (i & 3);
        go_sema_release(&sema, 1 + (i & 3));
    }
    return sum;
}

static void sema_user(long member, go_sema *sema, long n, atomic_llong *total) {
    int64_t sum = 0;
    for (long i = 0; i < n; i++) {
        long weight = 1 + ((member + i) & 3);
        go_sema_acquire(sema, weight);
        go_yield();
        sum += weight;
        go_sema_release(sema, weight);
    }
    *total += sum;
}

// Fifty goroutines share eight units, and give up the processor while they hold some.
static int64_t sema_contended(long n) {
    go_sema sema = {0};
    go_sema_release(&sema, 8);
    atomic_llong total = 0;
    TOGETHER(50, sema_user, &sema, n / 50, &total);
    return total;
}

static int task(int32_t *out, long input, bool fails) {
    *out = (int32_t)(work(input, 10) & 0xff);
    return fails ? -EIO : 0;
}

static int64_t run_group(long first, long tasks, int limit, long failing) {
    int32_t *out = allocate(tasks, sizeof *out);
    go_group *group = go_group_new(go_background(), limit);
    for (long i = 0; i < tasks; i++)
        go_group_go(group, task, &out[i], first + i + 1, i == failing);
    int64_t sum = go_group_wait(group) != 0;
    for (long i = 0; i < tasks; i++)
        sum += out[i];
    free(out);
    return sum;
}

// One group, sixteen tasks at a time.
static int64_t group_limit(long n) {
    return run_group(0, n, 16, -1);
}

// Many groups of four tasks; one group in four has a task that fails.
static int64_t group_small(long n) {
    int64_t sum = 0;
    for (long i = 0; i < n / 4; i++)
        sum += run_group(4 * i, 4, 0, i & 15);
    return sum;
}

struct lazy {
    go_once once;
    int64_t value;
};

// It adds, so that a second run would spoil the checksum.
static void initialise(struct lazy *cell, long value) {
    cell->value += value;
}

static void lazy_reader(ANY_MEMBER, struct lazy *cells, long count, long passes, atomic_llong *total) {
    int64_t sum = 0;
    for (long pass = 0; pass < passes; pass++) {
        for (long i = 0; i < count; i++) {
            go_once_do(&cells[i].once, initialise, &cells[i], i);
            sum += cells[i].value;
        }
    }
    *total += sum;
}

static int64_t read_lazily(long count, long passes) {
    struct lazy *cells = allocate(count, sizeof *cells);
    atomic_llong total = 0;
    TOGETHER(8, lazy_reader, cells, count, passes, &total);
    free(cells);
    return total;
}

// An operation reads sixteen values that are already initialised.
static int64_t once_done(long n) {
    return read_lazily(16, n / 8);
}

// An operation is a new value, which eight goroutines race to initialise.
static int64_t once_first(long n) {
    return read_lazily(n, 1);
}

static const struct workload workloads[] = {
    TIMED("mutex-alone", 30000000, mutex_alone),     TIMED("rwmutex-read", 24000000, rwmutex_read),
    TIMED("rwmutex-mixed", 24000000, rwmutex_mixed), TIMED("cond-queue", 3000000, cond_queue),
    TIMED("cond-barrier", 2000000, cond_barrier),    TIMED("sema-alone", 12000000, sema_alone),
    TIMED("sema-contended", 600000, sema_contended), TIMED("group-limit", 600000, group_limit),
    TIMED("group-small", 600000, group_small),       TIMED("once-done", 12000000, once_done),
    TIMED("once-first", 4000000, once_first),
};

SUITE_MAIN(workloads)
