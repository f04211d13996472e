// What the runtime's records mean, for dumps, traces and debuggers alike.
#pragma once

#include "core/goroutine.h"

const char *goro_wait_name(enum goro_goroutine_state reason);

// What tools/gdb reads, so that it needs no debug information. A null name ends it.
extern __attribute__((visibility("default"))) const struct goro_layout_entry {
    const char *name;
    uintptr_t value;
} go_debugger_layout[];
