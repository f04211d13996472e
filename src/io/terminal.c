#include "io/terminal.h"

#include "core/now.h"
#include "io/system.h"

#include <termios.h>
#include <unistd.h>

// The kernel buffers a pseudo-terminal's output in multiples of this, and a serial port has more room still.
enum { LEAST_ROOM = 256 };

#define VTIME_UNIT (100 * GO_MS)
#define RECHECK_PAUSE (10 * GO_MS)

// VTIME counts from the start of the read, and again from each byte.
static bool has_timed_out(struct goro_operation *operation, struct goro_input *input, int unread,
                          cc_t vtime) {
    go_time now = goro_now();
    if (!input->timer_end || unread != input->seen) {
        input->timer_end = now + vtime * VTIME_UNIT;
        input->seen = unread;
    }
    operation->retry_time = input->timer_end;
    return now >= input->timer_end;
}

// Whether read(2) would return now, from a terminal that is not in canonical mode and holds `unread` bytes.
static bool is_satisfied(struct goro_operation *operation, struct goro_input *input, int unread,
                         const struct termios *mode) {
    cc_t vmin = mode->c_cc[VMIN], vtime = mode->c_cc[VTIME];
    if (vmin == 0 && vtime == 0)
        return true;
    if (unread > 0 && (unread >= vmin || (size_t)unread >= input->size))
        return true;
    if (vtime == 0 && input->size < vmin) // No edge comes before VMIN bytes.
        operation->retry_time = goro_now() + RECHECK_PAUSE;
    if (vmin > 0 && unread == 0)
        return false;
    // As in the kernel, O_NONBLOCK overrides both settings.
    if (!operation->fd->traits.blocking)
        return unread > 0;
    return vtime > 0 && has_timed_out(operation, input, unread, vtime);
}

ssize_t goro_terminal_read(struct goro_operation *operation, struct goro_input *input) {
    int number = operation->fd->number, events = goro_ready_now(number, POLLIN);
    size_t size = input->size;
    struct termios mode;
    if (events < 0)
        return events;
    if (!(events & POLLHUP) && goro_system(tcgetattr(number, &mode)) == 0 && !(mode.c_lflag & ICANON)) {
        int unread = goro_unread_bytes(number);
        if (!is_satisfied(operation, input, unread, &mode))
            return -EAGAIN;
        if (unread == 0)
            return 0;
        size =
            goro_at_most(size, (size_t)unread); // A read that has filled its buffer does not wait for VMIN.
    } else if (!events) {
        return -EAGAIN;
    }
    return goro_system(read(number, input->buffer, size));
}

// The kernel looks for room again before and after each of these, when it processes output.
static bool is_expanded(char byte) {
    return byte == '\n' || byte == '\r' || byte == '\t' || byte == '\b';
}

size_t goro_terminal_room(struct goro_fd *fd, const char *bytes, size_t size) {
    size = goro_at_most(size, LEAST_ROOM);
    size_t plain = 0;
    while (plain < size && !is_expanded(bytes[plain]))
        plain++;
    struct termios mode;
    if (plain == size || fd->traits.kind == GORO_FD_MASTER || goro_system(tcgetattr(fd->number, &mode)) < 0 ||
        !(mode.c_oflag & OPOST))
        return size;
    return plain > 0 ? plain : 1;
}
