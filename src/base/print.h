// Output that takes no lock and allocates nothing, for signal handlers and for code that may run beside a
// thread that was preempted inside stdio.
#pragma once

#include "base/compiler.h"

// Writes up to 1 KiB to `descriptor`. Keeps errno.
void goro_print(int descriptor, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Prints "fatal error: ..." and exits with status 2. For causes that concern no one goroutine.
[[noreturn]] void goro_fatal(const char *format, ...) __attribute__((format(printf, 1, 2), cold));
