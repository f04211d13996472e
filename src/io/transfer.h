// Reading and writing, for the rest of src/io.
#pragma once

#include "io/fd.h"
#include "io/input.h"

#include <limits.h>

struct goro_channel;

// 0, or why no call may use this buffer. A size above SSIZE_MAX is most likely a negative result, passed on.
GORO_INLINE int goro_check_buffer(const void *buffer, size_t size) {
    if (unlikely(size > SSIZE_MAX))
        return -EINVAL;
    return unlikely(!buffer && size > 0) ? -EFAULT : 0;
}

// go_read_ctx into a buffer that is not empty, given the context's done channel or NULL.
ssize_t goro_read(struct goro_fd *fd, struct goro_channel *done, struct goro_input *input);

// go_read_full_ctx likewise, when `buffer` already holds its first `moved` bytes.
ssize_t goro_read_rest(struct goro_fd *fd, struct goro_channel *done, void *buffer, size_t size,
                       size_t moved);

// go_write_ctx likewise, or with `to` go_write_to.
ssize_t goro_write(struct goro_fd *fd, struct goro_channel *done, const char *buffer, size_t size,
                   const go_addr *to);
