// Calls that fail, and tight limits. A scenario tries each step again when it is refused, so a refusal that
// left anything half done shows as a wrong total, a hang or a leak.
#include "injection.h"
#include "support/system.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { TRIES = 8, WORKERS = 40, CLIENTS = 3, HANG_SECONDS = 25, NOBODY = 65534 };

// Steps that panic when memory is short.
#define insist(...)                                                          \
    do {                                                                     \
        go_panic_info refusal;                                               \
        for (int tries = 1; go_recover(&refusal, __VA_ARGS__); tries++) {    \
            if (tries == TRIES || !strstr(refusal.message, "out of memory")) \
                go_panic("%s", refusal.message);                             \
        }                                                                    \
    } while (0)

// Steps that return an error.
#define until_granted(call)                                       \
    ({                                                            \
        long outcome;                                             \
        for (int tries = 1; is_refusal(outcome = (call), tries);) \
            tries++;                                              \
        outcome;                                                  \
    })

static bool is_refusal(long result, int tries) {
    if (result >= 0)
        return false;
    if (result != -ENOMEM && result != -EMFILE && result != -ENOSPC)
        fail_msg("an error that was not injected: %s", go_strerror((int)result));
    if (tries == TRIES)
        go_panic("refused for good: %s", go_strerror((int)result));
    return true;
}

static struct {
    go_chan(int) gate;
    go_chan(long) results;
    go_ctx *context;
    go_group *group;
    go_timer *timer;
    go_key key;
    go_waitgroup started;
    atomic_int destroyed;
} job;

static void count_destruction(void *value) {
    (void)value;
    job.destroyed++;
}

static void wait_in_large_select(void) {
    go_case cases[40];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i] = go_on_recv(job.gate, NULL);
    go_select_array(cases, COUNT_OF(cases));
}

static int work(long number, long a, long b, long c, long d, long e, long f, double g) {
    go_wg_done(&job.started);
    if (number < 2) {
        insist(go_local_set, job.key, &job);
        insist(wait_in_large_select);
        usleep(1500);
    }
    assert_int_equal(go_recv_ctx(job.gate, job.context, NULL), -EPIPE);
    go_send(job.results, number + a + b + c + d + e + f + (long)g);
    return 0;
}

static void start_worker(long number) {
    go_options options = {.name = "worker", .stack_size = number ? 0 : 1 << 20};
    if (number % 2)
        go_group_go(job.group, work, number, 1, 2, 3, -1, -2, -3, 0.0);
    else
        go_with(&options, work, number, 0, 0, 0, 0, 0, 0, 0.0);
}

static void make_what_is_missing(void) {
    job.gate = job.gate ? job.gate : go_chan_make(int, 0);
    job.results = job.results ? job.results : go_chan_make(long, 1000);
    job.context = job.context ? job.context : go_ctx_with_cancel(NULL);
    job.group = job.group ? job.group : go_group_new(job.context, WORKERS);
    job.timer = job.timer ? job.timer : go_after_func(GO_HOUR, go_close, job.gate);
}

// All the workers need a stack at once.
static void run_workers(void) {
    job.key = go_key_new(count_destruction);
    insist(make_what_is_missing);
    assert_true(go_timer_stop(job.timer)); // While one is pending, a stack might yet come.
    go_wg_add(&job.started, WORKERS);
    for (long i = 0; i < WORKERS; i++)
        insist(start_worker, i);
    go_wg_wait(&job.started);
    assert_false(go_timer_reset(job.timer, 100 * GO_US));

    long total = 0;
    for (long i = 0, result; i < WORKERS; i++, total += result)
        assert_true(go_recv(job.results, &result));
    assert_int_equal(total, WORKERS * (WORKERS - 1) / 2);
    assert_int_equal(go_group_wait(job.group), 0);
    assert_eventually(job.destroyed == 2);
    go_timer_free(job.timer);
    go_ctx_release(job.context);
    go_chan_release(job.results);
    go_chan_release(job.gate);
}

