// A fence on every thread at once, so that the frequent side of a protocol needs none of its own.
#pragma once

#include <stdint.h>

// Readies goro_process_barrier. False if the kernel refuses it.
bool goro_process_barrier_register(void);

// Makes every thread of the process execute a full fence at some point during the call.
void goro_process_barrier(void);

// How many have been issued.
uint64_t goro_process_barrier_count(void);
