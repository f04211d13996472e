// pthread_exit, thrd_exit and a cancellation, on a goroutine, end it as go_exit does.
#pragma once

#include "core/machine.h"

// Arranges that for the calling thread, whose M this is or will be, while it calls `work`.
void goro_work_trapping_exit(struct goro_machine *m, void (*work)(struct goro_machine *m));
