#include "io/system.h"

#include "os/descriptor.h"
#include "os/errors.h"
#include "os/signal.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

int goro_open_socket(int family, int type) {
    GORO_KEEP_ERRNO;
    return goro_own_descriptor(socket(family, type | SOCK_CLOEXEC, 0));
}

int goro_close(int number) {
    GORO_POSTPONE_CANCELLATION;
    GORO_KEEP_ERRNO;
    return close(number) == 0 || errno == EINTR ? 0 : -errno;
}

int goro_ready_now(int number, int events) {
    struct pollfd polled = {.fd = number, .events = (short)events};
    int result = goro_system(poll(&polled, 1, 0));
    if (result < 0)
        return result;
    return polled.revents & POLLNVAL ? -EBADF : polled.revents;
}

int goro_status_flags(int number) {
    int flags = goro_system(fcntl(number, F_GETFL));
    return flags < 0 ? 0 : flags;
}

int goro_unread_bytes(int number) {
    int count = 0;
    goro_system(ioctl(number, FIONREAD, &count));
    return count;
}

int goro_socket_option(int number, int name) {
    int value = 0;
    goro_system(getsockopt(number, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}));
    return value;
}

static bool sigpipe_is_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE);
}

ssize_t goro_without_sigpipe(ssize_t (*call)(void *argument), void *argument, size_t size) {
    sigset_t sigpipe, earlier;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    goro_signal_mask(SIG_BLOCK, &sigpipe, &earlier);
    bool was_blocked = sigismember(&earlier, SIGPIPE);
    bool was_pending = was_blocked && sigpipe_is_pending();

    ssize_t result = goro_system(call(argument));

    // A reader that leaves in the middle of a write raises it too.
    if (!was_pending && (result == -EPIPE || (result >= 0 && (size_t)result < size)) &&
        sigpipe_is_pending()) {
        // It may be the process's. A write's is the thread's, which merges with this and is taken first.
        pthread_kill(pthread_self(), SIGPIPE);
        goro_system(sigtimedwait(&sigpipe, NULL, &(struct timespec){0}));
    }
    if (!was_blocked)
        goro_signal_mask(SIG_UNBLOCK, &sigpipe, NULL);
    return result;
}
