#include "programs/programs.h"

static const struct workload workloads[] = {
    TIMED("divide", 150000, divide),
    TIMED("merge-sort", 1000000, merge_sort),
    TIMED("phases", 80000, phases),
    TIMED("scatter", 400000, scatter),
    TIMED("big-stacks", 70000, big_stacks),
    TIMED("crawl", 200000, crawl),
    TIMED("pipeline", 12000, pipeline),
    TIMED("records", 500000, records),
    TIMED("broadcast", 2000000, broadcast),
    TIMED("batcher", 1500000, batcher),
    TIMED("shuffle", 3000000, shuffle),
    TIMED("rpc", 600000, rpc),
    TIMED("requests", 150000, requests),
    TIMED("hedge", 50000, hedge),
    TIMED("connection-pool", 400000, connection_pool),
    TIMED("thread-feed", 1000000, thread_feed),
    TIMED("thread-call", 10000, thread_call),
};

SUITE_MAIN(workloads)
