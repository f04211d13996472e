#include "injection.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { OUTAGE = 4, GUARD_INSTALL = 102, PROCESS_MADVISE = 440 };

static struct fault {
    const char *name;
    bool numbered;
    long first, last;
    atomic_long calls;
} faults[4];

__attribute__((constructor(101))) static void read_faults(void) {
    static char list[128];
    strncpy(list, getenv("FAIL") ? getenv("FAIL") : "", sizeof list - 1);
    char *rest = list;
    for (struct fault *fault = faults; rest && fault < faults + sizeof faults / sizeof *faults; fault++) {
        char *number = strsep(&rest, ",");
        fault->name = strsep(&number, ":");
        fault->numbered = number != NULL;
        fault->first = number ? strtol(number, &number, 10) : 1;
        fault->last = !number || *number == '+' ? LONG_MAX : fault->first + (*number == '*' ? OUTAGE - 1 : 0);
    }
}

static atomic_bool exiting;

__attribute__((destructor)) void stop_injecting(void) {
    exiting = true;
}

static bool should_fail(const char *name) {
    for (struct fault *fault = faults; fault < faults + sizeof faults / sizeof *faults; fault++) {
        if (exiting || !fault->name || strcmp(fault->name, name) != 0)
            continue;
        long call = ++fault->calls;
        if (call < fault->first || call > fault->last)
            continue;
        if (call == fault->first && fault->numbered &&
            write(STDERR_FILENO, INJECTED_TEXT "\n", sizeof INJECTED_TEXT) < 0)
            abort();
        return true;
    }
    return false;
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses the names.
#define WRAP(type, function, parameters, arguments, fault, error, failure) \
    type __real_##function parameters;                                     \
    type __wrap_##function parameters {                                    \
        if (!should_fail(fault))                                           \
            return __real_##function arguments;                            \
        errno = error;                                                     \
        return failure;                                                    \
    }

WRAP(void *, malloc, (size_t size), (size), "malloc", ENOMEM, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), "malloc", ENOMEM, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), "malloc", ENOMEM, NULL)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), "malloc", ENOMEM, NULL)
WRAP(void *, mmap, (void *at, size_t size, int protection, int flags, int file, off_t offset),
     (at, size, protection, flags, file, offset), "mmap", ENOMEM, MAP_FAILED)
WRAP(int, munmap, (void *at, size_t size), (at, size), "munmap", ENOMEM, -1)
WRAP(int, mprotect, (void *at, size_t size, int protection), (at, size, protection), "mprotect", ENOMEM, -1)
WRAP(int, madvise, (void *at, size_t size, int advice), (at, size, advice),
     advice == GUARD_INSTALL ? "guard" : "madvise", EINVAL, -1)
WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *with),
     (thread, attributes, run, with), "pthread_create", errno, EAGAIN)
WRAP(int, timer_create, (clockid_t clock, struct sigevent *event, timer_t *timer), (clock, event, timer),
     "timer_create", EAGAIN, -1)
WRAP(int, eventfd, (unsigned count, int flags), (count, flags), "eventfd", EMFILE, -1)
WRAP(int, socket, (int family, int type, int protocol), (family, type, protocol), "socket", EMFILE, -1)
WRAP(int, accept4, (int listener, void *peer, socklen_t *length, int flags), (listener, peer, length, flags),
     "accept", EMFILE, -1)

long __real_syscall(long number, ...);

// Like libc's, it takes six arguments whatever the caller passed.
__attribute__((no_sanitize("address"))) long __wrap_syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);

    static const struct {
        long number;
        const char *name;
        int error;
    } calls[] = {{SYS_membarrier, "membarrier", ENOSYS},
                 {SYS_eventfd2, "eventfd", EMFILE},
                 {SYS_epoll_create1, "epoll_create", EMFILE},
                 {SYS_epoll_ctl, "epoll_ctl", ENOSPC},
                 {SYS_accept4, "accept", EMFILE},
                 {PROCESS_MADVISE, "madvise", ENOMEM}};
    bool is_guard = number == PROCESS_MADVISE && (int)words[3] == GUARD_INSTALL;
    bool cannot_fail = number == SYS_epoll_ctl && (int)words[1] != EPOLL_CTL_ADD; // Only adding needs room.
    for (size_t i = 0; i < sizeof calls / sizeof *calls && !cannot_fail; i++) {
        if (calls[i].number == number && should_fail(is_guard ? "guard" : calls[i].name)) {
            errno = calls[i].error;
            return -1;
        }
    }
    return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
