// Pinned goroutines, plain threads and blocking calls: a thread each.
#include "scaling/scaling.h"

#include <semaphore.h>

static sem_t outside;

static void open_one_by_one(long n) {
    for (long i = 0; i < n; i++) {
        open_gate(1);
        go_yield();
    }
}

// In these two, the clock runs only while all the threads stand by.
static void sleep_often(long n) {
    start_clock();
    for (long i = 0; i < n; i++)
        go_sleep(20 * GO_US);
    stop_clock();
    open_gate(n);
}

static void answer(go_chan(long) channel) {
    go_defer(go_chan_release, channel);
    go_range (value, channel)
        go_send(channel, value);
}

static void talk_while_pinned(long n) {
    go_chan(long) channel = go_chan_make(long, 0);
    go(answer, go_chan_retain(channel));
    go_lock_thread();
    start_clock();
    for (long i = 0; i < n; i++) {
        go_send(channel, i);
        go_recv(channel, NULL);
    }
    stop_clock();
    go_unlock_thread();
    go_close(channel);
    go_chan_release(channel);
    open_gate(n);
}

// No thread is to be had but the pinned goroutines' own, and the caller's.
static void open_at_the_cap(long n) {
    go_lock_thread();
    go_max_threads(1);
    open_one_by_one(n);
    go_unlock_thread();
}

static void make_semaphore(ANY_SIZE) {
    sem_init(&outside, 0, 0);
}

static int block_thread(ANY_MEMBER, go_ctx *ctx) {
    (void)ctx;
    go_blocking_begin();
    int result = sem_wait(&outside);
    go_blocking_end();
    return result;
}

static void post_to_each(long n) {
    for (long i = 0; i < n; i++)
        sem_post(&outside);
}

const struct job thread_jobs[] = {
    RELEASED("pinned-waiters", THREADS, NULL, wait_pinned_at_gate, open_one_by_one),
    RELEASED("pinned-at-the-cap", THREADS, NULL, wait_pinned_at_gate, open_at_the_cap),
    RELEASED("sleeps-beside-pinned", THREADS, NULL, wait_pinned_at_gate, sleep_often),
    RELEASED("talk-beside-pinned", THREADS, NULL, wait_pinned_at_gate, talk_while_pinned),
    RELEASED("thread-waiters", THREADS, NULL, wait_at_gate, open_one_by_one, .on_plain_threads = true),
    CANCELLED("threads-leaving", THREADS, NULL, wait_at_gate, .on_plain_threads = true),
    RELEASED("blocked-threads", THREADS, make_semaphore, block_thread, post_to_each),
    {0},
};
