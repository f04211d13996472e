/**
 * @file
 * @brief Sockets, pipes, terminals, files and signals, in blocking style.
 *
 * A call that waits parks the goroutine, or blocks a plain thread. Any number of callers may share a go_fd:
 * reads take turns, and so do writes, so one go_write is never mixed with another.
 *
 * Results below 0 are errors, which go_strerror explains. Beside what the kernel reports, a call on a go_fd
 * can give -EBADF once it is closed, -ETIMEDOUT past its deadline, the error of its context, and -EINVAL for
 * NULL. After its last release, a call panics. A call that makes a go_fd stores it in `*out` with one
 * reference, or stores NULL and returns an error.
 */
#ifndef GORO_IO_H
#define GORO_IO_H

#include "base.h"
#include "chan.h"
#include "select.h"
#include "time.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/types.h>

GORO_BEGIN_DECLS

/** A counted handle on a socket, pipe, terminal or file. */
typedef struct go_fd go_fd;

/** A buffer in front of a #go_fd, for reading lines. */
typedef struct go_reader go_reader;

// Errors

/** Causes that errno has no value for. They are returned negated, as errno values are. */
enum {
    GO_ENETWORK = 5000, /**< The network is unknown, or is the wrong kind for the call. */
    GO_EADDRESS,        /**< The address is not "host:port", "[host]:port" or a path. */
    GO_ENOPORT,         /**< The address has no port. */
    GO_EPORT,           /**< The port is not between 0 and 65535. */
    GO_ESERVICE,        /**< The port is a name that this system does not know. */
    GO_ENOHOST,         /**< The host has no address. */
    GO_EFAMILY,         /**< The host has no address of the network's IP version. */
    GO_ELOOKUP,         /**< The resolver failed; a later attempt may succeed. */
    GO_EIP,             /**< The host is numeric but no IP address, as "127.1" and "10.0.0.010" are. */
    GO_EZONE,           /**< The zone names no interface, or a link-local address has no zone. */
};

/** Describes any result of this library, of either sign. The text is not yours to free. Never blocks. */
GO_API const char *go_strerror(int error);

// Addresses
//
// Networks are "tcp", "udp" (each also with 4 or 6 after it), "unix", "unixgram" and "unixpacket". An IP
// address is "host:port", "[IPv6%zone]:port" or ":port"; the port may be a service name, and 0 asks for a
// free one. IPv4 is four decimal numbers without leading zeros, and "[::ffff:a.b.c.d]" is IPv4 too. A Unix
// address is a path of up to 107 bytes, or "@name" in the abstract namespace. To a listener, an empty address
// is ":0" or a free abstract name.

/** A socket address, as the kernel has it. */
typedef struct go_addr {
    struct sockaddr_storage storage; /**< A `sockaddr_in`, `sockaddr_in6` or `sockaddr_un`. */
    socklen_t length;                /**< The bytes of it in use. */
} go_addr;

/** Room for the text of any address, with its terminator. */
#define GO_ADDR_MAX 128

/**
 * Finds the one address that go_listen_packet() would choose, for go_write_to(). A name is looked up on
 * another goroutine, which a context that is done leaves behind; numeric addresses never block. A look-up
 * that lacks descriptors or memory gives -EMFILE, -ENFILE, -ENOBUFS or -ENOMEM.
 */
GO_API int go_resolve(go_addr *out, go_ctx *ctx, const char *network, const char *address);

/**
 * Writes an address as text that go_dial() takes. An unnamed Unix socket's is empty, and an abstract name is
 * cut at its first zero byte. 0, or -ERANGE if `size` is too small. Never blocks.
 */
GO_API int go_addr_format(const go_addr *address, char *buffer, size_t size);

/** go_addr_format() for the socket's own address; also -EBADF or -ENOTSOCK. Never blocks. */
GO_API int go_local_addr(go_fd *fd, char *buffer, size_t size);

/** go_local_addr() for the peer. That of an IP connection stays known after a reset or a close. */
GO_API int go_remote_addr(go_fd *fd, char *buffer, size_t size);

// Making handles
//
// Descriptors are close-on-exec. TCP connections have no Nagle delay and send keep-alives after 15 seconds.

/**
 * Listens on a stream network. With "tcp", an empty or wildcard host takes both IPv4 and IPv6, and a name its
 * first IPv4 address. Closing a Unix listener removes its path.
 */
GO_API int go_listen(go_fd **out, const char *network, const char *address);

/**
 * Waits for a connection, until the listener's read deadline. When one is pending but the process is out of
 * descriptors or memory, it pauses for 10 ms and gives -EMFILE, -ENFILE, -ENOBUFS or -ENOMEM: the listener
 * and the connection are intact, so call it again.
 */
