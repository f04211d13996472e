// An unwinding goes as far as the nearest recovery, or the end of the stack. It alternates two steps:
//
// - It finds the next frame that has destructors or cleanups, and runs the deferred calls of the frames below
//   that from the top of the stack, where all of them are still alive.
// - It lands in that frame. Control comes back when the frame's code resumes the unwinding, ends a
//   `catch (...)` without a rethrow, or calls std::terminate.
//
// With no such frame left, it ends in one longjmp. A panic that nothing will recover never lands, so its
// report still shows the culprit.
//
// frame->recovery is the unwinding under way inside the innermost recovery, if any. A deferred call or
// destructor that panics or exits starts another, which takes over and never returns to the first.
#include "panic/unwinding.h"

#include "arch/call.h"
#include "core/hooks.h"
#include "os/memory.h"
#include "panic/landing.h"
#include "panic/message.h"
#include "sched/run.h"

#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

struct goro_unwinding {
    struct goro_frame *frame;
    struct goro_message message; // It has no text unless it is a panic.
    bool is_exiting;             // go_exit was called, and nothing can undo that.
    bool is_fatal;               // It is a panic that nothing will recover.
    bool ends_in_libc;           // See set_limit.
    bool has_moved, has_landed;
    bool knows_recovery;
    struct goro_recovery *recovery;
    uintptr_t calls_from; // While it runs deferred calls itself: the top of the frame that does.
    struct goro_route route;
    struct goro_landing landing;
};

// An unwinding begins on the stack, and moves before its first landing destroys that place.
struct moved {
    struct goro_unwinding unwinding;
    struct goro_exception exception;
    go_panic_info text;
    bool is_under_way; // The unwinder has come to the frame.
};

// For panics that are about a lack of memory.
enum { RESERVES = 8 };
static struct moved reserves[RESERVES];
static _Atomic(bool) reserve_is_taken[RESERVES];

static struct moved *moved_of(struct goro_unwinding *unwinding) {
    return container_of(unwinding, struct moved, unwinding);
}

// NULL if there is no memory.
static GORO_NOINLINE struct goro_unwinding *move(struct goro_unwinding *unwinding) {
    struct moved *moved = goro_malloc(sizeof *moved);
    for (int i = 0; i < RESERVES && !moved; i++)
        if (!atomic_exchange(&reserve_is_taken[i], true))
            moved = &reserves[i];
    if (!moved)
        return NULL;
    moved->unwinding = *unwinding;
    moved->unwinding.has_moved = true;
    if (unwinding->message.text) {
        goro_message_copy(&moved->text, unwinding->message.text);
        moved->unwinding.message.text = moved->text.message;
    }
    return &moved->unwinding;
}

static void end_landing(struct goro_unwinding *unwinding) {
    if (unwinding->has_landed)
        goro_exception_end(&moved_of(unwinding)->exception);
    unwinding->has_landed = false;
}

static void discard(struct goro_unwinding *unwinding) {
    if (likely(!unwinding || !unwinding->has_moved))
        return;
    int kept_errno = errno;
    end_landing(unwinding);
    size_t index = ((uintptr_t)moved_of(unwinding) - (uintptr_t)reserves) / sizeof *reserves;
    if (index < RESERVES)
        atomic_store(&reserve_is_taken[index], false);
    else
        free(moved_of(unwinding));
    errno = kept_errno;
}

static struct goro_recovery *recovery_of(go_deferred *entry) {
    return container_of(entry, struct goro_recovery, entry);
}

static void run(go_deferred *deferred) {
    goro_deferred_take(deferred);
    if (deferred->call)
        goro_call_invoke(deferred->call);
    else
        discard(recovery_of(deferred)->outer);
}

// The entry's address would do, were it not that AddressSanitizer may keep locals apart from the stack.
static bool is_below(const go_deferred *deferred, uintptr_t stack_pointer) {
    return deferred && deferred->call && deferred->stack_pointer < stack_pointer;
}

// A function's stack pointer may have been a little lower when it deferred the call.
static bool is_in(const go_deferred *deferred, const struct goro_landing *landing) {
    return (uintptr_t)deferred >= landing->bottom && (uintptr_t)deferred < landing->top;
}

// A panic does not run the handlers that libc has, but must not leave them behind.
static void drop_handlers_below(uintptr_t stack_pointer) {
    for (void *handler; goro_libc_unwinds_first() && (handler = goro_latest_program_handler()) &&
                        goro_handler_stack_pointer(handler) < stack_pointer;)
        goro_drop_program_handler(handler);
}

[[noreturn]] static void advance(struct goro_unwinding *unwinding, struct goro_departure from);

[[noreturn]] static void take_back(struct goro_unwinding *unwinding, uintptr_t stack_pointer,
                                   bool is_unexpected) {
    end_landing(unwinding);
    advance(unwinding,
            (struct goro_departure){{.stack_pointer = (const char *)stack_pointer}, is_unexpected});
}

