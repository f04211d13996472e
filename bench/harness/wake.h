// How soon a receiver starts while its sender stays busy.
#ifndef BENCH_WAKE_H
#define BENCH_WAKE_H

#include "harness/suite.h"

#include <stdlib.h>

static inline void acknowledge(go_chan(go_time) ch, go_chan(go_duration) ack) {
    go_range (sent, ch)
        go_send(ack, go_now() - sent);
    go_chan_release(ch);
}

// The median of n delays. After each send, the sender calls carry_on with the time of the send.
static inline struct measurement wake_delay(long n, void (*carry_on)(go_time sent)) {
    go_chan(go_time) ch = go_chan_make(go_time, 1);
    go_chan(go_duration) ack = go_chan_make(go_duration, 1);
    go(acknowledge, go_chan_retain(ch), ack);
    go_duration *samples = allocate(n, sizeof *samples);
    for (long i = 0; i < n; i++) {
        go_time start = go_now();
        go_send(ch, start);
        carry_on(start);
        go_recv(ack, &samples[i]);
    }
    go_close(ch);
    go_chan_release(ch);
    go_chan_release(ack);
    double median = percentile(samples, n, 50);
    free(samples);
    return (struct measurement){.checksum = n, .value = median};
}

#endif
