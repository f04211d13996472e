// GORO_SCHEDTRACE. These do nothing unless it is set.
#pragma once

void goro_schedtrace_start(void);
void goro_schedtrace_stop(void);
