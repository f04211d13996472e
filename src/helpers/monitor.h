// The monitor thread; see helpers/monitor.c.
#pragma once

#include "core/processor.h"

// Runs until goro_monitor_stop.
void goro_monitor_run(struct goro_machine *m);
void goro_monitor_stop(void);

// Fires the due timers of a P that cannot, and polls its descriptors.
void goro_serve_events_of(struct goro_machine *m, struct goro_processor *p);
