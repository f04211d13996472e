// Catching signals and counting their arrivals, for io/signal.c to send on. A set of signals is a word, and
// goro_scheduler.caught_signals is the set that is caught now.
#pragma once

#include "core/scheduler.h"

#include <signal.h>

static_assert(NSIG <= 65, "a set of signals fits in a word");

static inline uint64_t goro_signal_bit(int signo) {
    return 1ULL << (signo - 1);
}

#define GORO_EACH_SIGNAL(signo, set)                \
    for (int(signo) = 1; (signo) < NSIG; (signo)++) \
        if (goro_signal_bit(signo) & (set))

// One thread at a time calls these two, outside the runtime.

// Takes over a signal that is not caught. After each arrival the monitor calls `deliver`, inside the runtime.
void goro_signal_catch(int signo, void (*deliver)(struct goro_machine *m));

// Gives it its earlier handling back. Each arrival has then been counted, or will have that handling.
void goro_signal_let_go(int signo);

// If it is caught, counts the arrivals that the kernel still holds for the process or for the calling thread.
void goro_signal_collect(int signo);

// Takes the arrivals that have been counted. It sets `counts` for each signal in the set that it returns.
uint64_t goro_signals_take(uint32_t counts[NSIG]);

// The monitor's side, and that of a thread that stands in for it.
void goro_signals_deliver(struct goro_machine *m);

// The monitor calls the first each time that it wakes, to unblock just the caught signals; and the second
// before it ends.
void goro_signals_update_mask(void);
void goro_signals_block_all(void);
