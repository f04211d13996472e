// Reading and writing, for the rest of src/io.
#pragma once

#include "io/fd.h"

struct goro_channel;

// go_read_ctx, given the context's done channel or NULL. For `carries_on`, see goro_operation_carry_on.
ssize_t goro_read(go_fd *fd, struct goro_channel *done, void *buffer, size_t size, bool carries_on);

// go_read_full_ctx likewise, when `buffer` already holds its first `moved` bytes.
ssize_t goro_read_rest(go_fd *fd, struct goro_channel *done, void *buffer, size_t size, size_t moved);
