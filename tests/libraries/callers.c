#include "callers.h"

static go_waitgroup absent;

void run_callers(void (*caller)(int index)) {
    go_waitgroup callers = {0};
    go_wg_add(&absent, CALLERS);
    for (int i = 0; i < CALLERS; i++)
        go_wg_go(&callers, caller, i);
    go_wg_wait(&callers);
}

void meet_other_callers(void) {
    go_wg_done(&absent);
    go_wg_wait(&absent);
}

static void note_thread(pid_t *thread) {
    *thread = gettid();
}

void wait_and_keep_thread(void) {
    go_waitgroup other = {0};
    pid_t mine = gettid(), its = 0;
    go_wg_go(&other, note_thread, &its);
    go_wg_wait(&other);
    assert_int_not_equal(its, mine);
    assert_int_equal(gettid(), mine);
}

static void call_and_park(void (*call)(void), go_chan(char) returned, go_chan(char) gate) {
    call();
    go_send(returned, 0);
    go_recv(gate, NULL);
}

void assert_holds_no_thread_after(void (*call)(void)) {
    enum { PARKED = 200 };
    go_chan(char) returned = go_chan_make(char, 1);
    go_chan(char) gate = go_chan_make(char, 0);
    go_waitgroup parked = {0};
    for (int i = 0; i < PARKED; i++) {
        go_wg_go(&parked, call_and_park, call, returned, gate);
        go_recv(returned, NULL);
    }
    assert_eventually(thread_count() < PARKED / 2);
    go_close(gate);
    go_wg_wait(&parked);
    go_chan_release(returned);
    go_chan_release(gate);
}
