// Parks a million goroutines at once, then wakes them all. Each takes a page of memory and a little more, so
// on a smaller machine the default is as many as fit in half of it.
//
//     million [COUNT]
#include <goro.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void wait_at_gate(go_waitgroup *arrived, go_chan(char) gate) {
    go_wg_done(arrived);
    go_recv(gate, NULL);
}

static double seconds_since(go_time start) {
    return (double)(go_now() - start) / GO_SECOND;
}

static int app(int argc, char **argv) {
    long room = sysconf(_SC_PHYS_PAGES) * 2 / 5, count = room < 1000000 ? room : 1000000;
    char *rest = "";
    if (argc > 1)
        count = strtol(argv[1], &rest, 10);
    if (argc > 2 || *rest || count < 1 || count > room) {
        fprintf(stderr, "usage: %s [COUNT], where COUNT is from 1 to %ld on this machine\n", argv[0], room);
        return 2;
    }

    go_chan(char) gate = go_chan_make(char, 0);
    go_waitgroup arrived = {0}, finished = {0};
    go_time start = go_now();
    go_wg_add(&arrived, count);
    for (long i = 0; i < count; i++)
        go_wg_go(&finished, wait_at_gate, &arrived, gate);
    go_wg_wait(&arrived);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld goroutines parked in %.2f s, with %ld bytes resident each\n", go_count() - 1,
           seconds_since(start), usage.ru_maxrss * 1024 / count);

    start = go_now();
    go_close(gate);
    go_wg_wait(&finished);
    printf("all woke and finished in %.2f s\n", seconds_since(start));
    go_chan_release(gate);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
