// What an M does on its own stack.
#pragma once

#include "core/machine.h"

// Finds goroutines and runs them, until the thread should end.
void goro_schedule(struct goro_machine *m);
