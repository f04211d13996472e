// What listening and dialling share.
#pragma once

#include "io/fd.h"

// A non-blocking socket with Go's options for its kind. 0 or a negative error.
int goro_socket_open(struct goro_fd **out, int family, int type);

// No Nagle delay, and keep-alives.
void goro_socket_tune(int number);

// Sees that a connection has those options as its listener has them.
void goro_socket_inherit(int connection, int listener);

// A socket works without any of the options that the library sets, so a refusal is passed over.
void goro_socket_set(int number, int level, int name, int value);

// goro_status_flags, with no system call for a socket whose flags nobody else can reach: the library made it,
// the program has never had its number, and the process has not forked.
int goro_socket_flags(struct goro_fd *fd);

// Wraps a new non-blocking socket, which stays the caller's on failure.
int goro_socket_wrap(struct goro_fd **out, int number, enum goro_fd_kind kind);

// bind(2) and connect(2), with errors that name their cause. From connect, -EAGAIN is a Unix listener's full
// backlog.
int goro_socket_bind(int number, const go_addr *address);
int goro_socket_connect(int number, const go_addr *address);

// `to` in the form in which the socket can send to it.
go_addr goro_socket_destination(int number, const go_addr *to);

// Remembers the peer if it is an IP address.
void goro_socket_set_peer(struct goro_fd *fd, const go_addr *peer);

// The kernel's word on the socket's own address, or on its peer's.
int goro_socket_name(struct goro_fd *fd, bool remote, go_addr *out);
