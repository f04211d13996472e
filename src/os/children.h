// The processes that the calling thread has started. Linux sends a child the signal that it asked for with
// PR_SET_PDEATHSIG when that thread ends, though the process lives on.
#pragma once

bool goro_thread_has_children(void);

// Sleeps until the program has collected them all. It takes no exit status.
void goro_thread_outlive_children(void);
