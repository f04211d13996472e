#include "debug/backtrace.h"

#include "arch/context.h"
#include "base/fork.h"
#include "frames/cursor.h"
#include "runtime/crash.h"

#include <link.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

#ifdef GORO_NO_UNWINDER // Every stack is then empty.
#define _Unwind_Backtrace(visit, walk) ((void)(visit), (void)(walk))
#define _Unwind_GetIPInfo(frame, interrupted) ((void)(frame), *(interrupted) = 0)
#define _Unwind_GetRegionStart(frame) 0
#endif

// Ends a walk that goes round in circles.
enum { MAX_FRAMES = 1 << 22 };

enum origin { AT_ONCE, AFTER_SIGNAL, AFTER_INSPECTION };

struct walk {
    struct goro_backtrace *backtrace;
    enum origin origin; // Where the frames that matter begin.
    long frames;
};

static void add_call(struct goro_backtrace *backtrace, uintptr_t address) {
    struct goro_backtrace_call *end = backtrace->calls + backtrace->depth;
    if (backtrace->depth && end[-1].address == address) {
        end[-1].count++;
        return;
    }
    if (backtrace->depth == GORO_BACKTRACE_DEPTH) {
        struct goro_backtrace_call *outer = end - GORO_OUTER_CALLS;
        backtrace->omitted += outer->count;
        memmove(outer, outer + 1, (GORO_OUTER_CALLS - 1) * sizeof *outer);
        backtrace->depth--;
    }
    backtrace->calls[backtrace->depth++] = (struct goro_backtrace_call){address, 1};
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *argument) {
    struct walk *walk = argument;
    struct goro_backtrace *backtrace = walk->backtrace;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    if (!address || ++walk->frames > MAX_FRAMES)
        return _URC_END_OF_STACK;
    if (walk->origin == AFTER_SIGNAL && interrupted)
        walk->origin = AT_ONCE;
    if (walk->origin == AFTER_INSPECTION &&
        _Unwind_GetRegionStart(frame) == (uintptr_t)goro_context_inspect) {
        walk->origin = AT_ONCE;
    } else if (goro_context_is_root(address)) {
        backtrace->complete = true;
        if (backtrace->depth)
            backtrace->calls[--backtrace->depth] =
                (struct goro_backtrace_call){0}; // Drop the runtime's entry function.
        return _URC_END_OF_STACK;
    } else if (walk->origin == AT_ONCE) {
        add_call(backtrace, interrupted ? address : address - 1);
    }
    return _URC_NO_REASON;
}

// The unwinder takes a lock of the loader's, which libc does not free in the child of a fork. So if the fork
// came during a walk, every stack there is empty.
static _Atomic(int) walks;
static bool forked_during_walk;

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    forked_during_walk |= atomic_load(&walks) != 0;
}

static void walk_stack(void *argument) {
    struct walk *walk = argument;
    walk->backtrace->depth = walk->backtrace->omitted = 0;
    walk->backtrace->complete = false;
    if (forked_during_walk)
        return;
    atomic_fetch_add(&walks, 1);
    _Unwind_Backtrace(visit_frame, walk);
    atomic_fetch_sub(&walks, 1);
}

void goro_backtrace_here(struct goro_backtrace *backtrace) {
    walk_stack(&(struct walk){.backtrace = backtrace, .origin = AFTER_SIGNAL});
    if (!backtrace->depth)
        walk_stack(&(struct walk){.backtrace = backtrace, .origin = AT_ONCE});
}

bool goro_is_at_system_call(uintptr_t address) {
#if defined(__x86_64__)
    static const unsigned char instruction[] = {0x0f, 0x05};
#else
    static const unsigned char instruction[] = {0x01, 0x00, 0x00, 0xd4};
#endif
    enum { SIZE = sizeof instruction, SMALLEST_PAGE = 4096 }; // The next page may not be mapped.
    const char *code = (const char *)address;
    size_t offset = address % SMALLEST_PAGE;
    return (offset + SIZE <= SMALLEST_PAGE && memcmp(code, instruction, SIZE) == 0) ||
           (offset >= SIZE && memcmp(code - SIZE, instruction, SIZE) == 0);
}

static bool is_in_loaders_walk(uintptr_t return_address) {
    enum { LONGER_THAN_THE_FUNCTION = 1024 };
    return goro_unsigned_address((const void *)return_address) - (uintptr_t)dl_iterate_phdr <
           LONGER_THAN_THE_FUNCTION;
}

