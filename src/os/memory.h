// Mappings and guards.
#pragma once

#include "base/compiler.h"

size_t goro_page_size(void);

// Zeroed memory that is committed as it is touched, in small pages. NULL if the system refuses.
void *goro_map(size_t size);

// The same, aligned to `size`, which is a power of two. With `huge`, in huge pages where there are any.
void *goro_map_aligned(size_t size, bool huge);

void goro_unmap(void *address, size_t size);

// Gives the pages back; they stay mapped. False if they could not be dropped, and so keep their contents.
bool goro_discard(void *address, size_t size);

#define GORO_GUARD_SIZE ((size_t)64 << 10) // Below a stack that runs the program's code.

enum { GORO_MAX_GUARD_BATCH = 32 };

// Turns the first `size` bytes of each of `count` regions, `stride` apart, into a guard that costs no
// mapping. False, with no guard left behind, where the kernel cannot.
bool goro_mark_guards(char *first, size_t stride, size_t count, size_t size);

// Faults in one page of each region with one call, where the kernel can.
void goro_prefault(char *first, size_t stride, size_t count);

// A guard by page protection, which splits the mapping.
bool goro_protect(void *address, size_t size, bool guard);

// How many mappings a process may have.
long goro_mapping_limit(void);

// Before any mapping is made: does without marked guards and process_madvise, which Valgrind does not know.
void goro_avoid_new_advice(void);

// malloc, leaving errno alone. Not for use inside the runtime.
void *goro_malloc(size_t size);
