#include "sched/exceptions.h"

#include "os/errors.h"
#include "sched/enter.h"

typedef void *cxx_runtime(void);

// It fills from the start, and an entry never changes.
static _Atomic(cxx_runtime *) runtimes[GORO_MOST_CXX_RUNTIMES];

// A worker that is not listed yet has the bit set from its start.
static void announce_runtime(void) {
    // A thread with no M cannot be preempted. Giving it one would read the settings before main could set
    // them.
    struct goro_machine *m = goro_machine() ? goro_enter() : NULL;
    goro_scheduler_lock();
    goro_tell_workers(GORO_ATTEND_CXX);
    goro_scheduler_unlock();
    if (m)
        goro_leave(m);
}

bool goro_add_cxx_runtime(cxx_runtime *runtime) {
    for (size_t i = 0; i < GORO_MOST_CXX_RUNTIMES; i++) {
        cxx_runtime *present = NULL;
        if (atomic_compare_exchange_strong(&runtimes[i], &present, runtime))
            announce_runtime();
        if (!present || present == runtime)
            return true;
    }
    return false;
}

void goro_find_exception_records(struct goro_machine *m) {
    static struct goro_exceptions never_empty = {.in_flight = 1};
    GORO_KEEP_ERRNO;
    store_release(&m->in_runtime, false);
    atomic_fetch_and(&m->attention, ~(uint32_t)GORO_ATTEND_CXX);
    size_t count = m->cxx_record_count;
    for (cxx_runtime *runtime; count < GORO_MOST_CXX_RUNTIMES && (runtime = atomic_load(&runtimes[count]));)
        m->cxx_records[count++] = runtime();
    m->cxx_record_count = count;
    if (count)
        m->exceptions = count == 1 ? m->cxx_records[0] : &never_empty;
}

size_t goro_exceptions_take(struct goro_machine *m, struct goro_exceptions saved[GORO_MOST_CXX_RUNTIMES]) {
    for (size_t i = 0; i < m->cxx_record_count; i++) {
        saved[i] = *m->cxx_records[i];
        *m->cxx_records[i] = (struct goro_exceptions){};
    }
    return m->cxx_record_count;
}

// The thread may not have found its records yet, so each runtime is asked.
void goro_exceptions_restore(const struct goro_exceptions *saved, size_t count) {
    GORO_KEEP_ERRNO;
    for (size_t i = 0; i < count; i++)
        *(struct goro_exceptions *)atomic_load (&runtimes[i])() = saved[i];
}
