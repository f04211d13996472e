// The kernel gives 0 both for an empty message and for the end, so each 0 needs a closer look.
#include "io/message.h"

#include "io/socket.h"
#include "io/system.h"

static ssize_t receive(int number, struct goro_input *input, int flags) {
    go_addr *from = input->from;
    socklen_t length = sizeof from->storage;
    ssize_t size =
        goro_system(recvfrom(number, input->buffer, input->size, MSG_DONTWAIT | MSG_TRUNC | flags,
                             from ? (struct sockaddr *)&from->storage : NULL, from ? &length : NULL));
    if (from && size >= 0)
        from->length = length;
    return size;
}

// No message can arrive any more, and any that remain are empty. A datagram socket has no end, even once its
// reading half is shut down.
static bool has_no_bytes_to_come(int number) {
    int events = goro_ready_now(number, POLLRDHUP);
    return events > 0 && (events & POLLRDHUP) && goro_socket_option(number, SO_TYPE) != SOCK_DGRAM &&
           goro_unread_bytes(number) == 0;
}

// Only a real message has a timestamp, which a call with no room for one reports as truncated. The option
// does not stay on, since it would crowd out the control data of the program's own calls.
static bool holds_message(int number) {
    bool stamps = goro_socket_option(number, SO_TIMESTAMP) || goro_socket_option(number, SO_TIMESTAMPNS);
    if (!stamps)
        goro_socket_set(number, SOL_SOCKET, SO_TIMESTAMP, 1);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1};
    ssize_t size = goro_system(recvmsg(number, &message, MSG_DONTWAIT | MSG_PEEK));
    if (!stamps)
        goro_socket_set(number, SOL_SOCKET, SO_TIMESTAMP, 0);
    return size >= 0 && (message.msg_flags & MSG_CTRUNC);
}

ssize_t goro_message_receive(struct goro_operation *operation, struct goro_input *input) {
    struct goro_fd *fd = operation->fd;
    ssize_t size = input->whole ? receive(fd->number, input, MSG_PEEK) : 0;
    if (size > 0 && (size_t)size > input->size)
        return size;
    if (input->whole && size == 0 && has_no_bytes_to_come(fd->number) && !holds_message(fd->number))
        return goro_end_of_stream(fd);
    if (size >= 0)
        size = receive(fd->number, input, 0);
    if (size > 0)
        return (size_t)size > input->size ? -EMSGSIZE : size;
    if (size == 0 && !input->whole && has_no_bytes_to_come(fd->number))
        return goro_end_of_stream(fd);
    input->empty = size == 0;
    return size;
}
