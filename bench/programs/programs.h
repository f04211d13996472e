// Small programs in the shapes that real ones have. Each file has a twin of the same name in
// go/programs. Each function does n operations and returns a checksum that no schedule can change.
#ifndef BENCH_PROGRAMS_H
#define BENCH_PROGRAMS_H

#include "harness/suite.h"

// The part of a result that goes into a checksum.
static inline int64_t digest(uint64_t result) {
    return (int64_t)(result & 0xffff);
}

// forkjoin.c
int64_t divide(long n);
int64_t merge_sort(long n);
int64_t phases(long n);
int64_t scatter(long n);
int64_t big_stacks(long n);
int64_t crawl(long n);

// streams.c
int64_t pipeline(long n);
int64_t records(long n);
int64_t broadcast(long n);
int64_t batcher(long n);
int64_t shuffle(long n);

// services.c
int64_t rpc(long n);
int64_t requests(long n);
int64_t hedge(long n);
int64_t connection_pool(long n);
int64_t thread_feed(long n);
int64_t thread_call(long n);

#endif
