// What libc runs when a thread is cancelled, or calls pthread_exit or thrd_exit.
#pragma once

#include "base/compiler.h"

// The record of musl's pthread_cleanup_push, which glibc also has. It begins with the handler. Unlike glibc's
// macro it need not be used in one block, and its handler runs while every frame below it is still there: as
// glibc's unwinding leaves the frame that holds the record.
typedef void *goro_cleanup_record[4];

void goro_cleanup_push(goro_cleanup_record record, void (*handler)(void *), void *argument);

// Also removes any that were pushed later.
void goro_cleanup_pop(goro_cleanup_record record);

// The record of the latest pthread_cleanup_push that libc knows of, or NULL. With -fexceptions, glibc's macro
// makes an ordinary cleanup instead. On a thread with no trap, glibc has one of its own above every frame.
void *goro_latest_program_handler(void);

// Where its frame lies. AddressSanitizer may keep the record elsewhere.
uintptr_t goro_handler_stack_pointer(const void *record);

// Removes that record without running it.
void goro_drop_program_handler(void *record);

// Calls `body` under a trap. If libc sets about ending the thread meanwhile, on whatever stack, it runs the
// program's handlers and then `on_exit`, which must not return. No frame beyond those handlers has been left
// by then, and the trap is set again. `stack_top` is that of the thread's own stack.
void goro_trap_thread_exit(uintptr_t stack_top, void (*body)(void *), void *argument, void (*on_exit)(void));
