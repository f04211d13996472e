// Checks the pthread wrappers however this program is linked. It does without cmocka, which has no static
// build.
#include <goro.h>

#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : go_panic("line %d: %s", __LINE__, #condition))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static long under_mutex, under_rwlock;

static void note_thread(long *thread) {
    *thread = syscall(SYS_gettid);
}

// A thread that holds a lock runs no other goroutine.
static bool shares_its_thread(void) {
    go_waitgroup other = {0};
    long mine = syscall(SYS_gettid), its = 0;
    go_wg_go(&other, note_thread, &its);
    go_wg_wait(&other);
    return its == mine;
}

static void check_pinned(void) {
    CHECK(!shares_its_thread());
}

static void do_nothing(void) {}

static void take_each_lock(void (*while_held)(void)) {
    const struct timespec past = {1, 0};
    pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    while_held();
    CHECK(pthread_cond_timedwait(&cond, &mutex, &past) == ETIMEDOUT);
    while_held();
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY && pthread_mutex_timedlock(&mutex, &past) == ETIMEDOUT);
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_rwlock_tryrdlock(&rwlock) == 0);
    while_held();
    CHECK(pthread_rwlock_trywrlock(&rwlock) == EBUSY &&
          pthread_rwlock_timedwrlock(&rwlock, &past) == ETIMEDOUT);
    CHECK(pthread_rwlock_unlock(&rwlock) == 0 && pthread_rwlock_wrlock(&rwlock) == 0);
    while_held();
    CHECK(pthread_rwlock_tryrdlock(&rwlock) == EBUSY && pthread_rwlock_unlock(&rwlock) == 0);
}

// While there is only one thread, another goroutine can run only if the last unlock has freed it.
static void check_pinning(void) {
    int cap = go_max_threads(1);
    take_each_lock(do_nothing);
    CHECK(shares_its_thread());
    go_max_threads(cap);
    take_each_lock(check_pinned);
}

static void *count(void *unused) {
    for (int i = 0; i < 5000; i++) {
        CHECK(pthread_mutex_lock(&mutex) == 0);
        under_mutex++;
        CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_rwlock_wrlock(&rwlock) == 0);
        under_rwlock++;
        if (i % 500 == 0)
            usleep(100);
        CHECK(pthread_rwlock_unlock(&rwlock) == 0 && pthread_rwlock_rdlock(&rwlock) == 0);
        CHECK(under_rwlock > i && pthread_rwlock_unlock(&rwlock) == 0);
    }
    return unused;
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    check_pinning();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, count, NULL) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    printf("%ld %ld\n", under_mutex, under_rwlock);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
