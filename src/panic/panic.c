// The public calls for deferring, panicking, recovering and exiting. unwinding.c does the work.
#include "arch/call.h"
#include "base/null.h"
#include "panic/message.h"
#include "panic/unwinding.h"
#include "sched/run.h"

#include <goro/goroutine.h>

// These read their caller's frame, which link-time optimisation must not merge with their own.
GORO_NOINLINE void go_defer_push(go_deferred *deferred, const go_call *call) {
    goro_check_call("go_defer", call);
    goro_deferred_push(goro_current_frame(), deferred, call, GORO_CALLER_STACK_POINTER);
}

GORO_NOINLINE void go_panic(const char *format, ...) {
    goro_check_pointer("go_panic", "format", format);
    char message[GORO_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    goro_message_format(message, format, arguments);
    va_end(arguments);
    goro_unwind(message, (struct goro_cursor){GORO_CALLER_FRAME});
}

GORO_NOINLINE void go_exit(void) {
    goro_unwind(NULL, (struct goro_cursor){GORO_CALLER_FRAME});
}

// libc has marked the thread as ending, so that setuid, for one, passes it by. It must run no other
// goroutine.
void goro_exit_for_libc(void) {
    go_lock_thread();
    go_exit();
}

void go_defer_pop(go_deferred *deferred) {
    if (unlikely(deferred->is_unwound))
        goro_run_unwound(deferred);
    else if (goro_deferred_take(deferred))
        goro_call_invoke(deferred->call);
}

bool go_recover_call(go_panic_info *info, const go_call *call) {
    goro_check_call("go_recover", call);
    struct goro_recovery recovery;
    recovery.recovers = true;
    recovery.info = info;
    if (!goro_call_with_recovery(&recovery, call))
        return false;
    if (recovery.is_exiting) // As in Go, a panic on the way is recovered and the exit goes on.
        go_exit();
    return true;
}
