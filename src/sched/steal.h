// What a P does when it has nothing to run; see sched/steal.c.
#pragma once

#include "core/processor.h"

// Looks at the other Ps for a while, and then sleeps until there may be work. The caller may come back with
// another P, or with none.
void goro_steal_or_sleep(struct goro_machine *m);

// The caller's P had run dry, and has found work again.
void goro_search_succeeded(struct goro_processor *p);
