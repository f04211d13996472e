// Ten goroutines each write one index of a four-element array. Six of them panic, recover and say so.
#include <goro.h>
#include <stdio.h>

enum { LENGTH = 4 };

static void store_square(int *squares, int index) {
    go_at(squares, LENGTH, index) = index * index;
}

static void worker(int *squares, int index) {
    go_panic_info panic;
    if (go_recover(&panic, store_square, squares, index))
        printf("recovered: %s\n", panic.message);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    int squares[LENGTH] = {0};
    go_waitgroup workers = {0};
    for (int i = 0; i < 10; i++)
        go_wg_go(&workers, worker, squares, i);
    go_wg_wait(&workers);
    printf("squares: %d %d %d %d\n", squares[0], squares[1], squares[2], squares[3]);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