// The lock's own functions have no names that could be asked for, so this looks for their caller. A stale
// address only puts the walk off.
GORO_UNSANITIZED bool goro_is_at_loaders_lock(const void *signal_context, const struct goro_stack *stack) {
    enum { NEAREST_WORDS = 16 };
    const mcontext_t *registers = &((const ucontext_t *)signal_context)->uc_mcontext;
#if defined(__x86_64__)
    uintptr_t instruction = (uintptr_t)registers->gregs[REG_RIP], link = 0;
    const uintptr_t *words = (const uintptr_t *)registers->gregs[REG_RSP];
#else
    uintptr_t instruction = registers->pc, link = registers->regs[30];
    const uintptr_t *words = (const uintptr_t *)registers->sp;
#endif
    bool found = is_in_loaders_walk(link);
    if ((const char *)words >= stack->bottom)
        for (int i = 0; i < NEAREST_WORDS && (const void *)(words + i) < (const void *)stack->frame; i++)
            found |= is_in_loaders_walk(words[i]);
    return found && !goro_is_at_system_call(instruction);
}

void goro_backtrace_suspended(struct goro_backtrace *backtrace, const void *context) {
    goro_context_inspect(context, walk_stack,
                         &(struct walk){.backtrace = backtrace, .origin = AFTER_INSPECTION});
}

// A call through a bad pointer faults at an address that the unwinder knows nothing of. This makes the
// registers those of the caller.
static void undo_call(void *argument) {
    mcontext_t *registers = argument;
#if defined(__x86_64__)
    registers->gregs[REG_RIP] = *(greg_t *)registers->gregs[REG_RSP] - 1;
    registers->gregs[REG_RSP] += sizeof(greg_t);
#else
    registers->pc = registers->regs[30] - 4;
#endif
}

void goro_backtrace_failure(struct goro_backtrace *backtrace, void *signal_context) {
    static mcontext_t true_registers; // There is one reporter, and it may be short of stack.
    struct walk walk = {.backtrace = backtrace, .origin = signal_context ? AFTER_SIGNAL : AT_ONCE};
    goro_attempt(walk_stack, &walk);
    if (backtrace->depth || !signal_context)
        return;
    mcontext_t *registers = &((ucontext_t *)signal_context)->uc_mcontext;
    true_registers = *registers;
    goro_attempt(undo_call, registers);
    walk.origin = AFTER_SIGNAL;
    goro_attempt(walk_stack, &walk);
    *registers = true_registers;
}

#if defined(__x86_64__)
void goro_backtrace_copy(struct goro_backtrace *backtrace, uintptr_t *copy, size_t size,
                         uintptr_t stack_pointer, uintptr_t program_counter) {
    for (size_t i = 0; i < size / sizeof *copy; i++)
        if (copy[i] - stack_pointer < size) // It may be a saved frame pointer.
            copy[i] += (uintptr_t)copy - stack_pointer;

    // The unknown registers point at a decoy. A frame that is found through one of them, or through a word
    // below one, has a return address of 0, which ends the walk.
    enum { BELOW = 16, ZEROES = 64 };
    static_assert((BELOW + ZEROES) * sizeof *copy + sizeof(struct goro_saved_context) <= GORO_COPY_HEADROOM,
                  "the decoy and the context fit");
    uintptr_t *words = memset((char *)copy - GORO_COPY_HEADROOM, 0, GORO_COPY_HEADROOM);
    uintptr_t decoy = (uintptr_t)(words + BELOW);
    for (size_t i = 0; i < BELOW; i++)
        words[i] = (uintptr_t)(words + BELOW + ZEROES / 4);

    struct goro_saved_context *context = (struct goro_saved_context *)copy - 1;
    context->r15 = context->r14 = context->r13 = context->r12 = decoy;
    context->argument = context->frame_pointer = decoy;
    context->resume = (void (*)(void))program_counter;
    goro_backtrace_suspended(backtrace, context);
}
#else
// The return address may be in a register, and signed ones hold only at their own address.
void goro_backtrace_copy(struct goro_backtrace *backtrace, uintptr_t *copy, size_t size,
                         uintptr_t stack_pointer, uintptr_t program_counter) {
    (void)copy, (void)size, (void)stack_pointer;
    *backtrace = (struct goro_backtrace){.depth = 1, .calls = {{program_counter - 1, 1}}};
}
#endif
