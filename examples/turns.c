// Six goroutines print and sleep in turn on two Ps: a goroutine that sleeps leaves its P to the others.
// Main blocks for ever in an empty select, so another goroutine ends the program.
#include <goro.h>
#include <stdio.h>
#include <stdlib.h>

static void take_turns(int name) {
    for (int turn = 1; turn <= 3; turn++) {
        printf("%c takes turn %d\n", name, turn);
        go_sleep(20 * GO_MS);
    }
}

static void exit_after(go_waitgroup *players) {
    go_wg_wait(players);
    exit(0);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    go_maxprocs(2);
    go_waitgroup players = {0};
    for (int name = 'A'; name <= 'F'; name++)
        go_wg_go(&players, take_turns, name);
    go(exit_after, &players);
    return go_select();
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
