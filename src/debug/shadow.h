// What the sanitizers and Valgrind need kept for each goroutine, and the parts that hooks.c is made of. The
// ordinary library finds a sanitizer through weak symbols, so users rebuild only their own code.
#pragma once

#include "memory/stack.h"

// In `observer` of a goroutine, from its creation until its stack is vacated. A plain thread has one too.
struct goro_shadow {
    struct goro_stack *stack;

    void *fiber; // races.c's.

    // memory.c's.
    void *fake_stack;
    const char *root; // The leak checker scans the stack from here up.
    unsigned valgrind_stack;

    // edges.c's. While it waits on a channel, whoever claims it takes `offer` and fills in `answer` and
    // `out`.
    struct goro_link *offer, *answer;
    void *out;
    size_t out_size;
    struct goro_channel *awaited; // A wait keeps its channel alive, as a leak checker must see.
};

// The caller's: a goroutine or a plain thread.
struct goro_shadow *goro_own_shadow(void);

// heap.c: zeroed memory for these records, or the end of the process.
void *goro_shadow_allocate(size_t size);
void goro_shadow_free(void *block);

// races.c. Only the first three may be called without ThreadSanitizer.

// Whether ThreadSanitizer is in the process.
bool goro_races_initialize(void);

// Between these, the caller's accesses are not recorded. They nest.
void goro_races_ignore_begin(void);
void goro_races_ignore_end(void);

// No race in this range is reported.
void goro_races_exempt(const void *start, size_t size);

// Records an access that the runtime makes for the caller.
void goro_races_access(const void *address, size_t size, bool write);

void goro_races_forget_stack(struct goro_stack *stack);
void goro_races_switch(struct goro_machine *m, struct goro_goroutine *next);
void goro_races_end(struct goro_shadow *shadow);

// memory.c. Each does nothing for a checker that is absent.

// Whether AddressSanitizer, LeakSanitizer or Valgrind is in the process.
bool goro_memory_initialize(void);
bool goro_under_address_sanitizer(void);
bool goro_under_valgrind(void);

// It runs as a destructor. A process that ends without those calls it.
void goro_memory_before_exit(void);

// Checks an access that the runtime makes for the caller.
void goro_memory_access(const void *address, size_t size, bool write);

void goro_memory_begin(struct goro_shadow *shadow);
void goro_memory_switch(struct goro_machine *m, struct goro_shadow *from, struct goro_shadow *to);
void goro_memory_will_end(void); // Before the goroutine is counted as ended.
void goro_memory_end(struct goro_shadow *shadow);

// edges.c: takes what a channel's other side left for the caller, whose park has returned.
void goro_edges_collect(struct goro_shadow *shadow);
