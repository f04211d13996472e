// Many descriptors, and many waiters on one. Each is an eventfd that gives one read for each unit written.
#include "scaling/scaling.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { SELECTS = 5 };

static go_fd **descriptors;

static int open_counter(void) {
    int number = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (number < 0)
        fail("eventfd", errno);
    return number;
}

static void open_many(long n) {
    descriptors = allocate(n, sizeof(go_fd *));
    for (long i = 0; i < n; i++)
        check("go_fd_adopt", go_fd_adopt(&descriptors[i], open_counter()));
}

static void open_one(ANY_SIZE) {
    open_many(1);
}

static void add_units(go_fd *fd, uint64_t units) {
    check("go_write", go_write(fd, &units, sizeof units));
}

static int take_unit(go_fd *fd, go_ctx *ctx) {
    uint64_t unit;
    ssize_t count = go_read_ctx(fd, ctx, &unit, sizeof unit);
    return count < 0 ? (int)count : 0;
}

static int read_own(long member, go_ctx *ctx) {
    go_set_deadline(descriptors[member], go_now() + GO_HOUR);
    int error = take_unit(descriptors[member], ctx);
    go_fd_release(go_fd_retain(descriptors[member]));
    return error;
}

static void write_to_each(long n) {
    for (long i = 0; i < n; i++)
        add_units(descriptors[scattered(i, n)], 1);
}

static int read_first(ANY_MEMBER, go_ctx *ctx) {
    return take_unit(descriptors[0], ctx);
}

static int read_until_closed(long member, go_ctx *ctx) {
    return read_first(member, ctx) != -EBADF;
}

static int read_until_deadline(long member, go_ctx *ctx) {
    return read_first(member, ctx) != -ETIMEDOUT;
}

static int poll_first(ANY_MEMBER, go_ctx *ctx) {
    int events = go_poll(ctx, go_fd_raw(descriptors[0]), POLLIN);
    return events == POLLIN ? 0 : events;
}

static int select_first(ANY_MEMBER, go_ctx *ctx) {
    go_select(go_on_readable(descriptors[0]), go_on_done(ctx));
    return go_ctx_err(ctx);
}

static void write_unit_by_unit(long n) {
    for (long i = 0; i < n; i++) {
        add_units(descriptors[0], 1);
        go_yield();
    }
}

static void close_first(ANY_SIZE) {
    go_fd_close(descriptors[0]);
}

static void expire_first(ANY_SIZE) {
    go_set_read_deadline(descriptors[0], go_now() + GO_MS);
}

static void move_deadline_often(long n) {
    for (long i = 0; i < n; i++) {
        go_set_read_deadline(descriptors[0], go_now() + GO_HOUR);
        let_others_block();
    }
    add_units(descriptors[0], n);
}

// An item is one case of one select.
static int64_t select_descriptors(long n) {
    open_many(n);
    go_case *cases = allocate(n, sizeof *cases);
    for (long i = 0; i < n; i++)
        cases[i] = go_on_readable(descriptors[i]);
    start_clock();
    int64_t items = 0;
    for (long i = 0; i < SELECTS; i++) {
        go(add_units, descriptors[scattered(i, n)], 1);
        items += take_unit(descriptors[go_select_array(cases, n)], NULL) == 0 ? n : 0;
    }
    free(cases);
    return items;
}

// A descriptor whose number is above n is adopted, waited for and closed, n times.
static int64_t high_descriptor(long n) {
    int counter = open_counter();
    int64_t waits = 0;
    for (long i = 0; i < n; i++) {
        go_fd *fd;
        int number = fcntl(counter, F_DUPFD_CLOEXEC, (int)n);
        if (number < 0)
            fail("fcntl", errno);
        if (i == 0) // The kernel has grown its table, which takes milliseconds.
            start_clock();
        check("go_fd_adopt", go_fd_adopt(&fd, number));
        waits += go_select(go_on_readable(fd), go_on_writable(fd)) == 1;
        go_fd_release(fd);
    }
    close(counter);
    return waits;
}

const struct job descriptor_jobs[] = {
    RELEASED("many-descriptors", DESCRIPTORS, open_many, read_own, write_to_each),
    {"select-descriptors", DESCRIPTORS, .run = select_descriptors},
    {"high-descriptor", DESCRIPTORS, .run = high_descriptor},
    RELEASED("fd-readers", CROWD, open_one, read_first, write_unit_by_unit),
    CANCELLED("fd-readers-leaving", CROWD, open_one, read_first),
    RELEASED("fd-readers-closed", CROWD, open_one, read_until_closed, close_first),
    RELEASED("fd-readers-expiring", CROWD, open_one, read_until_deadline, expire_first),
    RELEASED("fd-deadline-moves", 400, open_one, read_first, move_deadline_often),
    RELEASED("fd-pollers", CROWD, open_one, poll_first, write_unit_by_unit),
    CANCELLED("fd-pollers-leaving", CROWD, open_one, poll_first),
    RELEASED("fd-selects", CROWD, open_one, select_first, write_unit_by_unit),
    CANCELLED("fd-selects-leaving", CROWD, open_one, select_first),
    {0},
};
