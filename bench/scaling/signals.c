#include "scaling/scaling.h"

#include <signal.h>

static go_chan(int) *channels;

static void subscribe(long n) {
    channels = allocate(n, sizeof *channels);
    for (long i = 0; i < n; i++) {
        channels[i] = go_chan_make(int, 1);
        check("go_signal_notify", go_signal_notify(channels[i], SIGUSR1));
    }
}

static int64_t signal_subscribers(long n) {
    subscribe(n);
    raise(SIGUSR1);
    int64_t received = 0;
    for (long i = 0; i < n; i++) {
        received += go_recv(channels[scattered(i, n)], NULL);
        go_signal_stop(channels[scattered(i, n)]);
    }
    return received;
}

static int64_t signals_past_others(long n) {
    subscribe(n);
    go_chan(int) own = go_chan_make(int, 1);
    check("go_signal_notify", go_signal_notify(own, SIGUSR2));
    start_clock();
    int64_t received = 0;
    for (long i = 0; i < 500; i++) {
        raise(SIGUSR2);
        received += go_recv(own, NULL);
    }
    return received;
}

const struct job signal_jobs[] = {
    {"signal-subscribers", 5000, .run = signal_subscribers},
    {"signals-past-others", 5000, .run = signals_past_others},
    {0},
};
