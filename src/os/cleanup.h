// libc's list of what to run if the calling thread is cancelled or calls pthread_exit.
//
// These are the functions behind musl's pthread_cleanup_push, which glibc also has. Unlike glibc's macro,
// they need not be called from one block, and a handler runs while every frame below it is still there. glibc
// runs one as its unwinding leaves the frame that holds the record.
#pragma once

// It begins with the handler in both libraries.
typedef void *goro_cleanup_record[4];

void goro_libc_cleanup_push(void *record, void (*handler)(void *),
                            void *argument) __asm__("_pthread_cleanup_push");
void goro_libc_cleanup_pop(void *record, int runs) __asm__("_pthread_cleanup_pop");

static inline void goro_cleanup_push(goro_cleanup_record record, void (*handler)(void *), void *argument) {
    goro_libc_cleanup_push(record, handler, argument);
}

// Also removes any that were pushed later.
static inline void goro_cleanup_pop(goro_cleanup_record record) {
    goro_libc_cleanup_pop(record, 0);
}
