// Checks the wrappers however this file is linked: into a program, a library or a plugin.
#include "holds.h"

#include <goro.h>

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void note_thread(long *thread) {
    *thread = syscall(SYS_gettid);
}

// With one P, a new goroutine nearly always starts on the thread that waits for it, if that thread is free.
static void expect_pinned(bool pinned, const char *what) {
    bool shared = false;
    for (int tries = pinned ? 3 : 10000; tries > 0 && !shared; tries--) {
        go_waitgroup other = {0};
        long mine = syscall(SYS_gettid), its = 0;
        go_wg_go(&other, note_thread, &its);
        go_wg_wait(&other);
        shared = its == mine;
    }
    if (shared == pinned)
        go_panic("%s: %s", what, pinned ? "is not pinned" : "is still pinned");
}

// musl's static programs need the linker's help for a few calls. Without it they still must not stay pinned.
static void expect_held(const char *what) {
#ifdef WITHOUT_WRAP_FLAGS
    if (strstr(what, "file") || strstr(what, "cleanup") || strcmp(what, "timed_c11") == 0)
        return;
#endif
    expect_pinned(true, what);
}

static void check_each(const struct hold *list) {
    for (const struct hold *hold = list; hold->name; hold++) {
        hold->take();
        expect_held(hold->name);
        hold->release();
        expect_pinned(false, hold->name);
    }
}

static void note_call(void *called) {
    *(bool *)called = true;
}

static void check_cleanup_handler(void) {
    static bool called;
    called = false;
    pthread_cleanup_push(note_call, &called);
    expect_held("pthread_cleanup_push");
    pthread_cleanup_pop(true);
    CHECK(called);
    expect_pinned(false, "pthread_cleanup_pop");
}

static sigjmp_buf saved;

static void check_jump_to_a_saved_mask(void) {
    static sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    if (!sigsetjmp(saved, true)) {
        pthread_sigmask(SIG_SETMASK, &usual, NULL);
        expect_pinned(false, "before siglongjmp");
        siglongjmp(saved, 1);
    }
    expect_pinned(true, "siglongjmp");
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

static void check_pinning(const struct hold *list) {
    check_each(list);
    check_each(holds);
    check_cleanup_handler();
    check_jump_to_a_saved_mask();
}

enum { THREADS = 4, ROUNDS = 2000 };

// A static program has stand-ins for some calls.
static pthread_mutex_t mutexes[3];
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static long under_mutexes[3], under_rwlock;

static void add_one(long *total, int round) {
    long seen = *total;
    if (round % 500 == 0)
        usleep(100);
    *total = seen + 1;
}

static void *count(void *unused) {
    const struct timespec later = {.tv_sec = time(NULL) + 3600};
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 3; i++) {
            CHECK((round % 3 ? pthread_mutex_lock(&mutexes[i])
                             : pthread_mutex_timedlock(&mutexes[i], &later)) == 0);
            add_one(&under_mutexes[i], round);
            CHECK(pthread_mutex_unlock(&mutexes[i]) == 0);
        }
        CHECK(pthread_rwlock_wrlock(&rwlock) == 0);
        add_one(&under_rwlock, round);
        CHECK(pthread_rwlock_unlock(&rwlock) == 0 && pthread_rwlock_rdlock(&rwlock) == 0);
        CHECK(under_rwlock > round && pthread_rwlock_unlock(&rwlock) == 0);
    }
    return unused;
}

static void make_mutexes(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(pthread_mutex_init(&mutexes[0], &attributes) == 0);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    CHECK(pthread_mutex_init(&mutexes[1], &attributes) == 0);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_PRIVATE);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    CHECK(pthread_mutex_init(&mutexes[2], &attributes) == 0);
}

static void check_exclusion(void) {
    make_mutexes();
    CHECK(pthread_mutex_lock(&mutexes[1]) == 0);
    CHECK(pthread_mutex_timedlock(&mutexes[1], &(struct timespec){1, 0}) == EDEADLK);
    CHECK(pthread_mutex_unlock(&mutexes[1]) == 0);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, count, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(under_mutexes[i] == THREADS * ROUNDS);
    CHECK(under_rwlock == THREADS * ROUNDS);
}

void check_holds(const struct hold *list) {
    if (!under_rwlock)
        check_exclusion();
    go_maxprocs(1);
    go_waitgroup checker = {0};
    go_wg_go(&checker, check_pinning, list);
    go_wg_wait(&checker);
}
