#include "os/barrier.h"

#include "base/cancellation.h"
#include "os/clock.h"
#include "os/errors.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { BARRIER_EXPEDITED = 1 << 3, BARRIER_REGISTER_EXPEDITED = 1 << 4 };

bool goro_process_barrier_register(void) {
    GORO_KEEP_ERRNO;
    return syscall(SYS_membarrier, BARRIER_REGISTER_EXPEDITED, 0, 0) == 0 &&
           syscall(SYS_membarrier, BARRIER_EXPEDITED, 0, 0) == 0;
}

static _Atomic(uint64_t) issued;

uint64_t goro_process_barrier_count(void) {
    return load_relaxed(&issued);
}

bool goro_process_barrier(void) {
    GORO_KEEP_ERRNO;
    atomic_fetch_add_explicit(&issued, 1, memory_order_relaxed);
    full_fence();
    bool done = syscall(SYS_membarrier, BARRIER_EXPEDITED, 0, 0) == 0;
    full_fence();
    return done;
}

// No CPU keeps a store in its buffer for a millisecond.
void goro_outwait_stores(void) {
    GORO_KEEP_ERRNO;
    atomic_fetch_add_explicit(&issued, 1, memory_order_relaxed);
    full_fence();
    GORO_FORBID_CANCELLATION;
    for (struct timespec left = goro_timespec(GORO_MILLISECOND); nanosleep(&left, &left) != 0;) {
    }
    full_fence();
}
