// Ten goroutines each print a sum. Main waits for them first by sleeping, then properly, with a wait group.
#include <goro.h>
#include <stdio.h>

static void print_sum(int a, int b) {
    printf("%d + %d = %d\n", a, b, a + b);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    for (int i = 0; i < 10; i++)
        go(print_sum, i, 10);
    go_sleep(500 * GO_MS); // a guess: nothing promises that they have run by now

    go_waitgroup workers = {0};
    for (int i = 0; i < 10; i++)
        go_wg_go(&workers, print_sum, i, 100);
    go_wg_wait(&workers); // returns as soon as the last one has
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
