#pragma once

#include "io/fd.h"

// go_on_readable or go_on_writable. `fd` may be NULL.
go_case goro_fd_case(struct goro_fd *fd, unsigned direction);
