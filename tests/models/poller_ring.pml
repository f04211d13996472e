// Ringing a thread through the poller that it sleeps on: goro_bell_wait_on_queue and goro_bell_ring in
// src/os/bell.c; goro_processor_sleep in src/dispatch/idle.c; and src/events/poller.c.
//
// A P's thread sleeps twice, and is rung twice. It polls in between, or does not. Another thread polls the same
// poller at any time.
// Checked: the sleeper is not left in the kernel with its bell rung.
//
// Every change to the bell is an atomic instruction, and system calls order the rest, so there are no store
// buffers.

#define SLEEPS 2

mtype = {quiet, rung, on_queue};

mtype bell = quiet;
bool event; // The ring, in the kernel's queue.
bool slept_on, in_kernel;

inline poller_run() {
    d_step { taken = event; event = false }
    if
#ifndef MISTAKE_ring_is_not_put_back
    :: taken && slept_on -> event = true
#endif
    :: else
    fi;
    taken = false
}

active proctype sleeper() {
    byte sleeps;
    bool taken;
    for (sleeps : 1 .. SLEEPS) {
#ifndef MISTAKE_flag_is_set_late
        slept_on = true;
#endif
        d_step { if :: bell == quiet -> bell = on_queue; in_kernel = true :: else fi }
#ifdef MISTAKE_flag_is_set_late
        slept_on = true;
#endif
end_asleep:
        d_step { !in_kernel || event; in_kernel = false }
        bell = quiet;
        slept_on = false;
        if :: poller_run() :: skip fi
    }
}

active [SLEEPS] proctype ringer() {
    bool needs_event;
    d_step { needs_event = bell == on_queue; bell = rung }
    if :: needs_event -> event = true :: else fi
}

active proctype other_poller() {
    bool taken;
    poller_run();
    poller_run()
}

active proctype check() {
    timeout;
    assert(!(in_kernel && bell == rung))
}
