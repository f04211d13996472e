// Attempts on whatever is not a socket: files, pipes, terminals and other devices.
#pragma once

#include "io/input.h"
#include "io/operation.h"

ssize_t goro_device_read(struct goro_operation *operation, struct goro_input *input);
ssize_t goro_device_write(struct goro_fd *fd, const char *bytes, size_t size);