GO_API int go_accept(go_fd **out, go_fd *listener);

/** go_accept() that gives up when `ctx` is done. */
GO_API int go_accept_ctx(go_fd **out, go_fd *listener, go_ctx *ctx);

/**
 * Connects. An empty host is this machine. It tries each address of a name, starting the next when one fails
 * or has taken 300 ms. If all fail it gives the first error, except that a shortage on this machine comes
 * before any other, and a missing route or IP version after. At a Unix listener whose backlog is full it
 * waits for room. `ctx` bounds the dial, not the connection.
 */
GO_API int go_dial(go_fd **out, go_ctx *ctx, const char *network, const char *address);

/**
 * Binds a datagram socket: "udp", or "unixgram", for which "unix" also stands. A multicast address binds its
 * port on every interface, shared with other such sockets; join the group with setsockopt(2).
 */
GO_API int go_listen_packet(go_fd **out, const char *network, const char *address);

/**
 * Takes over an open descriptor of any kind, and leaves its flags alone. On failure it is still yours;
 * -EEXIST means that another go_fd has it. Deadlines, contexts and go_fd_close() end a wait on anything but a
 * file.
 */
GO_API int go_fd_adopt(go_fd **out, int raw_fd);

/** The descriptor's number, which stays the handle's to close; -EBADF once closed. Never blocks. */
GO_API int go_fd_raw(go_fd *fd);

// Lifetime. None of these parks.

/**
 * Closes the descriptor: waiting and later calls get -EBADF, a second close among them. Safe at any time. If
 * a thread is blocked in the kernel on a file, the number is given back when that call returns.
 */
GO_API int go_fd_close(go_fd *fd);

/** Adds a reference, and returns `fd`, which may be NULL. */
GO_API go_fd *go_fd_retain(go_fd *fd);

/** Drops a reference; the last one closes the descriptor. NULL is fine. */
GO_API void go_fd_release(go_fd *fd);

// Reading and writing
//
// A size above SSIZE_MAX is -EINVAL, and a NULL buffer is -EFAULT unless the size is 0.

/**
 * Waits for up to `size` bytes, and gives their count; 0 at the end of the stream. A connection that was
 * reset never gives 0. A size of 0 returns at once and takes nothing. Otherwise, on a datagram socket it is
 * go_read_from(), and on a blocking terminal it also gives 0 when VMIN and VTIME say so.
 */
GO_API ssize_t go_read(go_fd *fd, void *buffer, size_t size);

/** go_read() that gives up when `ctx` is done. */
GO_API ssize_t go_read_ctx(go_fd *fd, go_ctx *ctx, void *buffer, size_t size);

/**
 * Reads until it has all `size` bytes. Cut short after some, it gives that count, and the next call in the
 * same direction gives the cause: an error, or 0 for the end. Moving the deadline withdraws a timeout. It
 * joins datagrams, and one that goes beyond `size` is lost with -EMSGSIZE; a #go_reader keeps the rest.
 */
GO_API ssize_t go_read_full(go_fd *fd, void *buffer, size_t size);

/** go_read_full() that gives up when `ctx` is done. */
GO_API ssize_t go_read_full_ctx(go_fd *fd, go_ctx *ctx, void *buffer, size_t size);

/**
 * Writes all `size` bytes, and is cut short as go_read_full() is. Writing to a peer that has gone is -EPIPE
 * or -ECONNRESET, and never raises SIGPIPE. On a datagram socket it sends one datagram.
 */
GO_API ssize_t go_write(go_fd *fd, const void *buffer, size_t size);

/** go_write() that gives up when `ctx` is done. */
GO_API ssize_t go_write_ctx(go_fd *fd, go_ctx *ctx, const void *buffer, size_t size);

/**
 * Waits for one datagram. 0 is an empty one; one that did not fit is -EMSGSIZE, with its start in `buffer`.
 * `from` may be NULL. On "unixpacket", 0 is also the end.
 */
GO_API ssize_t go_read_from(go_fd *fd, void *buffer, size_t size, go_addr *from);

/** Sends one datagram, waiting for room. With a null `to` it is go_write(). */
GO_API ssize_t go_write_to(go_fd *fd, const void *buffer, size_t size, const go_addr *to);

/** Shuts down the writing half of a socket: the peer reads to the end, and can still reply. Never blocks. */
GO_API int go_close_write(go_fd *fd);

/**
 * Shuts down the reading half of a socket. A datagram socket has no end, so its reads go on waiting. Never
 * blocks.
 */
GO_API int go_close_read(go_fd *fd);

