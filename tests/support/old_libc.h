// What tests use that glibc 2.28, and the kernel headers of its day, do not declare.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#if defined(__GLIBC__) && __GLIBC_MINOR__ < 30
static inline pid_t gettid(void) {
    return (pid_t)syscall(SYS_gettid);
}

static inline int tgkill(pid_t process, pid_t thread, int signal) {
    return (int)syscall(SYS_tgkill, process, thread, signal);
}
#endif

// The newer calls have one number on every CPU.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
