// These go through syscall(): libc's wrappers are cancellation points, and ThreadSanitizer takes them for
// synchronisation, which would hide the program's races.
#include "os/epoll.h"

#include "os/descriptor.h"
#include "os/errors.h"

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

int goro_epoll_open(void) {
    GORO_KEEP_ERRNO;
    return goro_own_descriptor(syscall(SYS_epoll_create1, EPOLL_CLOEXEC));
}

void goro_epoll_close(int queue) {
    GORO_KEEP_ERRNO;
    syscall(SYS_close, queue);
}

static int control(int queue, int operation, int descriptor, struct epoll_event *event) {
    GORO_KEEP_ERRNO;
    return syscall(SYS_epoll_ctl, queue, operation, descriptor, event) < 0 ? -errno : 0;
}

int goro_epoll_register(int queue, int descriptor, unsigned events, void *data, bool known) {
    struct epoll_event event = {.events = EPOLLET, .data.ptr = data};
    if (events & GORO_READABLE)
        event.events |= EPOLLIN | EPOLLRDHUP | EPOLLPRI;
    if (events & GORO_WRITABLE)
        event.events |= EPOLLOUT;
    int error = control(queue, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, descriptor, &event);
    if (error == -ENOENT || error == -EEXIST)
        error = control(queue, known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor, &event);
    return error;
}

void goro_epoll_forget(int queue, int descriptor) {
    control(queue, EPOLL_CTL_DEL, descriptor, NULL);
}

int goro_epoll_add_silent(int queue, int descriptor) {
    return control(queue, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){0});
}

void goro_epoll_report_once(int queue, int descriptor) {
    control(queue, EPOLL_CTL_MOD, descriptor, &(struct epoll_event){.events = EPOLLOUT | EPOLLONESHOT});
}

static unsigned translate(uint32_t events) {
    if (events & (EPOLLERR | EPOLLHUP))
        return GORO_READABLE | GORO_WRITABLE | GORO_IRREGULAR;
    return (events & EPOLLIN ? GORO_READABLE : 0) | (events & EPOLLOUT ? GORO_WRITABLE : 0) |
           (events & (EPOLLRDHUP | EPOLLPRI) ? GORO_READABLE | GORO_IRREGULAR : 0);
}

int goro_epoll_take(int queue, struct goro_edge *events) {
    GORO_KEEP_ERRNO;
    struct epoll_event taken[GORO_EVENT_BATCH];
    long count = syscall(SYS_epoll_pwait, queue, taken, GORO_EVENT_BATCH, 0, NULL, 0);
    for (long i = 0; i < count; i++)
        events[i] = (struct goro_edge){taken[i].data.ptr, translate(taken[i].events)};
    return count < 0 ? 0 : (int)count;
}
