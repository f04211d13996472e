// What use_multiprocessing.py loads.
#include <goro.h>

void start_ticking(void);
long sum_of_squares(long count);
void call_in_goroutine(void (*function)(void));

static void tick(void) {
    for (;;)
        go_sleep(100 * GO_US);
}

void start_ticking(void) {
    for (int i = 0; i < 10; i++)
        go(tick);
}

static void send_square(go_chan(long) squares, long number) {
    go_sleep(GO_MS);
    go_send(squares, number * number);
}

long sum_of_squares(long count) {
    go_chan(long) squares = go_chan_make(long, 0);
    for (long i = 1; i <= count; i++)
        go(send_square, squares, i);
    long sum = 0;
    for (long i = 0, square; i < count; i++, sum += square)
        go_recv(squares, &square);
    go_chan_release(squares);
    return sum;
}

void call_in_goroutine(void (*function)(void)) {
    go_waitgroup done = {0};
    go_wg_go(&done, function);
    go_wg_wait(&done);
}
