// Running part of a test in the child of a fork.
#pragma once

#include "io/support.h"

// fork, with a limit on the child's life.
pid_t fork_child(void);

// Its exit status, or 128 plus the signal that killed it.
int status_of(pid_t child);

// True in a new child. The parent waits for that to exit with 0.
bool fork_and_wait(void);

// Runs the statements in a child, whose assertions must hold.
#define in_child(...)          \
    do {                       \
        if (fork_and_wait()) { \
            __VA_ARGS__;       \
            _exit(0);          \
        }                      \
    } while (0)

// Goroutines, channels, sleeps and a pipe all work.
void use_goro(void);
