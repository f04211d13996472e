// Deferred calls, panics, recovery and go_exit.
//
// frame->deferred heads one list, latest first, whose entries live on the goroutine's stack. An entry is a
// deferred call or, if it has no call, a go_recover in progress. An entry leaves the list before it runs, so
// it runs once even if it panics.
//
// A panic or go_exit runs the list from the top of the stack, where every entry is still alive and a report
// still shows the culprit. Only a recovery cuts the stack back, with one longjmp that stays on that stack.
//
// frame->recovery is the unwinding under way inside the innermost go_recover, if any. A deferred call that
// panics or exits starts another, which takes over the rest of the list and never returns to the first.
#include "arch/call.h"
#include "base/null.h"
#include "core/report.h"
#include "os/cleanup.h"
#include "sched/run.h"

#include <goro/goroutine.h>
#include <goro/panic.h>

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 1024, REPORTED_PANICS = 4 };

struct unwinding {
    const char *message;              // NULL unless it is a panic.
    const struct unwinding *replaced; // The one whose deferred call panicked.
    bool exiting;                     // go_exit was called, and nothing can undo that.
};

struct recovery {
    go_deferred entry;
    struct goro_frame *frame;
    void *outer_unwinding;
    go_panic_info *info;
    jmp_buf resume;
};

static void run_as_thread_ends(void *entry);

// libc ends a plain thread without a word to goro, so there each entry is also one of its cleanup handlers.
static void push(struct goro_frame *frame, go_deferred *deferred, const go_call *call) {
    deferred->earlier = frame->deferred;
    deferred->call = call;
    deferred->list = &frame->deferred;
    frame->deferred = deferred;
    if (unlikely(frame == &goro_machine()->plain_frame))
        goro_cleanup_push(deferred->cleanup_handler, run_as_thread_ends, deferred);
    else
        *deferred->cleanup_handler = NULL;
}

// Returns false if the entry has already left, as it has when its cleanup attribute runs after it.
static bool take(go_deferred *deferred) {
    if (unlikely(!deferred->list))
        return false;
    *deferred->list = deferred->earlier;
    deferred->list = NULL;
    if (unlikely(*deferred->cleanup_handler))
        goro_cleanup_pop(deferred->cleanup_handler);
    return true;
}

void go_defer_push(go_deferred *deferred, const go_call *call) {
    goro_check_call("go_defer", call);
    push(goro_current_frame(), deferred, call);
}

void go_defer_pop(go_deferred *deferred) {
    if (take(deferred))
        goro_call_invoke(deferred->call);
}

static void run_as_thread_ends(void *entry) {
    go_deferred *deferred = entry;
    struct goro_frame *frame = goro_current_frame();
    frame->recovery = &(struct unwinding){.exiting = true};
    if (take(deferred) && deferred->call)
        goro_call_invoke(deferred->call);
    frame->recovery = NULL;
}

// Ends a full buffer with an ellipsis, between two UTF-8 characters.
static void mark_as_cut(char *text, size_t size) {
    static const char ellipsis[] = "...";
    size_t end = size - sizeof ellipsis;
    while (end > 0 && (text[end] & 0xc0) == 0x80)
        end--;
    memcpy(text + end, ellipsis, sizeof ellipsis);
}

[[noreturn]] static void recover(struct recovery *recovery, const char *message) {
    go_panic_info *info = recovery->info;
    if (info && !memccpy(info->message, message, '\0', sizeof info->message))
        mark_as_cut(info->message, sizeof info->message);
    longjmp(recovery->resume, 1);
}

// Appends the last `count` messages, oldest first, and returns the end of the text.
static char *list_messages(char *text, const struct unwinding *unwinding, int count) {
    if (count > 1 && unwinding->replaced && unwinding->replaced->message)
        text = stpcpy(list_messages(text, unwinding->replaced, count - 1), "\n\tpanic: ");
    return stpcpy(text, unwinding->message);
}

[[noreturn]] static GORO_COLD void die(const struct unwinding *unwinding) {
    char text[REPORTED_PANICS * (MESSAGE_SIZE + sizeof "\n\tpanic: ")];
    list_messages(text, unwinding, REPORTED_PANICS);
    goro_die("panic", text);
}

[[noreturn]] static void unwind(struct goro_frame *frame, struct unwinding *unwinding) {
    frame->recovery = unwinding;
    while (frame->deferred) {
        go_deferred *deferred = frame->deferred;
        if (deferred->call) {
            go_defer_pop(deferred);
        } else if (unwinding->exiting) {
            take(deferred);
            unwinding->message = NULL; // As in Go, the panic is recovered and the exit goes on.
        } else {
            recover(container_of(deferred, struct recovery, entry), unwinding->message);
        }
    }
    frame->recovery = NULL;

    if (unwinding->message)
        die(unwinding);
    if (goro_on_goroutine())
        goro_goroutine_exit();
    pthread_exit(NULL);
}

void go_panic(const char *format, ...) {
    goro_check_pointer("go_panic", "format", format);
    char message[MESSAGE_SIZE];
    int kept_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (length < 0)
        length = snprintf(message, sizeof message, "%s", format);
    if (length >= MESSAGE_SIZE)
        mark_as_cut(message, sizeof message);
    errno = kept_errno;

    struct goro_frame *frame = goro_current_frame();
    const struct unwinding *replaced = frame->recovery;
    unwind(frame, &(struct unwinding){message, replaced, .exiting = replaced && replaced->exiting});
}

void go_exit(void) {
    unwind(goro_current_frame(), &(struct unwinding){.exiting = true});
}

static void end_recovery(struct recovery *recovery) {
    if (take(&recovery->entry))
        recovery->frame->recovery = recovery->outer_unwinding;
}

// Apart from go_recover_call, so that no variable of that function is in doubt after the jump.
static GORO_NOINLINE bool panics(struct recovery *recovery, const go_call *call) {
    if (setjmp(recovery->resume))
        return true;
    goro_call_invoke(call);
    return false;
}

bool go_recover_call(go_panic_info *info, const go_call *call) {
    goro_check_call("go_recover", call);
    struct goro_frame *frame = goro_current_frame();
    // A cleanup, so that a C++ exception passing through also ends the recovery.
    struct recovery recovery __attribute__((cleanup(end_recovery)));
    recovery.frame = frame;
    recovery.outer_unwinding = frame->recovery;
    recovery.info = info;
    frame->recovery = NULL;
    push(frame, &recovery.entry, NULL);
    return panics(&recovery, call);
}
