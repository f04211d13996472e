// The GORO_* variables of the environment.
#pragma once

#include "base/compiler.h"

enum { GORO_MAX_PROCESSORS = 1024 };

#define GORO_DEFAULT_STACK_SIZE ((size_t)256 << 10)
#define GORO_MIN_STACK_SIZE ((size_t)16 << 10)
#define GORO_MAX_STACK_SIZE ((size_t)1 << 30)

struct goro_settings {
    int cpus;                    // By affinity.
    int processors;              // GORO_MAXPROCS, or what affinity and the cgroup quota allow.
    size_t stack_size;           // GORO_STACK_SIZE.
    bool preempt;                // GORO_PREEMPT: whether the runtime may send a signal.
    int64_t schedtrace_interval; // GORO_SCHEDTRACE in nanoseconds, or 0.
    const char *trace_path;      // GORO_TRACE, or NULL.
    bool seeded;                 // GORO_SEED is set.
    uint64_t seed;
};

extern GORO_HIDDEN struct goro_settings goro_settings;

// Fills goro_settings. A value that makes no sense is fatal, with a message that names the variable.
void goro_settings_load(void);
