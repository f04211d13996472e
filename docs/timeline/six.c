// The six goroutines of the picture in docs/debugging.md: a pipeline, beside one that only computes.
#include <goro.h>

#include <unistd.h>

static void compute(go_duration length) {
    for (go_time end = go_now() + length; go_now() < end;) {
    }
}

static void feed(go_chan(int) jobs) {
    for (int job = 0; job < 8; job++) {
        compute(GO_MS);
        go_send(jobs, job);
    }
    go_close(jobs);
}

static void work(go_chan(int) jobs, go_chan(int) results) {
    go_range (job, jobs) {
        compute(2 * GO_MS);
        go_send(results, job);
    }
}

static void save(go_chan(int) results) {
    for (int i = 0; i < 8; i++) {
        go_recv(results, NULL);
        compute(GO_MS / 2);
        if (i % 4 == 1)
            usleep(3000); // As a slow disk would.
    }
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    go_chan(int) jobs = go_chan_make(int, 0), results = go_chan_make(int, 2);
    go_waitgroup all = {0};
    go_wg_go(&all, feed, jobs);
    go_wg_go(&all, work, jobs, results);
    go_wg_go(&all, work, jobs, results);
    go_wg_go(&all, save, results);
    go_wg_go(&all, compute, 24 * GO_MS);
    compute(GO_MS);
    go_wg_wait(&all);
    go_chan_release(jobs);
    go_chan_release(results);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
