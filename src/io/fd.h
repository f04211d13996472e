// A go_fd, and the three counts that keep its parts alive.
//
//   references  The program's and its readers'. The last one closes the handle, and ends it.
//   holds       Keep the memory: one for all the references, and one for each call under way.
//   uses        Keep the number: one around each attempt, and never across the wait for an edge. None begins
//               once the handle is closed, and the last to end closes the descriptor.
//
// So a closed handle wakes its waiters and gives its number back at once, yet no system call can reach the
// number's next owner.
#pragma once

#include "events/poll_record.h"
#include "memory/handle.h"
#include "sched/enter.h"

#include <goro/io.h>

#include <netinet/in.h>

enum goro_fd_kind : uint8_t {
    GORO_FD_FILE,     // Always ready, as far as the kernel will say.
    GORO_FD_PIPE,     // Its writes raise SIGPIPE.
    GORO_FD_TERMINAL, // Its settings say when a read ends.
    GORO_FD_MASTER,   // Of a pseudo-terminal. The settings that it reports are those of the other side.
    GORO_FD_DEVICE,   // An eventfd, /dev/null and so on.
    GORO_FD_STREAM,   // A stream socket other than TCP.
    GORO_FD_TCP,      // The one kind whose short read shows that nothing is left.
    GORO_FD_MESSAGES, // A socket that keeps the bounds of messages.
};

struct goro_fd_traits {
    enum goro_fd_kind kind;
    uint8_t refused;      // GORO_READABLE and GORO_WRITABLE, if it is not open for that.
    bool always_writable; // It has no room to wait for, whatever poll(2) says.
    bool blocking;        // It lacked O_NONBLOCK when it was adopted.
    bool tuned;           // The library made it, and chooses its options. Connections inherit a listener's.
};

// The reading or the writing half. One call at a time has it.
struct goro_side {
    // Under the handle's lock.
    struct goro_list queue;    // Calls that wait to have it.
    _Atomic(go_time) deadline; // Only the call that has the side watches it. The others fail in their turn.
    bool taken;

    // Written by the call that has it.
    bool drained;      // The last attempt took all there was.
    bool must_poll;    // The kernel has refused RWF_NOWAIT.
    uint32_t edges;    // The poll record's count before that attempt.
    _Atomic(int) kept; // Why the last call was cut short: an error, GORO_KEPT_END or 0.
};

enum { GORO_KEPT_END = 1 };

union goro_ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

// The acceptor is a goroutine that makes an accept which may block, so that the caller can give up.
enum goro_accept_state : uint8_t {
    GORO_ACCEPT_IDLE,
    GORO_ACCEPT_RUNNING, // An acceptor has been started.
    GORO_ACCEPT_KEPT,    // A result waits. The next accept or the close takes it, by making the state IDLE.
};

struct goro_accept {
    int number; // The connection, or an error.
    go_addr peer;
    struct goro_machine *machine; // The acceptor's, around its system call. Under the handle's lock.
};

struct goro_fd {
    struct goro_lock lock;
    _Atomic(uintptr_t) seal;
    struct goro_poll_record *record; // go_fd_close and a new deadline end its waits by counting an edge.
    int number;
    struct goro_fd_traits traits;
    _Atomic(bool) exposed; // The program has had the number since a read last looked at the socket's options.
    _Atomic(bool) ever_exposed; // So others may hold the descriptor, and change its flags.
    _Atomic(uint32_t) uses;     // With GORO_FD_CLOSED.
    _Atomic(uint32_t) holds;
    _Atomic(uint64_t) references;

    struct goro_side reading, writing;
    bool filled, counts_input;     // The reader's, on TCP: its last read filled the buffer; TCP_INQ is on.
    bool has_low_water;            // Likewise: SO_RCVLOWAT is set, so a little input brings no edge.
    _Atomic(uint32_t) streak;      // System calls since one of them had to wait.
    _Atomic(uint32_t) write_phase; // Odd from before a write's system call until its error is in `broken`.
    _Atomic(int) broken;           // What ended the connection. The kernel tells only one call.

    union goro_ip_address peer;    // AF_UNSPEC unless it is a connection over IP.
    struct goro_socket_file *file; // What a Unix listener removes when it closes.
    struct goro_accept *accept;    // NULL until the first.
    // Leaving IDLE publishes `accept`, and KEPT its result.
    _Atomic(enum goro_accept_state) accept_state;
};

#define GORO_FD_CLOSED (1U << 31)

GORO_HAS_SEAL(struct goro_fd);

// What a live handle stands for, or NULL for NULL. The macro panics in the name of its caller.
GORO_INLINE struct goro_fd *goro_fd_for(go_fd *handle, const char *call) {
    goro_recover_if_forked();
    return handle ? goro_live_object(handle, GORO_HANDLE_DESCRIPTOR, call) : NULL;
}

#define goro_fd_of(handle) goro_fd_for(handle, __func__)

// Ends a call that makes a go_fd: gives the program `fd`, unless there is an error, which it returns.
GORO_INLINE int goro_fd_give(go_fd **out, struct goro_fd *fd, int error) {
    *out = error ? NULL : goro_handle_of(fd);
    return error;
}

// Wraps `number`, which stays the caller's on failure. 0 or -ENOMEM.
int goro_fd_new(struct goro_fd **out, int number, struct goro_fd_traits traits);

// Notes the path that a Unix listener has just bound. 0 or -ENOMEM.
int goro_fd_own_path(struct goro_fd *fd, const char *path);

GORO_INLINE bool goro_fd_closed(struct goro_fd *fd) {
    return load_acquire(&fd->uses) & GORO_FD_CLOSED;
}

GORO_INLINE bool goro_fd_is_socket(const struct goro_fd *fd) {
    return fd->traits.kind >= GORO_FD_STREAM;
}

GORO_INLINE bool goro_fd_is_connection(const struct goro_fd *fd) {
    return fd->traits.kind == GORO_FD_STREAM || fd->traits.kind == GORO_FD_TCP;
}

GORO_INLINE struct goro_side *goro_fd_side(struct goro_fd *fd, unsigned direction) {
    return direction == GORO_READABLE ? &fd->reading : &fd->writing;
}

// Whether the caller now has the result that was kept.
GORO_INLINE bool goro_fd_take_accepted(struct goro_fd *fd) {
    return atomic_compare_exchange_strong(&fd->accept_state, &(enum goro_accept_state){GORO_ACCEPT_KEPT},
                                          GORO_ACCEPT_IDLE);
}

// These are called outside the runtime.

GORO_INLINE void goro_fd_hold(struct goro_fd *fd) {
    atomic_fetch_add_explicit(&fd->holds, 1, memory_order_relaxed);
}
void goro_fd_drop(struct goro_fd *fd);

// Drops a reference of the given sort. `fd` may be NULL.
void goro_fd_release(struct goro_fd *fd, uint64_t reference);

// 0, after which the number is the handle's until goro_fd_end_use; -EBADF; or -EINVAL for NULL. Ending the
// last use of a closed handle gives the result of close(2).
int goro_fd_begin_use(struct goro_fd *fd);
int goro_fd_end_use(struct goro_fd *fd);
