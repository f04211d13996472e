// How the layers below src/helpers get the attention of the monitor and the caretaker. Any lock may be held.
#pragma once

#include "os/bell.h"

struct goro_bells {
    struct goro_bell monitor, caretaker;
    // Why the caretaker was rung. It clears each as it acts.
    _Atomic(bool) unused_memory, stackless, suspicion;
};

extern GORO_HIDDEN struct goro_bells goro_bells;

// Makes the monitor look at every P again.
void goro_monitor_wake(void);

// Makes the caretaker go round its jobs again. The second is for the holder of the scheduler's lock.
void goro_caretaker_wake(void);
void goro_caretaker_wake_locked(void);

// There may be memory to give back.
void goro_notice_unused_memory(void);

// A goroutine has been set aside for want of a stack.
void goro_notice_stackless(void);

// Everything may now be asleep.
void goro_suspect_deadlock(void);
