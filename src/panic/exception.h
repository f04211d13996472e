// What a C++ runtime takes a panic for, while one frame's destructors run.
//
// No table shows for certain whether that code will end in std::terminate, as it does in a noexcept function.
// So for that long the terminate handler is goro's: the process's if libstdc++ is within reach, and in any
// case the one in the exception's header, which is what code from gcc 14 and later calls.
#pragma once

#include "base/list.h"
#include "core/machine.h"

#include <unwind.h>

typedef void goro_terminate_handler(void);

// A copy of libstdc++. All is NULL for another language or library, or a copy whose symbols are hidden.
struct goro_cxx_runtime {
    struct goro_exceptions *(*exceptions)(void);
    goro_terminate_handler *(*set_terminate)(goro_terminate_handler *handler);
};

// The header of the Itanium C++ ABI.
struct goro_exception_header {
    void *type, *destructor, *on_unexpected;
    goro_terminate_handler *on_terminate;
    void *next_caught;
    int handlers, selector;
    void *search_results[4];
    struct _Unwind_Exception common;
};

struct goro_exception {
    struct goro_exception_header header;
    struct goro_cxx_runtime runtime;
    struct goro_exceptions earlier; // The runtime's record.
    goro_terminate_handler *earlier_handler;
    struct goro_link link;
};

// The runtime that a frame's personality belongs to.
struct goro_cxx_runtime goro_cxx_runtime_of(uintptr_t personality);

// Readies it for one frame. A frame that `catches` needs a runtime that is within reach.
void goro_exception_begin(struct goro_exception *exception, struct goro_cxx_runtime runtime, bool catches,
                          goro_terminate_handler *on_terminate);

// Leaves the runtime as if it had never seen the exception.
void goro_exception_end(struct goro_exception *exception);

// For the terminate handler, with the caller's exception or NULL. Unless that is the cause, it calls the
// program's own handler and does not return.
void goro_terminate_unless_caused_by(const struct goro_exception *exception);
