// A C++ runtime keeps the exceptions that are being thrown or handled in a thread-local record. A goroutine
// that parks with any takes them along. A process may have several runtimes, and may load one at any time.
#pragma once

#include "core/machine.h"

// `runtime` is a __cxa_get_globals, which must stay loaded. False past GORO_MOST_CXX_RUNTIMES. Call it
// outside the runtime.
bool goro_add_cxx_runtime(void *(*runtime)(void));

// Answers GORO_ATTEND_CXX. It leaves the runtime, since a thread's first use of a record may call malloc.
void goro_find_exception_records(struct goro_machine *m);

GORO_INLINE bool goro_has_exceptions(const struct goro_machine *m) {
    bool any = false;
    for (size_t i = 0; i < m->cxx_record_count; i++)
        any |= m->cxx_records[i]->caught || m->cxx_records[i]->in_flight;
    return any;
}

// Moves the thread's records to `saved`, and returns how many there are.
size_t goro_exceptions_take(struct goro_machine *m, struct goro_exceptions saved[GORO_MOST_CXX_RUNTIMES]);

// Gives them to the calling thread. Call it outside the runtime.
void goro_exceptions_restore(const struct goro_exceptions *saved, size_t count);
