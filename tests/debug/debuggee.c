// A goroutine in each state, for check_gdb.py. It aborts once all are in place.
#include <goro.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_int arrived;

static void wait_for_job(go_chan(int) jobs, int ticket) {
    arrived++;
    go_recv(jobs, NULL);
    exit(ticket);
}

static void worker(go_chan(int) jobs, int number) {
    int ticket = 100 * number;
    wait_for_job(jobs, ticket);
}

static void pinned(go_chan(int) jobs) {
    go_lock_thread();
    wait_for_job(jobs, 1);
}

static void spinner(void) {
    for (arrived++;;) {
    }
}

static void sleeper(void) {
    for (arrived++;;)
        pause();
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    go_chan(int) jobs = go_chan_make(int, 0);
    go_with(&(go_options){.name = "first\033[2J"}, worker, jobs, 42);
    go(pinned, jobs);
    go(spinner);
    go(sleeper);
    go_stats stats = {0};
    for (; arrived < 4 || !stats.blocked_threads; go_stats_read(&stats))
        go_sleep(GO_MS);
    go_sleep(20 * GO_MS);
    abort();
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
