#include "crowd.h"
#include "sched/enter.h"

#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

// The result of `call`, and how many locks are counted after it.
#define assert_call(call, result, held)                 \
    do {                                                \
        assert_int_equal(call, result);                 \
        assert_int_equal(goro_machine()->pins, (held)); \
    } while (0)

TEST(only_calls_that_succeed_are_counted, RUN_ONCE) {
    const struct timespec past = {1, 0};
    assert_call(pthread_mutex_lock(&mutex), 0, 1);
    assert_call(pthread_mutex_trylock(&mutex), EBUSY, 1);
    assert_call(pthread_mutex_timedlock(&mutex, &past), ETIMEDOUT, 1);
    assert_call(pthread_rwlock_rdlock(&rwlock), 0, 2);
    assert_call(pthread_rwlock_tryrdlock(&rwlock), 0, 3);
    assert_call(pthread_rwlock_timedrdlock(&rwlock, &past), 0, 4);
    assert_call(pthread_rwlock_trywrlock(&rwlock), EBUSY, 4);
    assert_call(pthread_rwlock_timedwrlock(&rwlock, &past), ETIMEDOUT, 4);
    for (int held = 3; held >= 1; held--)
        assert_call(pthread_rwlock_unlock(&rwlock), 0, held);
    assert_call(pthread_rwlock_wrlock(&rwlock), 0, 2);
    assert_call(pthread_rwlock_unlock(&rwlock), 0, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
}

static void *die_holding(void *lock) {
    assert_int_equal(pthread_mutex_lock(lock), 0);
    return NULL;
}

TEST(a_mutex_whose_owner_died_counts_as_held, RUN_ONCE | NATIVE_ONLY) {
    pthread_mutexattr_t attributes;
    pthread_t thread;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    assert_int_equal(pthread_create(&thread, NULL, die_holding, &mutex), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_call(pthread_mutex_lock(&mutex), EOWNERDEAD, 1);
    assert_call(pthread_mutex_consistent(&mutex), 0, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
    assert_call(pthread_mutex_unlock(&mutex), EPERM, 0);
}

TEST(a_condition_wait_leaves_the_count_as_it_was, RUN_ONCE) {
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    assert_call(pthread_mutex_lock(&mutex), 0, 1);
    assert_call(pthread_cond_timedwait(&cond, &mutex, &(struct timespec){1, 0}), ETIMEDOUT, 1);
    assert_call(pthread_mutex_unlock(&mutex), 0, 0);
}

static void block_while_holding(int index) {
    for (int i = 0; i < 5; i++) {
        assert_int_equal(index % 2 ? pthread_mutex_lock(&mutex) : pthread_rwlock_rdlock(&rwlock), 0);
        long thread = syscall(SYS_gettid);
        go_sleep(100 * GO_US);
        go_yield();
        assert_int_equal(syscall(SYS_gettid), thread);
        assert_int_equal(index % 2 ? pthread_mutex_unlock(&mutex) : pthread_rwlock_unlock(&rwlock), 0);
    }
}

TEST(a_goroutine_that_blocks_with_a_lock_keeps_its_thread) {
    run_crowd(block_while_holding);
}
