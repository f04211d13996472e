// What an M does on its own stack.
#pragma once

#include "sched/types.h"

// Finds goroutines and runs them, until the thread should end.
void goro_schedule(struct goro_machine *m);

// Looks at other Ps for a while; see sched/search.c. True if there may now be something to run.
bool goro_search(struct goro_machine *m);

// A chore: gives the caller's goroutines to another P if the two only get in each other's way.
void goro_review_sharing(struct goro_machine *m);

// The caller's P had run dry, and has found work again.
void goro_search_succeeded(struct goro_processor *p);
