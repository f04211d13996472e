// What the kernel knows about the test's process, and ways to put the runtime in a corner.
#pragma once

#include "support/harness.h"

#include <sys/resource.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

long thread_count(void);
long open_descriptor_count(void);
long mapping_count(void);
long mapped_bytes(void);
long resident_bytes(void); // with the page tables

// Only the soft limit, so that RLIM_INFINITY lifts it again.
void limit_address_space(rlim_t bytes);

// How often the threads that now exist have gone to sleep.
long sleep_count(void);
long sleep_count_of_others(void); // leaves out the caller's

bool others_are_asleep(void);

go_duration process_cpu_time(void);

// Uses this much CPU time without calling the runtime.
void compute_for(go_duration cpu_time);

// Blocks the calling goroutine while another occupies its thread, so that it resumes elsewhere if it may.
void try_to_change_thread(void);

// The same until it has moved.
void change_thread(void);

// Runs `body` as a goroutine, and waits for it.
void run_in_goroutine(void (*body)(void));

// From now on the system call fails with `error` in every thread; with 0 it does nothing and succeeds.
void refuse_system_call(int number, int error);

// The same, but only when the argument at `position`, from 0, is `value`.
void refuse_system_call_if(int number, int position, uint32_t value, int error);

#ifdef __cplusplus
}
#endif
