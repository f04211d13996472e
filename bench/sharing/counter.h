#ifndef BENCH_SHARING_COUNTER_H
#define BENCH_SHARING_COUNTER_H

// The writes so far to a cache line that another thread had touched since the writer last wrote to it. On
// real hardware each of them takes the line from another core.
long shared_writes(void);

#endif
