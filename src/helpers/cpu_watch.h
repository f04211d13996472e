// Following the CPU affinity and the cgroup quota as they change.
#pragma once

#include "core/machine.h"

// The monitor calls it whenever it is awake, and never wakes for it.
void goro_watch_cpus(struct goro_machine *monitor, int64_t now);
