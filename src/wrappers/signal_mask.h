// What the runtime must do when a goroutine changes its thread's signal mask.
#pragma once

#include <signal.h>

typedef int goro_mask_function(int how, const sigset_t *set, sigset_t *earlier);

// Makes the change with libc's `change`, and gives its result. On a worker, the signals of faults stay
// unblocked, so that an overflow is reported, and the alarm is muted while its signal is blocked.
int goro_change_signal_mask(goro_mask_function *change, int how, const sigset_t *set, sigset_t *earlier);
