// The function that each wrapper stands in for: libc's, or that of another interposer.
#pragma once

#include "wrappers/table.h"

// Each is set once, and stays NULL if this libc has no such function.
extern GORO_HIDDEN _Atomic(goro_any_function *) goro_originals[GORO_WRAPPED_COUNT];

GORO_COLD goro_any_function *goro_find_original(enum goro_wrapped which);

// A wrapper may be called before any constructor, and from inside another library's malloc.
GORO_INLINE goro_any_function *goro_original(enum goro_wrapped which) {
    goro_any_function *original = load_relaxed(&goro_originals[which]);
    return likely(original) ? original : goro_find_original(which);
}
