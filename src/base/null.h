// Refusing a NULL from the user. Check outside the runtime and before changing anything, so that the panic is
// the caller's and can be recovered. `name` is the call as the user wrote it.
#pragma once

#include "base/compiler.h"

#include <goro/panic.h>

GORO_INLINE void goro_check_pointer(const char *name, const char *what, const void *pointer) {
    if (unlikely(!pointer))
        go_panic("%s: the %s is NULL", name, what);
}

GORO_INLINE void goro_check_function(const char *name, goro_function function) {
    if (unlikely(!function))
        go_panic("%s of nil func value: the function is NULL", name);
}

GORO_INLINE void goro_check_call(const char *name, const go_call *call) {
    goro_check_pointer(name, "go_call", call);
    goro_check_function(name, call->function);
}