static struct moved *moved_by(struct _Unwind_Exception *exception) {
    return container_of(exception, struct moved, exception.header.common);
}

static _Unwind_Reason_Code at_frame(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                    struct _Unwind_Exception *exception, struct _Unwind_Context *frame,
                                    void *unused) {
    (void)version, (void)actions, (void)kind, (void)unused;
    struct moved *moved = moved_by(exception);
    uintptr_t stack_pointer = goro_stack_pointer_of(frame);
    if (moved->is_under_way)
        take_back(&moved->unwinding, stack_pointer, false);
    moved->is_under_way = stack_pointer == moved->unwinding.landing.bottom;
    return _URC_NO_REASON;
}

static void at_end_of_catch(_Unwind_Reason_Code reason, struct _Unwind_Exception *exception) {
    (void)reason;
    take_back(&moved_by(exception)->unwinding, (uintptr_t)GORO_CALLER_STACK_POINTER, false);
}

// Any thread may get here.
static void at_terminate(void) {
    struct goro_unwinding *unwinding =
        goro_machine() && goro_machine()->current ? goro_current_frame()->recovery : NULL;
    goro_terminate_unless_caused_by(unwinding && unwinding->has_landed ? &moved_of(unwinding)->exception
                                                                       : NULL);
    unwinding->route.expected_from = 0;
    take_back(unwinding, unwinding->landing.top, true);
}

[[noreturn]] static GORO_NOINLINE void land(struct goro_unwinding *unwinding) {
    struct moved *moved = moved_of(unwinding);
    struct goro_landing *landing = &unwinding->landing;
    for (go_deferred *each = unwinding->frame->deferred; is_below(each, landing->top); each = each->earlier)
        each->is_unwound = true;
    drop_handlers_below(landing->bottom);
    unwinding->route.expected_from = landing->top;
    unwinding->has_landed = true;
    moved->is_under_way = false;
    goro_exception_begin(&moved->exception, landing->runtime, landing->catches, at_terminate);
    moved->exception.header.common.exception_cleanup = at_end_of_catch;
    goro_land(landing, &moved->exception.header.common, at_frame);
}

[[noreturn]] static void arrive(struct goro_unwinding *unwinding) {
    struct goro_recovery *recovery = unwinding->recovery;
    bool ends_in_libc = unwinding->ends_in_libc, has_recovery = recovery && !ends_in_libc;
    if (has_recovery) {
        recovery->is_exiting = unwinding->is_exiting;
        recovery->has_message = unwinding->message.text;
        if (recovery->info && unwinding->message.text)
            goro_message_copy(recovery->info, unwinding->message.text);
    }
    unwinding->frame->recovery = NULL;
    discard(unwinding);
    if (has_recovery) {
        drop_handlers_below(recovery->entry.stack_pointer);
        longjmp(recovery->resume, 1);
    }
    goro_abandon_frames();
    if (!goro_on_goroutine())
        pthread_exit(NULL);
    if (ends_in_libc)
        thrd_exit(0); // ThreadSanitizer refuses pthread_exit on a goroutine.
    goro_goroutine_exit();
}

static GORO_NOINLINE void advance(struct goro_unwinding *unwinding, struct goro_departure from) {
    struct goro_frame *frame = unwinding->frame;
    goro_find_landing(&unwinding->route, from, &unwinding->landing);
    if (unlikely(unwinding->landing.bottom) && !unwinding->has_moved) {
        struct goro_unwinding *moved = move(unwinding);
        if (moved)
            unwinding = moved;
        else
            unwinding->landing.bottom = unwinding->landing.top = 0;
    }
    const struct goro_landing *landing = &unwinding->landing;
    frame->recovery = unwinding;
    unwinding->calls_from = (uintptr_t)GORO_CALLER_STACK_POINTER;
    uintptr_t end = landing->bottom ? landing->bottom : unwinding->ends_in_libc ? 0 : UINTPTR_MAX;
    while (is_below(frame->deferred, end) && !is_in(frame->deferred, landing))
        run(frame->deferred);
    unwinding->calls_from = 0;
    if (landing->bottom)
        land(unwinding);
    arrive(unwinding);
}

static struct goro_recovery *nearest_recovery(const struct goro_frame *frame) {
    go_deferred *entry = frame->deferred;
    while (entry && entry->call)
        entry = entry->earlier;
    return entry ? recovery_of(entry) : NULL;
}

static void take_over(struct goro_unwinding *unwinding, struct goro_unwinding *replaced) {
    unwinding->is_exiting |= replaced->is_exiting;
    unwinding->route = replaced->route;
    if (replaced->calls_from) {
        unwinding->route.searched_from = replaced->calls_from;
        unwinding->route.found = replaced->landing;
    }
    if (replaced->is_fatal)
        unwinding->message.replaced = &replaced->message;
    // A fatal panic passes recoveries, and then none is left that would recover.
    unwinding->knows_recovery = replaced->knows_recovery && (!replaced->is_fatal || unwinding->message.text);
    unwinding->recovery = replaced->is_fatal ? NULL : replaced->recovery;
    discard(replaced);
}

