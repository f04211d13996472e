// The signals that end a process with a report.
#pragma once

// Catches stack overflow and other crashes. A handler that the program already has keeps its signal, except
// for an overflow.
void goro_catch_crashes(void);

// Makes SIGQUIT print every goroutine, unless the program handles it.
void goro_catch_quit(void);

// For the thread that reports a failure: calls `function`, and returns early if that faults.
void goro_attempt(void (*function)(void *), void *argument);