static void wait_until_readable(go_fd *connection) {
    assert_int_equal(go_select(go_on_readable(connection)), 0);
}

static void make_reader(go_reader **reader, go_fd *connection) {
    *reader = go_reader_new(connection, 0);
}

static void echo_line(void *connection) {
    go_reader *reader;
    char *line;
    size_t length;
    go_wg_done(&job.started);
    insist(make_reader, &reader, connection);
    assert_int_equal(until_granted(go_reader_line(reader, &line, &length)), 1);
    assert_int_equal(until_granted(go_write(connection, line, length)), length);
    go_reader_free(reader);
    go_fd_release(connection);
}

static void converse(go_fd *listener, const char *address) {
    go_fd *client, *server;
    until_granted(go_dial(&client, NULL, "tcp", address));
    until_granted(go_accept(&server, listener));
    go_wg_add(&job.started, 1);
    until_granted(go_spawn(echo_line, server, NULL));
    go_wg_wait(&job.started); // While a descriptor is awaited, a stack might yet come.
    go_sleep(200 * GO_US);
    assert_int_equal(until_granted(go_write(client, "hello\n", 6)), 6);
    insist(wait_until_readable, client);
    assert_true(until_granted(go_poll(NULL, go_fd_raw(client), POLLIN)) & POLLIN);
    char reply[8] = {0};
    assert_int_equal(until_granted(go_read(client, reply, sizeof reply)), 5);
    assert_string_equal(reply, "hello");
    assert_int_equal(until_granted(go_read(client, reply, sizeof reply)), 0);
    go_fd_release(client);
}

static void make_signal_channel(go_chan(int) *channel) {
    *channel = go_chan_make(int, 1);
}

// A port that only /etc/services knows needs getaddrinfo, and no name server.
static void look_up_loopback(void) {
    go_addr address;
    char text[GO_ADDR_MAX];
    until_granted(go_resolve(&address, NULL, "tcp", "127.0.0.1:echo"));
    assert_int_equal(go_addr_format(&address, text, sizeof text), 0);
    assert_string_equal(text, "127.0.0.1:7");
}

static void use_descriptors(void) {
    go_fd *listener;
    char address[GO_ADDR_MAX];
    until_granted(go_listen(&listener, "tcp", "127.0.0.1:0"));
    assert_int_equal(go_local_addr(listener, address, sizeof address), 0);
    for (int i = 0; i < CLIENTS; i++)
        converse(listener, address);
    go_fd_release(listener);
    insist(look_up_loopback);

    go_chan(int) signals;
    int signal;
    insist(make_signal_channel, &signals);
    until_granted(go_signal_notify(signals, SIGUSR1));
    kill(getpid(), SIGUSR1);
    assert_true(go_recv(signals, &signal) && signal == SIGUSR1);
    go_signal_stop(signals);
    go_chan_release(signals);
}

static void apply_limit(const char *variable, int resource, long base) {
    if (!getenv(variable))
        return;
    rlim_t limit = (rlim_t)(base + strtol(getenv(variable), NULL, 10));
    assert_int_equal(setrlimit(resource, &(struct rlimit){limit, limit}), 0);
}

static void prepare(void) {
    alarm(HANG_SECONDS);
    if (getenv("THREADS") && geteuid() == 0 && setuid(NOBODY) != 0)
        skip_test("the limit on threads does not bind root");
    apply_limit("THREADS", RLIMIT_NPROC, 0);
    apply_limit("SIGNALS", RLIMIT_SIGPENDING, 0);
    apply_limit("SPARE_BYTES", RLIMIT_AS, mapped_bytes());
    apply_limit("DESCRIPTORS", RLIMIT_NOFILE, 0);
}

static int run_both(int argc, char **argv) {
    (void)argc, (void)argv;
    run_workers();
    use_descriptors();
    return 0;
}

CHILD(under_main, PLAIN_THREAD) {
    prepare();
    go_main(run_both, 0, NULL);
}

