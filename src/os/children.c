#include "os/children.h"

#include "os/bell.h"
#include "os/clock.h"
#include "os/errors.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_PAUSE (60 * GORO_SECOND)

// False if there is none. libc's waitid is a cancellation point.
static bool look_at_children(int flags) {
    GORO_KEEP_ERRNO;
    siginfo_t info;
    return syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOWAIT | __WNOTHREAD | __WALL | flags, NULL) ==
               0 ||
           errno == EINTR;
}

bool goro_thread_has_children(void) {
    return look_at_children(WNOHANG);
}

// A child that has ended hides any that still run, and nothing tells when it is collected.
void goro_thread_outlive_children(void) {
    struct goro_bell silent = {0};
    for (int64_t pause = GORO_MILLISECOND; look_at_children(0); pause = goro_min(2 * pause, LONGEST_PAUSE))
        goro_bell_wait(&silent, goro_clock() + pause);
}
