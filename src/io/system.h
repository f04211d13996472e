// System calls in src/io are made outside the runtime, between parks, and must leave errno alone.
#pragma once

#include "base/compiler.h"
#include "core/cancellation.h"
#include "os/memory.h"

#include <goro/base.h>

#include <fcntl.h>
#include <sys/types.h>

// The result of `call`, or its errno negated. A call that a signal interrupts is repeated. It is no
// cancellation point.
#define goro_system(call)                                   \
    __extension__({                                         \
        GORO_POSTPONE_CANCELLATION;                         \
        int *errno_ = go_errno_location(), kept_ = *errno_; \
        typeof(call) result_;                               \
        while ((result_ = (call)) < 0 && *errno_ == EINTR)  \
            continue;                                       \
        if (result_ < 0)                                    \
            result_ = -*errno_;                             \
        *errno_ = kept_;                                    \
        result_;                                            \
    })

GORO_INLINE size_t goro_at_most(size_t size, size_t limit) {
    return size < limit ? size : limit;
}

// A descriptor of the library's own (os/descriptor.h), or a negative error.
int goro_open_socket(int family, int type);

// Closes `number`, which is gone whatever the result.
int goro_close(int number);

// Those of poll(2)'s `events` that `number` has now, with POLLERR and POLLHUP; or a negative error.
int goro_ready_now(int number, int events);

// The flags of F_GETFL, which another holder of the descriptor may change at any time; or 0.
int goro_status_flags(int number);

// FIONREAD, or 0 if the kernel refuses.
int goro_unread_bytes(int number);

// The value of a SOL_SOCKET option, or 0 if the kernel refuses.
int goro_socket_option(int number, int name);

// Runs a write of `size` bytes for which there is no MSG_NOSIGNAL, and swallows the SIGPIPE that it raises.
ssize_t goro_without_sigpipe(ssize_t (*call)(void *argument), void *argument, size_t size);
