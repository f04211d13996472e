// The GORO_* variables of the environment.
#pragma once

#include "base/compiler.h"

enum { GORO_MAX_PROCESSORS = 1024 };

#define GORO_DEFAULT_STACK_SIZE ((size_t)256 << 10)
#define GORO_THREAD_STACK_SIZE ((size_t)8 << 20)
#define GORO_MIN_STACK_SIZE ((size_t)16 << 10)
#define GORO_MAX_STACK_SIZE ((size_t)1 << 30)

struct goro_settings {
    _Atomic(int) cpus;           // By affinity; see helpers/cpu_watch.c.
    struct goro_cgroup *cgroups; // Unless GORO_MAXPROCS is set.
    _Atomic(bool)
        processors_chosen; // By GORO_MAXPROCS or go_maxprocs, so their number no longer follows the CPUs.
    int processors;        // GORO_MAXPROCS, or what affinity and the cgroup quota allowed at the start.
    size_t stack_size;     // GORO_STACK_SIZE.
    bool preempt;          // GORO_PREEMPT: whether the runtime may send a signal.
    bool alarms;           // It may do so to preempt: GORO_PREEMPT says so, or no system call would notice.
    bool own_threads;      // GORO_OWN_THREADS.
    int64_t schedtrace_interval; // GORO_SCHEDTRACE in nanoseconds, or 0.
    const char *trace_path;      // GORO_TRACE, or NULL.
    bool seeded;                 // GORO_SEED is set.
    uint64_t seed;
};

extern GORO_HIDDEN struct goro_settings goro_settings;

// The stack of a goroutine that stands in for a thread: the first, or one with a thread of its own.
static inline size_t goro_large_stack_size(void) {
    return goro_settings.stack_size > GORO_THREAD_STACK_SIZE ? goro_settings.stack_size
                                                             : GORO_THREAD_STACK_SIZE;
}

// Fills goro_settings. A value that makes no sense is fatal, with a message that names the variable.
void goro_settings_load(void);

// The number of Ps that `cpus` and the cgroup quota now allow. It takes none of libc's locks.
int goro_default_processors(const struct goro_settings *settings);
