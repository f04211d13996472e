// A shared object that uses goro inside a program that knows nothing of it.
#include <goro.h>
#include <unistd.h>

static void send_late(go_chan(int) ch, int value) {
    usleep(1000);
    go_sleep(GO_MS);
    go_send(ch, value);
}

int sum_below(int limit) {
    go_chan(int) ch = go_chan_make(int, 0);
    for (int i = 0; i < limit; i++)
        go(send_late, ch, i);
    int sum = 0;
    for (int i = 0, value; i < limit && go_recv(ch, &value); i++)
        sum += value;
    go_chan_release(ch);
    return go_shutdown(GO_MINUTE) == 0 ? sum : -1;
}
