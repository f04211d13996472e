// Ten producers and ten consumers share a channel of capacity 100.
#include <goro.h>
#include <stdio.h>

enum { PEERS = 10, ITEMS_EACH = 1000 };

static void produce(go_chan(int) items, int first) {
    for (int item = first; item < first + ITEMS_EACH; item++)
        go_send(items, item);
}

static void consume(go_chan(int) items, go_chan(long) sums) {
    long sum = 0;
    go_range (item, items)
        sum += item;
    go_send(sums, sum);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    go_chan(int) items = go_chan_make(int, 100);
    go_defer(go_chan_release, items);
    go_chan(long) sums = go_chan_make(long, 0);
    go_defer(go_chan_release, sums);

    go_waitgroup producers = {0};
    for (int i = 0; i < PEERS; i++) {
        go_wg_go(&producers, produce, items, 1 + i * ITEMS_EACH);
        go(consume, items, sums);
    }
    go_wg_wait(&producers);
    go_close(items); // ends each consumer's loop once the buffer is empty

    long total = 0;
    for (long i = 0, sum; i < PEERS; i++) {
        go_recv(sums, &sum);
        total += sum;
    }
    printf("the items 1 to %d add up to %ld\n", PEERS * ITEMS_EACH, total);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
