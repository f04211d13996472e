#include "runtime/crash.h"

#include "core/exit.h"
#include "core/hooks.h"
#include "core/report.h"
#include "core/scheduler.h"
#include "helpers/caretaker.h"
#include "memory/pool.h"
#include "memory/stack.h"
#include "os/clock.h"
#include "os/errors.h"
#include "os/signal.h"
#include "sched/run.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <unistd.h>

static const struct crash {
    int signal;
    const char *name;
} crashes[] = {
    {SIGSEGV, "SIGSEGV: segmentation violation"},
    {SIGBUS, "SIGBUS: bus error"},
    {SIGFPE, "SIGFPE: arithmetic exception"},
    {SIGILL, "SIGILL: illegal instruction"},
    {SIGABRT, "SIGABRT: abort"},
};

static struct sigaction program_action; // For SIGSEGV.

// For goro_attempt, which only the thread that reports a failure calls.
static sigjmp_buf way_back;
static volatile sig_atomic_t attempting;

static bool is_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

void goro_attempt(void (*function)(void *), void *argument) {
    sigset_t faults, mask;
    goro_fault_signals(&faults);
    pthread_sigmask(SIG_UNBLOCK, &faults, &mask);
    if (!sigsetjmp(way_back, false)) {
        attempting = true;
        function(argument);
    }
    attempting = false;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static bool is_in_guard(const struct goro_goroutine *g, const void *address) {
    const struct goro_stack *stack = g ? g->stack : NULL;
    return stack && (uintptr_t)stack->bottom - 1 - (uintptr_t)address < GORO_GUARD_SIZE;
}

static bool make_current_if_overflowed(struct goro_goroutine *g, void *address) {
    if (!is_in_guard(g, address))
        return true;
    goro_machine()->current = g;
    return false;
}

static void die_if_overflow(const siginfo_t *information, void *context) {
    struct goro_machine *m = goro_machine();
    if (!m || m->role != GORO_MACHINE_WORKER || information->si_code <= 0)
        return;
    // A switch changes `current` before it has left the old stack, so the stack that overflowed inside the
    // runtime may be another goroutine's.
    if (!is_in_guard(m->current, information->si_addr) && load_relaxed(&m->in_runtime))
        goro_each_goroutine(make_current_if_overflowed, information->si_addr);
    struct goro_goroutine *g = m->current;
    if (!is_in_guard(g, information->si_addr))
        return;
    char message[192];
    (void)snprintf(
        message, sizeof message, "stack overflow in goroutine %" PRIu64 ": its stack is %zu KiB; raise %s",
        load_relaxed(&g->id), g->stack->chunk->stack_size >> 10,
        m->own_thread && !g->start_site ? "ulimit -s" : "GORO_STACK_SIZE, or .stack_size in go_with");
    goro_report("fatal error", message, false, context);
    _exit(2);
}

// The signal comes again as the handler returns, so the status and the core file are those of the crash. Even
// a container's first process dies of a fault, once its instruction is tried again.
static void die_on_return(int signal, const siginfo_t *information, ucontext_t *context) {
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    bool recurs = goro_is_fault_signal(signal) && information->si_code > 0 &&
                  !(signal == SIGBUS && information->si_code == BUS_MCEERR_AO);
    if (!recurs)
        goro_end_if_immune(signal);
    sigdelset(&context->uc_sigmask, signal); // A call such as ppoll may have unblocked it only for itself.
    (void)raise(signal);
}

static void report_crash(int signal, const siginfo_t *information, void *context) {
    const struct crash *crash = crashes;
    while (crash->signal != signal)
        crash++;
    char message[96];
    int length = snprintf(message, sizeof message, "%s", crash->name);
    if (information->si_code > 0 && information->si_code != SI_KERNEL)
        (void)snprintf(message + length, sizeof message - (size_t)length, " at address 0x%" PRIxPTR,
                       (uintptr_t)information->si_addr);
    if (!goro_scheduler.forked)
        goro_report("fatal error", message, false, context);
    die_on_return(signal, information, context);
}

static void on_crash(int signal, siginfo_t *information, void *context) {
    if (attempting && goro_is_reporter())
        siglongjmp(way_back, 1);
    if (signal == SIGSEGV)
        die_if_overflow(information, context);
    if (signal != SIGSEGV || !is_handler(&program_action))
        report_crash(signal, information, context);
    else if (program_action.sa_flags & SA_SIGINFO)
        program_action.sa_sigaction(signal, information, context);
    else
        program_action.sa_handler(signal);
}

void goro_catch_crashes(void) {
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) {
        int signal = crashes[i].signal;
        struct sigaction action; // The program's mask and flags stay.
        sigaction(signal, NULL, &action);
        if (signal == SIGSEGV)
            program_action = action;
        else if (action.sa_handler != SIG_DFL)
            continue;
        action.sa_sigaction = on_crash;
        action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
        sigaction(signal, &action, NULL);
    }
}

static void quit(void) {
    goro_report("SIGQUIT", "quit", true, NULL);
    _exit(2);
}

// This thread may hold any lock, so the caretaker reports. A goroutine stays here until its stack has been
// taken, or it would be seen dealing with the EINTR that the signal has caused.
static void on_quit(int signal, siginfo_t *information, void *context) {
    static _Atomic(bool) seen;
    GORO_KEEP_ERRNO;
    if (atomic_exchange(&seen, true) || goro_scheduler.forked ||
        load_relaxed(&goro_scheduler.lacks_helpers)) {
        die_on_return(signal, information, context);
        return;
    }
    goro_forbid_exit();
    goro_caretaker_send(quit);
    struct goro_machine *m = goro_machine();
    if (!goro_on_goroutine() || load_relaxed(&m->in_runtime))
        return;
    for (int64_t deadline = goro_clock() + GORO_SECOND;
         !load_relaxed(&m->inquiry) && goro_clock() < deadline;)
        nanosleep(&(struct timespec){.tv_nsec = GORO_MILLISECOND}, NULL);
    goro_hook_unwind_if_asked(m, true);
}

// A shell script starts background programs with SIGQUIT ignored. So, as in Go, the handler is installed even
// then. A second SIGQUIT has the default effect.
void goro_catch_quit(void) {
    struct sigaction present,
        action = {.sa_sigaction = on_quit, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigaddset(&action.sa_mask, GORO_PREEMPT_SIGNAL);
    if (goro_signal_action(SIGQUIT, NULL, &present) == 0 && !is_handler(&present))
        sigaction(SIGQUIT, &action, NULL);
}
