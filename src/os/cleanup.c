#include "os/cleanup.h"

#include <pthread.h>

// glibc no longer declares them.
void libc_cleanup_push(void *record, void (*handler)(void *),
                       void *argument) __asm__("_pthread_cleanup_push");
void libc_cleanup_pop(void *record, int runs) __asm__("_pthread_cleanup_pop");

void goro_cleanup_push(goro_cleanup_record record, void (*handler)(void *), void *argument) {
    libc_cleanup_push(record, handler, argument);
}

void goro_cleanup_pop(goro_cleanup_record record) {
    libc_cleanup_pop(record, 0);
}

struct trap {
    void (*on_exit)(void);
    goro_cleanup_record record;
#ifdef __GLIBC__
    __pthread_unwind_buf_t target;
#endif
};

static thread_local struct trap *own_trap;

#ifdef __GLIBC__

// glibc has a second list, of the jump buffers that its macro makes. It unwinds until it reaches the stack
// pointer in the latest, runs the records that were pushed after that one, and jumps.
//
// Were the trap's buffer reached only at the end of the stack, destructors would have run by then, and would
// have overwritten the deferred calls of frames that have no cleanups. So it is given a stack pointer that
// counts as reached at once. glibc orders addresses so that the top of the thread's own stack comes last, and
// so the address just above that comes first. With any other value the trap would only spring later.

// Without -fexceptions, <pthread.h> declares them.
void libc_add_target(__pthread_unwind_buf_t *target) __asm__("__pthread_register_cancel");
void libc_remove_target(__pthread_unwind_buf_t *target) __asm__("__pthread_unregister_cancel");
int libc_set_jump(void *buffer, int saves_mask) __asm__("__sigsetjmp") __attribute__((returns_twice));

enum { EARLIER_TARGET = 0 }; // In __pad.

// A jump buffer's stack pointer is combined with a secret by exclusive or, and then rotated.
#if defined(__x86_64__)
enum { STACK_POINTER_SLOT = 6, ROTATION = 17 };
#define READ_STACK_POINTER "mov %%rsp, %0"
#elif defined(__aarch64__)
enum { STACK_POINTER_SLOT = 13, ROTATION = 0 };
#define READ_STACK_POINTER "mov %0, sp"
#endif
#define STACK_POINTER_IN(target) (target)->__cancel_jmp_buf->__cancel_jmp_buf[STACK_POINTER_SLOT]

static uintptr_t rotate(uintptr_t word, int left) {
    return word << (left & 63) | word >> (-left & 63);
}

static GORO_NOINLINE __attribute__((no_sanitize_address)) uintptr_t secret(void) {
    __pthread_unwind_buf_t sample;
    libc_set_jump(&sample, 0);
    uintptr_t stack_pointer;
    __asm__ volatile(READ_STACK_POINTER : "=r"(stack_pointer));
    return rotate(STACK_POINTER_IN(&sample), -ROTATION) ^ stack_pointer;
}

static GORO_NOINLINE bool is_secret_from_deeper(uintptr_t expected) {
    return secret() == expected;
}

static void add_target(struct trap *trap, uintptr_t stack_top) {
    STACK_POINTER_IN(&trap->target) = rotate(stack_top ^ secret(), ROTATION);
    libc_add_target(&trap->target);
}

// If a libc stores stack pointers in another way, the secret seems to vary with the depth of the call. The
// record's own address then has to do.
uintptr_t goro_handler_stack_pointer(const void *record) {
    uintptr_t key = secret();
    if (!is_secret_from_deeper(key))
        return (uintptr_t)record;
    return rotate(STACK_POINTER_IN((const __pthread_unwind_buf_t *)record), -ROTATION) ^ key;
}

// glibc leaves the buffers that it has jumped to in the list.
static void restore_target(struct trap *trap) {
    libc_remove_target(&(__pthread_unwind_buf_t){.__pad[EARLIER_TARGET] = &trap->target});
}

static void remove_target(struct trap *trap) {
    libc_remove_target(&trap->target);
}

void *goro_latest_program_handler(void) {
    __pthread_unwind_buf_t probe;
    libc_add_target(&probe);
    libc_remove_target(&probe);
    void *latest = probe.__pad[EARLIER_TARGET];
    return own_trap && latest == &own_trap->target ? NULL : latest;
}

void goro_drop_program_handler(void *record) {
    libc_remove_target(record);
}

#else

#define add_target(trap, stack_top) (void)(stack_top)
#define restore_target(trap) (void)0
#define remove_target(trap) (void)0

uintptr_t goro_handler_stack_pointer(const void *record) {
    return (uintptr_t)record;
}

// It may be one of goro's, which then stands before one of the program's or on a plain thread.
void *goro_latest_program_handler(void) {
    struct __ptcb probe;
    libc_cleanup_push(&probe, NULL, NULL);
    libc_cleanup_pop(&probe, 0);
    return own_trap && probe.__next == (void *)own_trap->record ? NULL : probe.__next;
}

void goro_drop_program_handler(void *record) {
    libc_cleanup_pop(record, 0);
}

#endif

// musl has removed the record, and glibc has not.
static void spring(void *argument) {
    struct trap *trap = argument;
    goro_cleanup_pop(trap->record);
    goro_cleanup_push(trap->record, spring, trap);
    restore_target(trap);
    trap->on_exit();
}

// The record must be on the thread's own stack, or glibc's longjmp would take it for one that is being left.
__attribute__((no_sanitize_address)) void goro_trap_thread_exit(uintptr_t stack_top, void (*body)(void *),
                                                                void *argument, void (*on_exit)(void)) {
    struct trap trap = {.on_exit = on_exit};
    add_target(&trap, stack_top);
    goro_cleanup_push(trap.record, spring, &trap);
    own_trap = &trap;
    body(argument);
    own_trap = NULL;
    goro_cleanup_pop(trap.record);
    remove_target(&trap);
}
