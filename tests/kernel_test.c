// Kernels that differ from today's Linux. This program stands in for them with its own versions of libc's
// calls, which the environment steers.
#include "support/load.h"
#include "support/scheduling.h"
#include "support/system.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>

int uname(struct utsname *system) {
    int result = (int)syscall(SYS_uname, system);
    if (getenv("RELEASE"))
        snprintf(system->release, sizeof system->release, "%s", getenv("RELEASE"));
    return result;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_THREAD_CPUTIME_ID && getenv("SAMPLED_CLOCK"))
        time->tv_nsec -= time->tv_nsec % (10 * GO_MS);
    return result;
}

static atomic_int alarms_set, options_used;

int timer_settime(timer_t, int, const struct itimerspec *, struct itimerspec *) {
    alarms_set++;
    return 0;
}

CHILD(says_whether_it_sets_alarms) {
    struct load load = {0};
    start_load(&load, spin, go_maxprocs(0));
    assert_eventually(stats().preemptions + stats().loans > 1);
    stop_load(&load);
    fputs(alarms_set ? "alarms" : "none", stderr);
}

#define ALARMS(expected, ...) assert_outcome(run_child(says_whether_it_sets_alarms, __VA_ARGS__), 0, expected)

TEST(no_alarm_is_set_where_it_could_interrupt_a_system_call, RUN_ONCE | NATIVE_ONLY) {
    ALARMS("none", "RELEASE=4.18.0-553.el8");
    ALARMS("none", "RELEASE=5.8.18");
    ALARMS("none", "RELEASE=7.0.0", "SAMPLED_CLOCK=1");
    ALARMS("alarms", "RELEASE=5.16.0");
    ALARMS("alarms", "RELEASE=10.0");
    ALARMS("alarms", "RELEASE=5.4.0", "GORO_PREEMPT=1");
}

static const struct {
    int level, name;
} options[] = {{IPPROTO_TCP, TCP_NODELAY},
               {IPPROTO_TCP, TCP_KEEPIDLE},
               {IPPROTO_TCP, TCP_KEEPINTVL},
               {SOL_SOCKET, SO_KEEPALIVE}};

int getsockopt(int number, int level, int name, void *value, socklen_t *size) {
    options_used++;
    return (int)syscall(SYS_getsockopt, number, level, name, value, size);
}

int setsockopt(int number, int level, int name, const void *value, socklen_t size) {
    options_used++;
    return (int)syscall(SYS_setsockopt, number, level, name, value, size);
}

static int option_of(int number, size_t which) {
    int value = 0;
    getsockopt(number, options[which].level, options[which].name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool forgets_options;

// libc declares accept4 with types of its own.
int stand_in_for_accept(int listener, void *peer, socklen_t *length, int flags) __asm__("accept4");

__attribute__((used)) int stand_in_for_accept(int listener, void *peer, socklen_t *length, int flags) {
    int number = (int)syscall(SYS_accept4, listener, peer, length, flags);
    if (number < 0 || !forgets_options)
        return number;
    int fresh = socket(AF_INET, SOCK_STREAM, 0);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        setsockopt(number, options[i].level, options[i].name, &(int){option_of(fresh, i)}, sizeof(int));
    close(fresh);
    return number;
}

// Returns how many calls the accept spent on options.
static int check_a_connection(go_fd *listener) {
    char address[GO_ADDR_MAX];
    go_fd *client, *connection;
    assert_int_equal(go_local_addr(listener, address, sizeof address), 0);
    assert_int_equal(go_dial(&client, NULL, "tcp", address), 0);
    options_used = 0;
    assert_int_equal(go_accept(&connection, listener), 0);
    int calls = options_used;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        assert_int_equal(option_of(go_fd_raw(connection), i), option_of(go_fd_raw(listener), i));
    go_fd_release(connection);
    go_fd_release(client);
    return calls;
}

static int check_connections(void) {
    go_fd *listener;
    assert_int_equal(go_listen(&listener, "tcp", "127.0.0.1:0"), 0);
    check_a_connection(listener);
    setsockopt(go_fd_raw(listener), IPPROTO_TCP, TCP_KEEPIDLE, &(int){99}, sizeof(int));
    int calls = check_a_connection(listener);
    go_fd_release(listener);
    return calls;
}

TEST(a_connection_has_its_listeners_options_where_the_kernel_drops_them, RUN_ONCE) {
    forgets_options = true;
    check_connections();
}

TEST(where_the_kernel_keeps_them_only_the_first_accept_checks, RUN_ONCE) {
    assert_int_equal(check_connections(), 0);
}