/**
 * Copies until `from` ends (0) or either side fails (its error), and closes neither. `*copied` gets the bytes
 * written either way; it may be NULL. Each datagram, even an empty one, is written whole as one; a stream
 * becomes datagrams of up to 32 KiB. Bulk traffic to a non-blocking connection goes through a pipe, without
 * entering the process, which takes two more descriptors while they can be had.
 */
GO_API int go_copy(go_fd *to, go_fd *from, int64_t *copied);

// Deadlines

/**
 * Sets both deadlines to a moment, as in `go_now() + GO_SECOND`; 0 clears it. It applies to calls that
 * already wait, and once it has passed every call fails with -ETIMEDOUT until it is moved. A call that
 * began in time is never timed out on input that was already there. 0 or -EBADF. Never blocks.
 */
GO_API int go_set_deadline(go_fd *fd, go_time deadline);

/** go_set_deadline() for reads and accepts. */
GO_API int go_set_read_deadline(go_fd *fd, go_time deadline);

/** go_set_deadline() for writes. */
GO_API int go_set_write_deadline(go_fd *fd, go_time deadline);

// Buffered reading. A reader is for one caller at a time.

/**
 * A reader of lines of up to `limit` bytes; 0 means 64 KiB. It holds a reference to `fd` until it is freed,
 * and its buffer starts at 1 KiB and grows with the traffic. It joins datagrams of any size into one stream.
 * Panics when out of memory.
 */
GO_API go_reader *go_reader_new(go_fd *fd, size_t limit);

/** Frees the reader and what it has buffered; a later call on it panics. NULL is fine. Panics while another
 * call waits on it. */
GO_API void go_reader_free(go_reader *reader);

/**
 * Waits for a line: 1, or 0 at the end. `*line` is terminated, lacks its "\n" or "\r\n", and is yours to read
 * and change until the next call on the reader. `length` may be NULL. The last line needs no newline if the
 * stream ends cleanly. A line above the limit is -EMSGSIZE, and the next call skips the rest of it. After a
 * timeout no input is lost.
 */
GO_API int go_reader_line(go_reader *reader, char **line, size_t *length);

/** go_reader_line() that gives up when `ctx` is done. */
GO_API int go_reader_line_ctx(go_reader *reader, go_ctx *ctx, char **line, size_t *length);

/** go_read(), starting with what is buffered. */
GO_API ssize_t go_reader_read(go_reader *reader, void *buffer, size_t size);

/** go_reader_read() that gives up when `ctx` is done. */
GO_API ssize_t go_reader_read_ctx(go_reader *reader, go_ctx *ctx, void *buffer, size_t size);

/** go_read_full(), starting with what is buffered. */
GO_API ssize_t go_reader_read_full(go_reader *reader, void *buffer, size_t size);

/** go_reader_read_full() that gives up when `ctx` is done. */
GO_API ssize_t go_reader_read_full_ctx(go_reader *reader, go_ctx *ctx, void *buffer, size_t size);

/** The bytes that can be read without touching the descriptor. go_on_readable() does not see them. */
GO_API size_t go_reader_buffered(const go_reader *reader);

// Waiting without reading

/**
 * A case of a select: a read or an accept can make progress now, or the handle is closed. It is
 * level-triggered and ignores deadlines. A NULL handle is never ready.
 */
GO_API go_case go_on_readable(go_fd *fd);

/** go_on_readable() for writing. */
GO_API go_case go_on_writable(go_fd *fd);

/**
 * Waits until a descriptor has one of `events`, POLLIN and POLLOUT, and gives those that are ready, with
 * POLLERR or POLLHUP as poll(2) adds them. Level-triggered, for any number of waiters. The descriptor may be
 * another library's, which must not close it during the wait, or a go_fd's. Errors: the context's, -EBADF,
 * and -EINVAL for other events.
 */
GO_API int go_poll(go_ctx *ctx, int raw_fd, int events);

// Signals

/**
 * Sends `signo` to `ch` each time that it arrives, in place of its earlier handling, even if the program
 * ignores or blocks it. The send never waits, so give the channel a buffer, and stop it before closing it.
 * Holds a reference until go_signal_stop() or go_shutdown(). 0; -EINVAL for a signal that cannot be caught,
 * or a fault such as SIGSEGV; -ENOMEM. Panics for a nil channel.
 */
GO_API int go_signal_notify(go_chan(int) ch, int signo);

/**
 * Ends every subscription of `ch`. The signals that have arrived are sent first, and nothing is once this
 * returns. A signal that is left with no subscriber gets its earlier handling back.
 *
 * A signal has arrived once goro's handler has run for it, as it has when raise() returns. kill() may return
 * sooner. A signal that is still on its way when this is called is either sent or has the earlier handling.
 */
GO_API void go_signal_stop(go_chan(int) ch);

GORO_END_DECLS

#endif
