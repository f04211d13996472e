// Finding out what a descriptor of the program's is.
#include "io/fd.h"
#include "io/system.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <termios.h>

enum { MEMORY_DEVICES = 1 }; // The major number of /dev/null, /dev/random, /dev/kmsg and the like.

static enum goro_fd_kind kind_of(int number, mode_t mode) {
    if (S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode))
        return GORO_FD_FILE;
    if (S_ISFIFO(mode))
        return GORO_FD_PIPE;
    if (S_ISCHR(mode) && goro_system(tcgetattr(number, &(struct termios){0})) == 0)
        return goro_system(ioctl(number, TIOCGPTN, &(unsigned){0})) == 0 ? GORO_FD_MASTER : GORO_FD_TERMINAL;
    if (!S_ISSOCK(mode))
        return GORO_FD_DEVICE;
    if (goro_socket_option(number, SO_TYPE) != SOCK_STREAM)
        return GORO_FD_MESSAGES;
    return goro_socket_option(number, SO_PROTOCOL) == IPPROTO_TCP ? GORO_FD_TCP : GORO_FD_STREAM;
}

static struct goro_fd_traits traits_of(int number, const struct stat *status, int flags) {
    if (flags & O_PATH)
        return (struct goro_fd_traits){.kind = GORO_FD_FILE, .refused = GORO_READABLE | GORO_WRITABLE};
    struct goro_fd_traits traits = {.kind = kind_of(number, status->st_mode),
                                    .blocking = !(flags & O_NONBLOCK)};
    if ((flags & O_ACCMODE) != O_RDWR)
        traits.refused = (flags & O_ACCMODE) == O_RDONLY ? GORO_WRITABLE : GORO_READABLE;
    traits.always_writable =
        traits.kind == GORO_FD_FILE || (S_ISCHR(status->st_mode) && major(status->st_rdev) == MEMORY_DEVICES);
    return traits;
}

int go_fd_adopt(go_fd **out, int raw_fd) {
    *out = NULL;
    struct stat status;
    int flags = goro_system(fcntl(raw_fd, F_GETFL));
    int error = flags < 0 ? flags : goro_system(fstat(raw_fd, &status));
    if (error)
        return error;
    goro_recover_if_forked();
    struct goro_poll_record *record = goro_poll_record_of(raw_fd);
    if (record && load_relaxed(&record->owned) && !load_relaxed(&record->inherited))
        return -EEXIST;

    struct goro_fd *fd;
    if ((error = goro_fd_new(&fd, raw_fd, traits_of(raw_fd, &status, flags))))
        return error;
    store_relaxed(&fd->exposed, true);
    store_relaxed(&fd->ever_exposed, true);
    if (fd->traits.kind == GORO_FD_TCP)
        goro_system(getpeername(raw_fd, &fd->peer.any, &(socklen_t){sizeof fd->peer}));
    return goro_fd_give(out, fd, 0);
}
