// Each way to take one of libc's locks, or to change a trait of the thread. holds.c knows nothing of goro,
// and is linked into several images of one process, so that each image's own calls can be checked.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// These programs do without cmocka, which has no static build.
#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

struct hold {
    const char *name; // NULL after the last.
    void (*take)(void), (*release)(void);
};

// Those of the caller's image.
__attribute__((visibility("hidden"))) extern const struct hold holds[];
const struct hold *find_holds(void); // For dlsym.

// In linked_locks.c, which uses goro.
typedef void check_function(const struct hold *list);
check_function check_holds;
