// GORO_TRACE; see debug/trace.c. These do nothing unless it is set.
#pragma once

void goro_trace_start(void);
void goro_trace_stop(void);
