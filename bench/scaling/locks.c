// Mutexes, read-write locks, conditions and semaphores.
#include "scaling/scaling.h"

static go_mutex mutex;
static go_rwmutex rwmutex;
static go_cond cond;
static long tickets; // under `mutex`
static go_sema semaphore;

static void lock_mutex(ANY_SIZE) {
    go_mutex_lock(&mutex);
}

static int pass_mutex(ANY_MEMBER, go_ctx *ctx) {
    int error = go_mutex_trylock(&mutex) ? 0 : go_mutex_lock_ctx(&mutex, ctx);
    if (!error)
        go_mutex_unlock(&mutex);
    return error;
}

static void unlock_mutex(ANY_SIZE) {
    go_mutex_unlock(&mutex);
}

static void lock_for_writing(ANY_SIZE) {
    go_rwmutex_lock(&rwmutex);
}

static void lock_for_reading(ANY_SIZE) {
    go_rwmutex_rlock(&rwmutex);
}

static int pass_as_reader(ANY_MEMBER, go_ctx *ctx) {
    int error = go_rwmutex_tryrlock(&rwmutex) ? 0 : go_rwmutex_rlock_ctx(&rwmutex, ctx);
    if (!error)
        go_rwmutex_runlock(&rwmutex);
    return error;
}

static int pass_as_writer(ANY_MEMBER, go_ctx *ctx) {
    int error = go_rwmutex_trylock(&rwmutex) ? 0 : go_rwmutex_lock_ctx(&rwmutex, ctx);
    if (!error)
        go_rwmutex_unlock(&rwmutex);
    return error;
}

static int pass_as_either(long member, go_ctx *ctx) {
    return (member % 2 ? pass_as_reader : pass_as_writer)(member, ctx);
}

static void unlock_for_writing(ANY_SIZE) {
    go_rwmutex_unlock(&rwmutex);
}

// Each is read often enough for its readers to be counted apart on each P, and all are held at once.
static int64_t many_rwmutexes(long n) {
    enum { READS = 200 };
    go_rwmutex *locks = allocate(n, sizeof *locks);
    for (long i = 0; i < n * READS; i++)
        go_rwmutex_rlock(&locks[i / READS]);
    int64_t free_again = 0;
    for (long i = 0; i < n; i++) {
        for (int j = 0; j < READS; j++)
            go_rwmutex_runlock(&locks[i]);
        free_again += go_rwmutex_trylock(&locks[i]);
    }
    free(locks);
    return free_again;
}

static int wait_for_ticket(ANY_MEMBER, go_ctx *ctx) {
    int error = 0;
    go_mutex_lock(&mutex);
    while (!tickets && !error)
        error = go_cond_wait_ctx(&cond, ctx, &mutex);
    tickets -= !error;
    go_mutex_unlock(&mutex);
    return error;
}

static void add_tickets(long count, void (*announce)(go_cond *)) {
    go_mutex_lock(&mutex);
    tickets += count;
    announce(&cond);
    go_mutex_unlock(&mutex);
}

static void signal_each(long n) {
    for (long i = 0; i < n; i++)
        add_tickets(1, go_cond_signal);
}

static void broadcast(long n) {
    add_tickets(n, go_cond_broadcast);
}

static long weight_of(long member) {
    return 1 + member % 7;
}

static int acquire_weight(long member, go_ctx *ctx) {
    long weight = weight_of(member);
    return go_sema_try_acquire(&semaphore, weight) ? 0 : go_sema_acquire_ctx(&semaphore, ctx, weight);
}

static void release_unit_by_unit(long n) {
    for (long i = 0; i < n; i++)
        for (long unit = 0; unit < weight_of(i); unit++)
            go_sema_release(&semaphore, 1);
}

const struct job lock_jobs[] = {
    RELEASED("lock-waiters", CROWD, lock_mutex, pass_mutex, unlock_mutex),
    CANCELLED("lock-leaving", CROWD, lock_mutex, pass_mutex),
    RELEASED("rwmutex-readers", CROWD, lock_for_writing, pass_as_reader, unlock_for_writing),
    RELEASED("rwmutex-both", CROWD, lock_for_writing, pass_as_either, unlock_for_writing),
    CANCELLED("rwmutex-both-leaving", CROWD, lock_for_writing, pass_as_either),
    CANCELLED("rwmutex-writers-leaving", CROWD, lock_for_reading, pass_as_writer),
    {"many-rwmutexes", 10000, .run = many_rwmutexes},
    RELEASED("cond-signal", CROWD, NULL, wait_for_ticket, signal_each),
    RELEASED("cond-broadcast", CROWD, NULL, wait_for_ticket, broadcast),
    CANCELLED("cond-leaving", CROWD, NULL, wait_for_ticket),
    RELEASED("sema-weights", CROWD, NULL, acquire_weight, release_unit_by_unit),
    CANCELLED("sema-leaving", CROWD, NULL, acquire_weight),
    {0},
};
