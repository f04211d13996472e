// Reading the unwind tables (.eh_frame), for no more than it takes to get from a frame to its caller's.
//
// The compiler runtime's unwinder will not do. It takes the dynamic linker's lock, which code inside the
// runtime must not; it tells what a frame holds but not by which rule, so nothing could be remembered; and
// musl has none.
#pragma once

#include "os/loader.h"

// How a frame's top is found. That is the caller's stack pointer, which DWARF calls the CFA.
enum goro_frame_kind : uint8_t {
    GORO_FRAME_FIXED,     // It lies `size` above the stack pointer.
    GORO_FRAME_POINTED,   // It lies `size` above the frame pointer.
    GORO_FRAME_REALIGNED, // Its address is stored at `size` from the frame pointer.
    // A walk ends at any of the rest.
    GORO_FRAME_OUTERMOST, // There is nothing above it.
    GORO_FRAME_OPAQUE,    // It may move, but has no tables to show what is above it.
    GORO_FRAME_FOREIGN,   // It may hold its thread's state.
};

struct goro_frame_shape {
    int32_t size;
    int32_t return_address; // Where that is stored, from the top.
    int32_t frame_pointer;  // The same for the caller's, or 0 if it has not been touched.
    enum goro_frame_kind kind;
    bool may_clean_up; // It has a personality.
};

// The part of the tables that covers one stretch of a function.
struct goro_frame_rule {
    uintptr_t function;            // Its first instruction.
    uintptr_t start, end;          // The instructions for which `shape` holds.
    struct goro_frame_shape shape; // Foreign, if the tables say what a shape cannot.
    uintptr_t personality;         // The function that leads an unwinder to its destructors, or 0.
};

// False if the tables do not cover `instruction`. It takes no lock.
bool goro_read_frame_rule(const struct goro_image *image, uintptr_t instruction,
                          struct goro_frame_rule *rule);
