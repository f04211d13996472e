// What a function does when unwinding reaches one of its calls.
#pragma once

#include "base/compiler.h"

struct goro_call_site {
    enum : uint8_t {
        GORO_SITE_PASSES,    // It has nothing to run.
        GORO_SITE_CLEANS_UP, // From gcc, the code may go on to call std::terminate.
        GORO_SITE_CATCHES,   // A `catch (...)`. From clang, it may stand for noexcept.
        GORO_SITE_FORBIDS,   // The C++ runtime would call std::terminate.
    } kind;
    // The compiler surely meant this call. An entry covers a run of calls that may throw, and also any
    // between them that may not, where its code would find other objects than it expects.
    bool is_meant;
};

// `table` is the language-specific data of the function that begins at `function`.
struct goro_call_site goro_read_call_site(const uint8_t *table, uintptr_t function, uintptr_t return_address);