CHILD(from_a_thread, PLAIN_THREAD) {
    long descriptors = open_descriptor_count(), threads = thread_count();
    prepare();
    run_both(0, NULL);
    assert_int_equal(go_shutdown(20 * GO_SECOND), 0);
    assert_int_equal(open_descriptor_count(), descriptors);
    for (int i = 0; thread_count() != threads;
         i++, usleep(1000)) // A joined thread stays listed for a moment.
        assert_true(i < 20000);
}

// Either it finished, or it ended with one of `excuses`.
static struct outcome run_checked(const char *child, const char *setting, const char *const excuses[]) {
    struct outcome outcome = run_child_named(child, setting, NULL);
    for (; outcome.status == FATAL_STATUS && *excuses; excuses++)
        if (strstr(outcome.err, *excuses))
            return outcome;
    if (outcome.status != 0)
        fprintf(stderr, "%s --child %s\n", setting, child);
    assert_outcome(outcome, 0, "");
    return outcome;
}

static const char *const at_start[] = {"fatal error: out of memory: the first goroutine needs a stack",
                                       "fatal error: out of memory for a thread's first call", NULL};
static const char *const for_good[] = {"out of memory", "panic: refused for good", "out of mappings", NULL};

// Fails each call to `name` in turn: once, a few times over, and for good.
static void fail_each_call(const char *name) {
    static const struct {
        const char *child, *span;
        const char *const *excuses;
    } ways[] = {
        {"under_main", "", at_start}, {"from_a_thread", "*", at_start}, {"under_main", "+", for_good}};
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        int call = 0;
        for (bool reached = true; reached;) {
            char setting[64];
            snprintf(setting, sizeof setting, "FAIL=%s:%d%s", name, ++call, ways[way].span);
            reached = strstr(run_checked(ways[way].child, setting, ways[way].excuses).err, INJECTED_TEXT);
        }
        printf("%s%s: %d calls\n", name, ways[way].span, call - 1);
        assert_true(call > 1);
    }
}

#define FAULT_TEST(function, name)                                                   \
    TEST(each_##function##_may_fail, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY | SLOW) { \
        fail_each_call(name);                                                        \
    }

FAULT_TEST(malloc, "malloc")
FAULT_TEST(mmap, "mmap")
FAULT_TEST(munmap, "munmap")
FAULT_TEST(madvise, "madvise")
FAULT_TEST(guard_installation, "guard")
FAULT_TEST(mprotect, "guard,mprotect")
FAULT_TEST(membarrier, "membarrier")
FAULT_TEST(pthread_create, "pthread_create")
FAULT_TEST(timer_create, "timer_create")
FAULT_TEST(eventfd, "eventfd")
FAULT_TEST(epoll_create, "epoll_create")
FAULT_TEST(epoll_ctl, "epoll_ctl")
FAULT_TEST(socket, "socket")
FAULT_TEST(accept, "accept")

// Raises a limit until the scenario has finished a few times.
static void loosen_limit(const char *variable, long first, long step) {
    int refused = 0;
    for (long limit = first, finished = 0; finished < 4; limit += step) {
        char setting[64];
        snprintf(setting, sizeof setting, "%s=%ld", variable, limit);
        if (run_checked("under_main", setting, for_good).status == 0)
            finished++;
        else
            assert_true(++refused < 100);
    }
    assert_true(refused > 0);
}

TEST(any_limit_on_address_space_is_met_or_named, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY | SLOW) {
    loosen_limit("SPARE_BYTES", 256 << 10, 1500 << 10);
}

TEST(any_limit_on_descriptors_is_met_or_named, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY | SLOW) {
    loosen_limit("DESCRIPTORS", 0, 1);
}

TEST(a_program_runs_when_no_thread_can_be_started, PLAIN_THREAD | NATIVE_ONLY) {
    assert_outcome(run_child(under_main, "THREADS=1"), 0, "");
}

TEST(a_program_runs_when_no_signal_can_be_queued, PLAIN_THREAD | NATIVE_ONLY) {
    assert_outcome(run_child(under_main, "SIGNALS=0"), 0, "");
}
