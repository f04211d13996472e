// Light goroutines that wake while others compute.
#include "fairness/fairness.h"
#include "harness/wake.h"

#include <unistd.h>

// Three light goroutines, woken by a timer, a descriptor and a channel.
struct probes {
    int pipe[2];
    go_chan(go_time) stamps;
    atomic_bool stop;
    atomic_llong worst;
};

static void probe_timer(struct probes *probes) {
    while (!probes->stop) {
        go_time due = go_now() + GO_MS;
        go_sleep(GO_MS);
        keep_worst(&probes->worst, go_now() - due);
        go_send(probes->stamps, go_now());
    }
    go_close(probes->stamps);
}

static void probe_channel(struct probes *probes) {
    go_range (sent, probes->stamps)
        keep_worst(&probes->worst, go_now() - sent);
}

static void *write_stamps(void *argument) {
    struct probes *probes = argument;
    for (; !probes->stop; block_for(GO_MS)) {
        go_time now = go_now();
        if (write(probes->pipe[1], &now, sizeof now) < 0)
            fail("write", errno);
    }
    close(probes->pipe[1]);
    return NULL;
}

static void probe_descriptor(struct probes *probes) {
    go_fd *fd;
    int error = go_fd_adopt(&fd, probes->pipe[0]);
    if (error)
        fail("go_fd_adopt", -error);
    go_time sent;
    ssize_t got;
    while ((got = go_read(fd, &sent, sizeof sent)) > 0)
        keep_worst(&probes->worst, go_now() - sent);
    if (got < 0)
        fail("go_read", (int)-got);
    go_fd_release(fd);
}

// Jobs are sized in time, since it matters whether one fits in a time slice. The fastest trial is the one
// that was least disturbed.
static int measure_rounds_per_ms(void) {
    enum { ROUNDS = 200000 };
    go_duration best = GO_SECOND;
    for (int trial = 0; trial < 10; trial++) {
        go_time start = go_now();
        burn(ROUNDS);
        go_duration elapsed = go_now() - start;
        if (elapsed < best)
            best = elapsed;
    }
    return (int)(ROUNDS * GO_MS / best);
}

struct load {
    int rounds_per_ms;
    int64_t end; // by monotonic_ns, for a load with no fixed amount of work
    atomic_llong finished;
};

// The worst delay of any probe, beside a load of n goroutines. A small load also ends sooner.
static struct measurement beside_probes(void (*run)(long n, struct load *load), long n) {
    struct load load = {.rounds_per_ms = measure_rounds_per_ms()};
    struct probes probes = {.stamps = go_chan_make(go_time, 1)};
    open_pipe(probes.pipe);
    go_waitgroup probing = {0};
    go_wg_go(&probing, probe_timer, &probes);
    go_wg_go(&probing, probe_channel, &probes);
    go_wg_go(&probing, probe_descriptor, &probes);
    pthread_t writer = start_plain_thread(write_stamps, &probes);
    go_sleep(5 * GO_MS); // so that the load finds the probes waiting

    load.end = monotonic_ns() + n * 7500 * GO_US;
    run(n, &load);

    probes.stop = true;
    go_wg_wait(&probing);
    pthread_join(writer, NULL);
    go_chan_release(probes.stamps);
    return (struct measurement){.checksum = load.finished, .value = in_ms(probes.worst)};
}

static void do_job(ANY_MEMBER, struct load *load) {
    burn(8 * load->rounds_per_ms);
    load->finished++;
}

static void queue_jobs(long n, struct load *load) {
    TOGETHER(n, do_job, load);
}

// Jobs of 8 ms, all queued at once. Each is too short to be preempted.
struct measurement backlog(long n) {
    return beside_probes(queue_jobs, n);
}

static void loop(ANY_MEMBER, struct load *load) {
    while (monotonic_ns() < load->end)
        burn(load->rounds_per_ms / 10);
    load->finished++;
}

static void start_loops(long n, struct load *load) {
    TOGETHER(n, loop, load);
}

// Loops that only preemption can interrupt.
struct measurement endless_loops(long n) {
    return beside_probes(start_loops, n);
}

static void take_jobs(go_chan(int) jobs, struct load *load) {
    go_range (rounds, jobs)
        burn(rounds);
    load->finished++;
}

static void feed_workers(long n, struct load *load) {
    go_chan(int) jobs = go_chan_make(int, 0);
    go_waitgroup workers = {0};
    for (long i = 0; i < n; i++)
        go_wg_go(&workers, take_jobs, jobs, load);
    while (monotonic_ns() < load->end)
        go_send(jobs, 2 * load->rounds_per_ms);
    go_close(jobs);
    go_wg_wait(&workers);
    go_chan_release(jobs);
}

// Workers that take 2 ms jobs from an unbuffered channel, and so are woken just as the probes are.
struct measurement worker_backlog(long n) {
    return beside_probes(feed_workers, n);
}

static void lock_and_unlock(go_time sent) {
    static go_mutex mutex;
    while (go_now() - sent < GO_MS) {
        go_mutex_lock(&mutex);
        go_mutex_unlock(&mutex);
    }
}

// How soon a receiver starts while its sender goes on for 1 ms with calls that never park. It needs 2 Ps.
struct measurement wake_calling(long n) {
    return wake_delay(n, lock_and_unlock);
}
