// What one read asks for, and what its attempts learn.
#pragma once

#include <goro/io.h>

struct goro_input {
    char *buffer;
    size_t size;
    go_addr *from;   // Where to put a message's sender, or NULL.
    bool whole;      // A message that does not fit stays in the kernel, and the result is its size.
    bool carries_on; // See goro_operation_carry_on.
    bool empty;      // Set when the result is 0 for an empty message, rather than for the end.

    // A terminal's own timer.
    int seen; // The bytes that it held when the timer started.
    go_time timer_end;
};
