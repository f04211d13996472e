// Reading a pipe that lacks O_NONBLOCK without blocking, even if another reader is first.
#pragma once

#include <sys/types.h>

// As read(2) with O_NONBLOCK. It passes through the spare pipe, which it leaves open for the next call.
ssize_t goro_pipe_read(int number, char *buffer, size_t size);

// Called as each pipe's handle closes its descriptor, so the spare pipe outlives none that used it.
void goro_spare_pipe_close(void);
