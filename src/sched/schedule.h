// What an M does on its own stack.
#pragma once

#include "core/machine.h"

// Finds goroutines and runs them, until the thread should end.
void goro_schedule(struct goro_machine *m);

// Picks what the M's P runs next. After NULL it may have another P, or none. A pinned goroutine may call it
// as it parks; it then neither steals nor sleeps, so NULL with a P means that the P has nothing to run.
struct goro_goroutine *goro_find_work(struct goro_machine *m);
