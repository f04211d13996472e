#include "core/report.h"

#include "base/cancellation.h"
#include "base/fork.h"
#include "core/exit.h"
#include "core/hooks.h"

#include <stdio.h>
#include <string.h>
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

void goro_report(const char *prefix, const char *message, bool all, void *signal_context) {
    goro_forbid_cancellation();
    if (goro_is_reporter()) // The report itself has failed.
        return;
    if (!atomic_compare_exchange_strong(&reporter, &(pthread_t){0}, pthread_self()))
        for (;;)
            pause();
    goro_forbid_exit();
    goro_begin_exit();
    if (goro_seize_stdout())
        (void)fflush(stdout);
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
