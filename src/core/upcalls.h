// The calls that go up the layers, beside those of core/hooks.h. scripts/check-layers allows no others.
#pragma once

struct goro_machine;

// For the first call in the child of a fork, and for the forking thread's first. It enters the runtime.
void goro_recover_from_fork(struct goro_machine *m);

// A goroutine, timer or descriptor wait may be the program's first. The caller is inside the runtime, and
// holds no lock.
void goro_start_runtime(void);

// For a goroutine whose thread libc has begun to end. It does not return.
void goro_exit_for_libc(void);

// For any thread that waits or works, while the monitor or the caretaker could not be started. The caller
// holds no lock. The second does nothing if somebody has stood in during the last GORO_RETRY_INTERVAL.
void goro_stand_in_for_helpers(void);
void goro_stand_in_if_due(void);
