// Makes the library's calls into libc and the kernel fail. The linker's --wrap sends them here, so the
// library under test is the ordinary one.
//
// FAIL in the environment lists the faults, with commas between them:
//
//     mmap:3       the third call fails
//     mmap:3*      the third and the next three do
//     mmap:3+      the third and all later ones do
//     mmap         they all do
//
// The names are those in injection.c. `malloc` covers the other allocators; `guard` is MADV_GUARD_INSTALL.
#pragma once

// Written to standard error when the numbered call is reached.
#define INJECTED_TEXT "injected a failure"

// Runs at exit, since a coverage build allocates as it writes its counts.
void stop_injecting(void);
