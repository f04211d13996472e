#include "support/load.h"

static void run_worker(struct load *load, load_worker *worker) {
    load->started++;
    worker(load);
}

void start_load(struct load *load, load_worker *worker, int count) {
    int expected = load->started + count;
    for (int i = 0; i < count; i++)
        go_wg_go(&load->workers, run_worker, load, worker);
    assert_eventually(load->started == expected);
}

void stop_load(struct load *load) {
    load->stop = true;
    go_wg_wait(&load->workers);
}

void spin(struct load *load) {
    while (!load->stop)
        continue;
}

void keep_yielding(struct load *load) {
    for (; !load->stop; load->rounds++)
        go_yield();
}

static void echo(go_chan(int) ch) {
    go_range (value, ch)
        go_send(ch, value);
    go_chan_release(ch);
}

void keep_talking(struct load *load) {
    go_chan(int) ch = go_chan_make(int, 0);
    go_wg_go(&load->workers, echo, go_chan_retain(ch));
    for (int i = 0, reply; !load->stop; i++, load->rounds++) {
        go_send(ch, i);
        go_recv(ch, &reply);
        assert_int_equal(reply, i);
    }
    go_close(ch);
    go_chan_release(ch);
}

void assert_others_make_progress(void) {
    for (int i = 0; i < 3; i++) {
        go_waitgroup sleeper = {0};
        go_wg_go(&sleeper, go_sleep, GO_MS);
        go_wg_wait(&sleeper);
    }
}
