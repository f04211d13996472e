// What listening and dialling share.
#pragma once

#include "io/fd.h"

// A non-blocking socket with Go's options for its kind. 0 or a negative error.
int goro_socket_open(go_fd **out, int family, int type);

// No Nagle delay, and keep-alives.
void goro_socket_tune(int number);

// A socket works without any of the options that the library sets, so a refusal is passed over.
void goro_socket_set(int number, int level, int name, int value);

// Wraps a non-blocking socket, or closes it on failure.
int goro_socket_wrap(go_fd **out, int number, enum goro_fd_kind kind);

// Remembers the peer if it is an IP address.
void goro_socket_set_peer(go_fd *fd, const go_addr *peer);

// The socket's own address.
int goro_socket_name(go_fd *fd, go_addr *out);
