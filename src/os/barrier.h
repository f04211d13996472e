// A fence on every thread at once, so that the frequent side of a protocol needs none of its own.
#pragma once

#include <stdint.h>

// Readies goro_process_barrier. False if the kernel refuses it.
bool goro_process_barrier_register(void);

// Makes every thread of the process execute a full fence at some point during the call. False if the kernel
// refuses: it is short of memory, or a filter has been installed since.
bool goro_process_barrier(void);

// Has the same effect by sleeping, for the change to protocols that need no barrier.
void goro_outwait_stores(void);

// How many calls of those two there have been.
uint64_t goro_process_barrier_count(void);
