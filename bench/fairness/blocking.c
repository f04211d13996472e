// Goroutines that each need a thread of their own.
#include "fairness/fairness.h"

struct service {
    long ticks; // of a millisecond
    int requests_per_tick;
    go_waitgroup running;
    atomic_llong served, worst_light, worst_blocking;
};

static void serve_light(struct service *service, go_time due) {
    keep_worst(&service->worst_light, go_now() - due);
    service->served++;
}

static void serve_blocking(struct service *service, go_time due) {
    block_for(100 * GO_MS);
    keep_worst(&service->worst_blocking, go_now() - due);
    service->served++;
}

// Delays count from when a request was due, or a source that fell behind would hide them.
static void *start_requests(void *argument) {
    struct service *service = argument;
    go_time due = go_now();
    for (long tick = 0; tick < service->ticks; tick++, due += GO_MS) {
        go_duration early = due - go_now();
        if (early > 0)
            block_for(early);
        for (int i = 0; i < service->requests_per_tick; i++)
            go_wg_go(&service->running, serve_blocking, service, due);
        if (tick % 10 == 0)
            go_wg_go(&service->running, serve_light, service, due);
    }
    go_wg_done(&service->running);
    return NULL;
}

// For n ms, a plain thread starts requests that block for 100 ms, and every 10 ms a light one that does not.
// The value is the worst delay of a light one.
static struct measurement serve(long n, int per_second) {
    struct service service = {.ticks = n, .requests_per_tick = per_second / 1000};
    go_wg_add(&service.running, 1);
    pthread_t source = start_plain_thread(start_requests, &service);
    go_wg_wait(&service.running);
    pthread_join(source, NULL);
    return (struct measurement){service.served, in_ms(service.worst_light), "blocking-ms-max",
                                in_ms(service.worst_blocking)};
}

struct measurement blocking_load(long n) {
    return serve(n, 5000);
}

struct measurement blocking_overload(long n) {
    return serve(n, 10000);
}

static void block_once(ANY_MEMBER, atomic_llong *finished) {
    block_for(200 * GO_MS);
    ++*finished;
}

// The time for n goroutines to make one blocking call each. The floor is the call's 200 ms.
struct measurement blocking_burst(long n) {
    atomic_llong finished = 0;
    go_time start = go_now();
    TOGETHER(n, block_once, &finished);
    return (struct measurement){.checksum = finished, .value = in_ms(go_now() - start)};
}

struct crowd {
    go_waitgroup starting, gate;
    atomic_llong passed;
};

static void wait_pinned(struct crowd *crowd) {
    go_lock_thread();
    go_wg_done(&crowd->starting);
    go_wg_wait(&crowd->gate);
    go_unlock_thread();
    crowd->passed++;
}

// The time until n goroutines have started, when each locks its thread and then waits.
struct measurement pinned_start(long n) {
    struct crowd crowd = {0};
    go_waitgroup running = {0};
    go_wg_add(&crowd.starting, n);
    go_wg_add(&crowd.gate, 1);
    go_time start = go_now();
    for (long i = 0; i < n; i++)
        go_wg_go(&running, wait_pinned, &crowd);
    go_wg_wait(&crowd.starting);
    go_duration elapsed = go_now() - start;
    go_wg_done(&crowd.gate);
    go_wg_wait(&running);
    return (struct measurement){.checksum = crowd.passed, .value = in_ms(elapsed)};
}
