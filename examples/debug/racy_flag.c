// A data race, and its fix. A goroutine computes an answer and sets a flag that another waits for. Nothing
// orders the two, so the reader may see the flag before the answer, or never see it. It often seems to work.
//
//     cc -g -fsanitize=thread racy_flag.c $(pkg-config --cflags --libs goro)
//     ./a.out racy     ThreadSanitizer shows both accesses
//     ./a.out          a channel in place of the flag: it is silent
#include <goro.h>
#include <stdio.h>
#include <string.h>

static int answer;
static bool ready;

static void compute_and_set_flag(void) {
    answer = 42;
    ready = true;
}

static void wait_for_flag(void) {
    go(compute_and_set_flag);
    while (!ready)
        go_yield(); // It lets the other run, but orders nothing.
}

static void compute_and_close(go_chan(char) done) {
    answer = 42;
    go_close(done);
}

static void wait_for_close(void) {
    go_chan(char) done = go_chan_make(char, 0);
    go(compute_and_close, done);
    go_recv(done, NULL); // All that came before the close happens before this returns.
    go_chan_release(done);
}

static int app(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "racy") == 0)
        wait_for_flag();
    else
        wait_for_close();
    printf("%d\n", answer);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
