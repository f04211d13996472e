// Leaving the process beside goroutines that are preempted or printing.
#pragma once

#include "base/compiler.h"

// Registers an exit handler that calls goro_begin_exit and waits for any report.
void goro_prepare_for_exit(void);

// Preempted threads may hold locks that the way out needs, so this has the monitor let them all run.
void goro_begin_exit(void);

// Takes stdout's lock, so that no line is torn or added after the last flush. False if its holder
// keeps it.
bool goro_seize_stdout(void);

// A report is coming, which will end the process. From now on exit waits for that. Safe in a signal handler.
void goro_forbid_exit(void);
