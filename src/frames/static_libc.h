// In a fully static program, libc is part of the same module as the program's own code.
#pragma once

#include "base/compiler.h"

// Whether the function that starts at this address is libc's, in such a program. It may be false for one that
// holds nothing of the thread's while it calls back.
bool goro_is_static_libc(uintptr_t function);
