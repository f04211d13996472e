// Signals as the kernel itself treats them.
#pragma once

#include "os/errors.h"

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

// ThreadSanitizer replaces sigaction. It puts off each handler until the interrupted goroutine next calls
// libc, which one that parks may never do. glibc's other name for the function gets past it.
#ifdef __GLIBC__
int goro_libc_sigaction(int, const struct sigaction *, struct sigaction *) __asm__("__sigaction");
#else
#define goro_libc_sigaction sigaction
#endif

// As sigaction, giving 0 or a negative error. A handler set this way must call nothing that a sanitizer
// intercepts.
static inline int goro_signal_action(int signo, const struct sigaction *action, struct sigaction *earlier) {
    GORO_KEEP_ERRNO;
    return goro_libc_sigaction(signo, action, earlier) < 0 ? -errno : 0;
}

// Whether a bad instruction raises it. If it is blocked then, the kernel kills the process and runs no
// handler.
static inline bool goro_is_fault_signal(int signo) {
    return signo == SIGSEGV || signo == SIGBUS || signo == SIGFPE || signo == SIGILL;
}

void goro_fault_signals(sigset_t *set);
void goro_remove_fault_signals(sigset_t *set);

// Call it before raising a signal for its default action. The kernel drops such a signal for the first
// process of a PID namespace, so that exits here, with the status that a shell would give.
void goro_end_if_immune(int signo);

// The kernel uses only the first word of a set.
union goro_signals {
    sigset_t set;
    uint64_t bits;
};

// As pthread_sigmask, giving 0 or a negative error. Its wrapper does not see this, so on a worker the caller
// must put the mask back before it parks.
static inline int goro_signal_mask(int how, const sigset_t *set, sigset_t *earlier) {
    GORO_KEEP_ERRNO;
    return syscall(SYS_rt_sigprocmask, how, set, earlier, sizeof(uint64_t)) < 0 ? -errno : 0;
}
