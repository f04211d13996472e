#include "fairness/fairness.h"

static const struct workload workloads[] = {
    MEASURED("blocking-load", 1500, blocking_load, "ms-max"),
    MEASURED("blocking-overload", 1500, blocking_overload, "ms-max"),
    MEASURED("blocking-burst", 3000, blocking_burst, "ms"),
    MEASURED("pinned-start", 5000, pinned_start, "ms"),
    MEASURED("backlog", 200, backlog, "ms-max"),
    MEASURED("endless-loops", 200, endless_loops, "ms-max"),
    MEASURED("worker-backlog", 200, worker_backlog, "ms-max"),
    MEASURED("wake-calling", 1000, wake_calling, "ns-p50"),
    MEASURED("fork-join", 1000, fork_join, "ms-max"),
    MEASURED("spawner", 1000, spawner, "MiB"),
};

SUITE_MAIN(workloads)
