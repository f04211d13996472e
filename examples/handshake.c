// Channels order memory as well as passing values, so neither variable here needs a lock.
#include <goro.h>
#include <stdio.h>

static const char *greeting;
static int answer;

static void greet(go_chan(char) handshake) {
    greeting = "hello";
    go_recv(handshake, NULL);
}

static void read_answer(go_chan(char) published) {
    go_recv(published, NULL);
    printf("after the close: %d\n", answer);
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    // An unbuffered send ends only when the receiver has arrived, with all that it wrote before.
    go_chan(char) handshake = go_chan_make(char, 0);
    go(greet, handshake);
    go_send(handshake, 0);
    printf("after the handshake: %s\n", greeting);
    go_chan_release(handshake);

    // A close reaches any number of receivers, with all that the closer wrote before.
    go_chan(char) published = go_chan_make(char, 0);
    go_waitgroup readers = {0};
    for (int i = 0; i < 3; i++)
        go_wg_go(&readers, read_answer, published);
    answer = 42;
    go_close(published);
    go_wg_wait(&readers);
    go_chan_release(published);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
