// Ending the process over what a goroutine did. Only the first failure is reported; a thread that meets a
// later one, or that reaches exit, sleeps until the report ends the process.
#pragma once

#include "base/compiler.h"

// Prints "PREFIX: MESSAGE" ("panic" or "fatal error") and the calling goroutine, flushes standard output, and
// exits with status 2. Call it with no runtime lock held.
[[noreturn]] void goro_die(const char *prefix, const char *message);

// Prints "fatal error: MESSAGE" and all goroutines, and exits likewise.
[[noreturn]] void goro_die_with_all(const char *message);

// The report alone, after which the caller ends the process. `signal_context` is a handler's third argument,
// or NULL.
void goro_report(const char *prefix, const char *message, bool all, void *signal_context);

// Whether the caller has begun a report.
bool goro_is_reporter(void);
