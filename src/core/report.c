#include "core/report.h"

#include "base/cancellation.h"
#include "base/fork.h"
#include "core/exit.h"
#include "core/hooks.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static _Atomic(pthread_t) reporter;

bool goro_is_reporter(void) {
    return pthread_equal(load_relaxed(&reporter), pthread_self());
}

// In one piece, and longer than goro_print allows.
static void print_headline(const char *prefix, const char *message) {
    struct iovec parts[] = {
        {(char *)prefix, strlen(prefix)}, {": ", 2}, {(char *)message, strlen(message)}, {"\n", 1}};
    (void)!writev(STDERR_FILENO, parts, sizeof parts / sizeof *parts);
}

// Nothing more may be printed, but the lock cannot be kept: fflush(NULL) would wait for it with libc's list
// of streams held, and finding the functions' names opens files. So the descriptor is turned to nowhere. A
// copy keeps its reader from seeing the end too soon.
static void flush_stdout_for_last_time(void) {
    if (!goro_seize_stdout())
        return;
    (void)fflush(stdout);
    int number = fileno(stdout);
    if (number < 0 || number == STDERR_FILENO || fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) < 0)
        return;
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    // ThreadSanitizer would take libc's dup3 for a race with the descriptor's users.
    if (nowhere >= 0 && syscall(SYS_dup3, nowhere, number, 0) >= 0)
        funlockfile(stdout);
}

void goro_report(const char *prefix, const char *message, bool all, void *signal_context) {
    goro_forbid_cancellation();
    if (goro_is_reporter()) // The report itself has failed.
        return;
    if (!atomic_compare_exchange_strong(&reporter, &(pthread_t){0}, pthread_self()))
        for (;;)
            pause();
    goro_forbid_exit();
    goro_begin_exit();
    flush_stdout_for_last_time();
    print_headline(prefix, message);
    goro_hook_ending();
    goro_hook_print_stacks(all, signal_context);
    goro_hook_print_seed();
}

void goro_die(const char *prefix, const char *message) {
    goro_report(prefix, message, false, NULL);
    _exit(2);
}

void goro_die_with_all(const char *message) {
    goro_report("fatal error", message, true, NULL);
    _exit(2);
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    store_relaxed(&reporter, (pthread_t){0});
}
