#include "os/cpu.h"

#include "os/errors.h"

#include <sched.h>

enum { MAX_CPUS = 16384 }; // Twice what Linux can be built for.

int goro_cpu_count(void) {
    GORO_KEEP_ERRNO;
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
    return sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 0;
}