// An exit stops at a handler of pthread_cleanup_push, which only libc can run. libc also knows the
// calls that were deferred after it.
static void set_limit(struct goro_unwinding *unwinding) {
    uintptr_t limit = unwinding->recovery ? unwinding->recovery->entry.stack_pointer : UINTPTR_MAX;
    void *handler =
        !unwinding->message.text && goro_libc_unwinds_first() ? goro_latest_program_handler() : NULL;
    unwinding->ends_in_libc = handler && goro_handler_stack_pointer(handler) < limit;
    if (unwinding->ends_in_libc)
        limit = goro_handler_stack_pointer(handler);
    if (limit != unwinding->route.limit)
        unwinding->route.searched_from = 0;
    unwinding->route.limit = limit;
    unwinding->route.expects_signal = !unwinding->message.text;
}

void goro_unwind(const char *message, struct goro_cursor from) {
    struct goro_frame *frame = goro_current_frame();
    struct goro_unwinding unwinding = {.frame = frame, .message.text = message, .is_exiting = !message};
    if (frame->recovery)
        take_over(&unwinding, frame->recovery);
    if (!unwinding.knows_recovery)
        unwinding.recovery = nearest_recovery(frame);
    unwinding.knows_recovery = true;
    unwinding.is_fatal = message && !(unwinding.recovery && unwinding.recovery->recovers);
    if (!unwinding.is_fatal) {
        set_limit(&unwinding);
        advance(&unwinding, (struct goro_departure){.at = from});
    }
    frame->recovery = &unwinding;
    while (frame->deferred)
        run(frame->deferred);
    frame->recovery = NULL;
    goro_message_report(&unwinding.message);
}

static void end_recovery(struct goro_recovery *const *recovery) {
    void **list = (*recovery)->entry.list;
    if (goro_deferred_take(&(*recovery)->entry))
        container_of(list, struct goro_frame, deferred)->recovery = (*recovery)->outer;
}

// Apart, so that no variable of its caller's is in doubt after the jump.
static GORO_NOINLINE bool is_ended_early(struct goro_frame *frame, struct goro_recovery *recovery,
                                         const go_call *call) {
    goro_deferred_push(frame, &recovery->entry, NULL, GORO_CALLER_STACK_POINTER);
    if (setjmp(recovery->resume))
        return true;
    goro_call_invoke(call);
    return false;
}

bool goro_call_with_recovery(struct goro_recovery *recovery, const go_call *call) {
    struct goro_frame *frame = goro_current_frame();
    recovery->outer = frame->recovery;
    frame->recovery = NULL;
    // A cleanup, so that a C++ exception passing through also ends the recovery.
    struct goro_recovery *const begun __attribute__((cleanup(end_recovery))) = recovery;
    return is_ended_early(frame, begun, call);
}

// Nothing may come out of a cleanup into the frame that is being left, or the rest of its destructors would
// be lost. So if the call panics or exits, the unwinding under way takes on that purpose.
static void run_latest_within(struct goro_unwinding *unwinding) {
    go_deferred *deferred = unwinding->frame->deferred;
    goro_deferred_take(deferred);
    go_panic_info *text = &moved_of(unwinding)->text;
    struct goro_recovery recovery;
    recovery.recovers = unwinding->recovery && unwinding->recovery->recovers;
    recovery.info = text;
    // Only libc's ending of the thread gets past the recovery. The cleanup then calls std::terminate, which
    // resumes this unwinding, and the thread must still end.
    bool was_exiting = unwinding->is_exiting;
    unwinding->is_exiting = true;
    bool ended_early = goro_call_with_recovery(&recovery, deferred->call);
    unwinding->is_exiting = was_exiting;
    if (ended_early) {
        unwinding->is_exiting |= recovery.is_exiting;
        unwinding->message.text = recovery.has_message ? text->message : NULL;
    }
}

// Entries that have no cleanup attribute of their own may lie before it.
void goro_run_unwound(go_deferred *last) {
    struct goro_frame *frame = goro_current_frame();
    while (last->list) {
        struct goro_unwinding *unwinding = frame->recovery;
        if (unwinding && unwinding->has_landed)
            run_latest_within(unwinding);
        else
            run(frame->deferred);
    }
}

// A panic in the call cannot undo the thread's end.
static void run_as_thread_ends(void *entry) {
    struct goro_frame *frame = goro_current_frame();
    frame->recovery = &(struct goro_unwinding){.is_exiting = true};
    run(entry);
    goro_abandon_frames();
    frame->recovery = NULL;
}

void goro_show_to_libc(go_deferred *deferred) {
    goro_prepare_unwinder();
    goro_cleanup_push(deferred->cleanup_handler, run_as_thread_ends, deferred);
}
