// Reading and writing a terminal without blocking, whatever its O_NONBLOCK flag says.
#pragma once

#include "io/input.h"
#include "io/operation.h"

// One attempt, which ends when read(2) would under the terminal's VMIN and VTIME.
ssize_t goro_terminal_read(struct goro_operation *operation, struct goro_input *input);

// How many of `bytes` a terminal that polls writable is sure to take without blocking.
size_t goro_terminal_room(struct goro_fd *fd, const char *bytes, size_t size);
