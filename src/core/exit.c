#include "core/exit.h"

#include "base/cancellation.h"
#include "core/hooks.h"
#include "core/scheduler.h"
#include "os/clock.h"

#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

// The holder of stdout's lock may be blocked for good. While the buffer changes it is not, but on a loaded
// machine the lock is then seldom found free.
#define STILL_STDOUT_TIMEOUT (500 * GORO_MILLISECOND)
#define BUSY_STDOUT_TIMEOUT (5 * GORO_SECOND)

static _Atomic(pid_t) reporting_process;

void goro_forbid_exit(void) {
    store_relaxed(&reporting_process, getpid());
}

static void wait_for_report(void) {
    GORO_FORBID_CANCELLATION;
    while (load_relaxed(&reporting_process) == getpid())
        pause();
}

void goro_begin_exit(void) {
    store_relaxed(&goro_scheduler.exiting, true);
    goro_monitor_wake();
}

bool goro_seize_stdout(void) {
    int64_t began = goro_clock(), changed_at = began;
    size_t buffered = 0;
    for (unsigned step = 0; ftrylockfile(stdout) != 0; goro_backoff(&step)) {
        int64_t now = goro_clock();
        size_t earlier = buffered;
        buffered = __fpending(stdout);
        if (buffered != earlier)
            changed_at = now;
        if (now - changed_at > STILL_STDOUT_TIMEOUT || now - began > BUSY_STDOUT_TIMEOUT)
            return false;
    }
    return true;
}

static void on_exit_call(void) {
    goro_begin_exit();
    wait_for_report();
}

#ifdef __GLIBC__
void lock_stream_list(void) __asm__("_IO_list_lock");
void unlock_stream_list(void) __asm__("_IO_list_unlock");

// fflush(NULL) waits for stdout while it holds the list of streams, which the last flush needs. So the list
// is taken first. Both locks are recursive.
static void seize_streams(int, void *) {
    lock_stream_list();
    if (!goro_seize_stdout())
        unlock_stream_list();
}

// Before 2.38, glibc makes its last flush without the streams' locks, and so can tear or repeat what another
// thread is printing. A libc that takes them needs no help, and would hang on a stream whose holder waited
// for stdout.
//
// Another library's destructor may yet wait for a thread that opens a file or forks, which takes the list. A
// handler that is registered now runs after them all.
static void seize_for_last_flush(void) {
    if (strverscmp(gnu_get_libc_version(), "2.38") < 0 && on_exit(seize_streams, NULL) != 0)
        seize_streams(0, NULL);
}
#else
static void seize_for_last_flush(void) {} // musl takes the locks.
#endif

// Runs after the program's exit handlers and destructors, which may wait for goroutines that print, and
// before libc flushes its streams.
static __attribute__((destructor(101))) void before_last_flush(void) {
    wait_for_report();
    if (load_relaxed(&goro_running)) {
        goro_hook_ending();
        seize_for_last_flush();
    }
}

void goro_prepare_for_exit(void) {
    (void)atexit(on_exit_call);
}
