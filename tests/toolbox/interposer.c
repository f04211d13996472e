// It comes first in the link, as if by LD_PRELOAD. It looks for the next definition at every call, and its
// calloc takes a lock as jemalloc's does.
#include "holds.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int calls;

int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) {
    calls++;
    return ((typeof(pthread_rwlock_tryrdlock) *)dlsym(RTLD_NEXT, "pthread_rwlock_tryrdlock"))(lock);
}

#ifdef __GLIBC__
extern void *libc_calloc(size_t, size_t) __asm__("__libc_calloc");

void *calloc(size_t count, size_t size) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    return libc_calloc(count, size);
}
#endif

__attribute__((destructor)) static void report(void) {
    if (calls)
        printf("%d calls were interposed\n", calls);
}
