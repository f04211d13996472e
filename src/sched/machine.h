// Making the record of a thread: a worker, a helper, or one of the program's own.
#pragma once

#include "core/machine.h"

// With malloc. NULL when out of memory.
struct goro_machine *goro_machine_allocate(void);

void goro_machine_init(struct goro_machine *m, enum goro_machine_role role);

// In the child of a fork: takes back all that other threads had written in the caller's `m`.
void goro_machine_forget_others(struct goro_machine *m);

// Makes `m` the calling thread's.
void goro_machine_bind(struct goro_machine *m);

// Makes a record for a thread's first call.
struct goro_machine *goro_adopt_plain_thread(void);
