// A library that includes goro.h.
#include <goro.h>

void call_back(void (*function)(void)) {
    function();
    __asm__ volatile(""); // Or the call would be a jump, and leave no frame.
}

static void deliver_and_linger(go_chan(int) result, go_chan(int) gate) {
    go_send(result, 42);
    go_recv(gate, NULL);
    go_send(result, 43);
}

void start_worker(go_chan(int) result, go_chan(int) gate) {
    go(deliver_and_linger, result, gate);
}
