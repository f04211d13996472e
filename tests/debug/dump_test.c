#include "core/scheduler.h"
#include "expect.h"
#include "support/load.h"
#include "support/system.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// The text lasts until the next call.
static OWN_FRAME const char *dump(void) {
    static char text[1 << 20];
    int file = memfd_create("dump", 0);
    go_dump(file);
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    assert_true(length >= 0);
    text[length] = '\0';
    close(file);
    return text;
}

// A goroutine may take a moment to get where the test wants it.
static const char *dump_with(const char *pattern) {
    const char *text;
    for (go_time limit = go_now() + 15 * GO_SECOND; !matches(text = dump(), pattern) && go_now() < limit;)
        go_sleep(GO_MS);
    assert_matches(text, "%s", pattern);
    return text;
}

enum { RECEIVE_LINE = __LINE__ + 2 };
static inline __attribute__((always_inline)) void inlined_receive(go_chan(int) ch) {
    go_recv(ch, NULL);
}

enum { CALL_LINE = __LINE__ + 2 };
static OWN_FRAME void receiver(go_chan(int) ch) {
    inlined_receive(ch);
    KEEP_FRAME;
}

TEST(a_dump_gives_the_name_the_wait_the_calls_and_the_start) {
    need_names();
    go_chan(int) ch = go_chan_make(int, 0);
    int start_line = __LINE__ + 1;
    go_with(&(go_options){.name = "listener"}, receiver, ch);
    const char *text = dump_with("chan receive");
    assert_matches(text,
                   "\ngoroutine [0-9]+ \"listener\" \\[chan receive, [0-9]+ m?s]:\n" OWN_CALLS
                   "    inlined_receive at [^\n]*dump_test.c:%d\n    receiver at [^\n]*dump_test.c:%d\n"
                   "  created by %s at [^\n]*dump_test.c:%d, to run receiver\n",
                   RECEIVE_LINE, CALL_LINE, __func__, start_line);
    assert_matches(text, "goroutine 1 \"main\" \\[running]:\n" OWN_CALLS "    dump at ");
}

static void sender(go_chan(int) ch) {
    go_send(ch, 1);
}

static void selector(go_chan(int) ch) {
    go_select(go_on_recv(ch, NULL), go_on_timeout(GO_HOUR));
}

static void reader(go_fd *fd) {
    go_read(fd, &(char){0}, 1);
}

TEST(each_kind_of_wait_is_named) {
    static go_mutex mutex;
    static go_waitgroup group;
    static go_sema semaphore;
    go_fd *fd;
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(go_fd_adopt(&fd, ends[0]), 0);
    go_mutex_lock(&mutex);
    go_wg_add(&group, 1);
    go(sender, go_chan_make(int, 0));
    go(sender, NULL);
    go(selector, go_chan_make(int, 0));
    go(go_sleep, GO_HOUR);
    go(go_mutex_lock, &mutex);
    go(go_wg_wait, &group);
    go(go_sema_acquire, &semaphore, 1);
    go(reader, fd);
    const char *waits[] = {"\\[chan send, ",  "\\[nil chan",     "\\[select, ",    "\\[sleep, ",
                           "\\[mutex lock, ", "\\[wait group, ", "\\[semaphore, ", "\\[IO wait, "};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        dump_with(waits[i]);
}

static long waited_ms(const char *text) {
    char *unit;
    long amount = strtol(strstr(text, "[chan receive, ") + strlen("[chan receive, "), &unit, 10);
    return strncmp(unit, " ms", 3) == 0 ? amount : 1000 * amount;
}

// The start of a wait is read from the monitor's clock, which lags while the monitor gets no CPU.
static go_time monitor_time(void) {
    return __atomic_load_n(&goro_outside.now, __ATOMIC_RELAXED);
}

static void compute_then_receive(go_chan(int) ch, _Atomic(go_time) *began) {
    for (go_time end = go_now() + 100 * GO_MS; monitor_time() < end;) {
    }
    *began = monitor_time();
    receiver(ch);
}

TEST(a_wait_is_timed_from_its_start, RUN_ONCE) {
    _Atomic(go_time) began = 0;
    go_waitgroup waiter = {0};
    go_chan(int) ch = go_chan_make(int, 0);
    go_defer(go_chan_release, ch);
    go_wg_go(&waiter, compute_then_receive, ch, &began);
    assert_eventually(atomic_load(&began));
    dump_with("chan receive");
    go_sleep(50 * GO_MS);
    long waited = waited_ms(dump());
    assert_in_range(waited, 50, (go_now() - began) / GO_MS + 1);
    go_close(ch);
    go_wg_wait(&waiter);
}

// How many the groups of receivers hold in all.
static long grouped_receivers(const char *text) {
    long total = 0;
    for (const char *line = text; (line = strchr(line, '\n'));) {
        char *rest;
        long count = strtol(++line, &rest, 10);
        total += matches(rest, "^ goroutines \\[chan receive") ? count : 0;
        total += matches(line, "^goroutine [0-9]+ \\[chan receive");
        line = rest;
    }
    return total;
}

TEST(a_hundred_thousand_alike_fit_a_screen, RUN_ONCE | NATIVE_ONLY) {
    go_chan(int) ch = go_chan_make(int, 0);
    for (int i = 0; i < 100000; i++)
        go(receiver, ch);
    const char *text;
    assert_eventually(grouped_receivers(text = dump()) == 100000);
    assert_true(strlen(text) < 2500);
    assert_matches(text, "]: ([0-9]+, ){4}\\.\\.\\.\n");
}

TEST(a_name_cannot_steer_the_terminal, RUN_ONCE) {
    go_with(&(go_options){.name = "a\"\n\033[2J\xc2\x9b\xff é"}, go_sleep, GO_HOUR);
    assert_contains(dump(), "\"a\\\"\\u000a\\u001b[2J\\u009b\\ufffd é\"");
}

// Cut short, too long, a surrogate, out of range; and the largest that is right.
TEST(only_valid_utf8_is_passed_on, RUN_ONCE) {
    go_with(&(go_options){.name = "\xc3 \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xf4\x8f\xbf\xbf"}, go_sleep,
            GO_HOUR);
    assert_contains(dump(), "\"\\ufffd \\ufffd\\ufffd \\ufffd\\ufffd\\ufffd \\ufffd\\ufffd\\ufffd\\ufffd "
                            "\xf4\x8f\xbf\xbf\"");
}

static void dump_and_close(int descriptor) {
    go_dump(descriptor);
    close(descriptor);
}

TEST(a_dump_waits_for_room_in_a_full_pipe, RUN_ONCE) {
    static char text[8192];
    int ends[2];
    go_fd *input;
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(go_fd_adopt(&input, ends[0]), 0);
    go_defer(go_fd_release, input);
    long blocks = 0;
    while (write(ends[1], text, PIPE_BUF) > 0)
        blocks++;
    go(dump_and_close, ends[1]);
    go_sleep(100 * GO_MS); // A dump that gave up would as a rule have done so by now.
    while (blocks--)
        assert_int_equal(go_read_full(input, text, PIPE_BUF), PIPE_BUF);
    assert_true(go_read_full(input, text, sizeof text - 1) > 0);
    assert_contains(text, "goroutine 1 \"main\"");
}

TEST(a_dump_that_can_start_no_thread_gives_addresses, RUN_ONCE | NATIVE_ONLY) {
    need_stacks();
    refuse_system_call(SYS_clone, EAGAIN);
    refuse_system_call(SYS_clone3, EAGAIN);
    assert_contains(dump(), "goroutine 1 \"main\" [running]:\n    0x");
}

static atomic_int arrived;

static OWN_FRAME void spinner(void) {
    arrived++;
    for (;;)
        KEEP_FRAME;
}

TEST(computing_goroutines_show_their_stacks, NATIVE_ONLY) {
    need_names();
    for (int i = 0; i < 3; i++)
        go(spinner);
    assert_eventually(arrived == 3);
    dump_with(go_maxprocs(0) < 4 ? "\\[preempted]" REST "    spinner at "
                                 : "\\[running]" REST "    spinner at ");
    assert_null(strstr(dump(), "unavailable"));
}

CHILD(dumps_beside_a_spinner) {
    go(spinner);
    assert_eventually(arrived == 1);
    go_dump(STDERR_FILENO);
}

TEST(without_the_signal_a_computing_goroutine_has_no_stack, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(dumps_beside_a_spinner, "GORO_PREEMPT=0"), 0,
                   "goroutine 2 [running]:\n    stack unavailable\n");
}

static OWN_FRAME void pinned_receiver(go_chan(int) ch) {
    go_lock_thread();
    receiver(ch);
    go_unlock_thread();
}

TEST(a_pinned_goroutine_shows_its_stack) {
    need_names();
    go_chan(int) ch = go_chan_make(int, 0);
    go_defer(go_chan_release, ch);
    go(pinned_receiver, ch);
    dump_with("\\[chan receive, [^]]*, locked to thread]:\n" CALLS "    receiver at " REST
              "    pinned_receiver at ");
    go_send(ch, 1);
    assert_int_equal(go_leak_check(10 * GO_SECOND), 0);
}

TEST(each_of_many_threads_is_matched_with_its_goroutine, RUN_ONCE | NATIVE_ONLY) {
    need_names();
    go_chan(int) ch = go_chan_make(int, 0);
    for (int i = 0; i < 200; i++)
        go(pinned_receiver, ch);
    dump_with("\n200 goroutines \\[chan receive, [^]]*, locked to thread]:" REST CALLS "    receiver at ");
}

static OWN_FRAME void poller(int descriptor, go_chan(int) result) {
    int ready = poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, -1);
    go_send(result, ready);
}

TEST(a_system_call_is_shown_and_not_interrupted, NATIVE_ONLY) {
    need_names();
    int ends[2], ready;
    assert_int_equal(pipe(ends), 0);
    go_chan(int) result = go_chan_make(int, 1);
    go(poller, ends[0], result);
#if defined(__x86_64__)
    dump_with("\\[system call]:\n" CALLS "    poller at [^\n]*dump_test.c");
#else
    dump_with("\\[system call]:\n");
#endif
    assert_int_equal(write(ends[1], "", 1), 1);
    go_recv(result, &ready);
    assert_int_equal(ready, 1);
}

// NOLINTNEXTLINE(misc-no-recursion)
static OWN_FRAME void descend(int depth) {
    volatile char room[depth + 1]; // Its frames are found through the frame pointer.
    room[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        go_yield();
    (void)room[0];
}

static void churn(struct load *load) {
    for (; !load->stop; load->rounds++) {
        go_waitgroup children = {0};
        for (int depth = 0; depth < 30; depth++)
            go_wg_go(&children, descend, depth);
        go_wg_wait(&children);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static OWN_FRAME void descend_and_wait(int depth) {
    volatile char room[depth + 1];
    room[0] = 0;
    if (depth)
        descend_and_wait(depth - 1);
    else
        go_select();
    (void)room[0];
}

// It needs no names, so it also runs where there is no libdw.
TEST(a_suspended_stack_is_unwound_to_its_entry) {
    need_stacks();
    static volatile int depth = 40;
    go(descend_and_wait, depth);
    dump_with("empty select" REST CALLS "    [^\n]* \\(40 times)\n  created by ");
}

TEST(goroutines_may_resume_and_end_under_a_dump) {
    struct load load = {0};
    start_load(&load, churn, 8);
    start_load(&load, keep_talking, 2);
    for (go_time end = go_now() + 200 * GO_MS; go_now() < end;)
        assert_contains(dump(), "goroutine 1 \"main\" [running]");
    stop_load(&load);
}

static void end_pinned(void) {
    go_lock_thread();
    compute_for(GO_MS / 5);
}

static void use_up_threads(struct load *load) {
    while (!load->stop)
        run_in_goroutine(end_pinned);
}

// A new thread gets the record of one that was asked for its stack, and ended without answering.
TEST(threads_may_end_under_a_dump, RUN_ONCE) {
    struct load load = {0};
    start_load(&load, use_up_threads, 1);
    for (int i = 0; i < 10; i++)
        assert_contains(dump(), "goroutine 1 \"main\" [running]");
    stop_load(&load);
}

static int linger(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)object, (void)size, (void)unused;
    compute_for(GO_MS / 2);
    return 1;
}

// The rounds are limited, or it would compete with the dump for as long as that takes on a busy machine.
static void hold_libc_locks(struct load *load) {
    for (; !load->stop && load->rounds < 100; load->rounds++) {
        for (int i = 0; i < 20000; i++) {
            void *volatile block = malloc(5000);
            free(block);
        }
        dl_iterate_phdr(linger, NULL);
    }
}

CHILD(dumps_beside_lock_holders) {
    struct load load = {0};
    start_load(&load, hold_libc_locks, 2);
    go_dump(STDERR_FILENO);
    stop_load(&load);
}

TEST(preempted_holders_of_libc_locks_do_not_hang_a_dump, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(dumps_beside_lock_holders, "GORO_MAXPROCS=1", "MALLOC_ARENA_MAX=1"), 0,
                   "goroutine 1 \"main\"");
}

static int stop_at_once(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)object, (void)size, (void)unused;
    return 1;
}

static void keep_taking_loaders_lock(struct load *load) {
    while (!load->stop)
        dl_iterate_phdr(stop_at_once, NULL);
}

// The unwinder may need that lock, which is recursive except while it is half taken.
TEST(a_thread_that_is_taking_the_loaders_lock_does_not_hang_a_dump, RUN_ONCE | NATIVE_ONLY) {
    struct load load = {0};
    start_load(&load, keep_taking_loaders_lock, 1);
    for (int i = 0; i < 3; i++)
        assert_contains(dump(), "goroutine 1 \"main\" [running]");
    stop_load(&load);
}

static void dump_and_tell(go_chan(const char *) result) {
    go_send(result, dump());
}

TEST(the_smallest_stack_is_enough_to_dump) {
    go_chan(const char *) result = go_chan_make(const char *, 1);
    go_defer(go_chan_release, result);
    go_with((&(go_options){.name = "small", .stack_size = 16 << 10}), dump_and_tell, result);
    const char *text;
    go_recv(result, &text);
    assert_contains(text, "\"small\" [running]");
}

TEST(a_plain_thread_can_dump_before_and_after_the_runtime, PLAIN_THREAD) {
    assert_string_equal(dump(), "");
    go_chan(int) ch = go_chan_make(int, 0);
    go_defer(go_chan_release, ch);
    go(receiver, ch);
    dump_with("chan receive");
    errno = EDOM;
    go_dump(-1);
    assert_int_equal(errno, EDOM);
    go_close(ch);
    assert_int_equal(go_shutdown(10 * GO_SECOND), 0);
    assert_string_equal(dump(), "");
    assert_eventually(thread_count() == 1 || is_emulated());
}

enum { LEAK_LINE = __LINE__ + 4 };
CHILD(leaks_four) {
    go_chan(int) ch = go_chan_make(int, 0);
    for (volatile int i = 0; i < 3; i++)
        go(receiver, ch);
    go(go_sleep, GO_HOUR);
    printf("%ld\n", go_leak_check(20 * GO_MS));
}

TEST(leaks_are_counted_by_start_site) {
    struct outcome outcome = run_child(leaks_four);
    assert_outcome(outcome, 0, "goro: 4 goroutines leaked\n");
    assert_string_equal(outcome.out, "4\n");
    assert_null(strstr(outcome.err, "\"main\""));
    need_names();
    assert_matches(outcome.err, "\n  3 created by leaks_four at [^\n]*dump_test.c:%d\n", LEAK_LINE);
    assert_matches(outcome.err, "\n  1 created by leaks_four at [^\n]*dump_test.c:%d\n", LEAK_LINE + 1);
}

CHILD(ends_within_the_grace) {
    go(go_sleep, 30 * GO_MS);
    printf("%ld\n", go_leak_check(INT64_MAX));
}

TEST(a_goroutine_that_ends_within_the_grace_is_no_leak) {
    struct outcome outcome = run_child(ends_within_the_grace);
    assert_string_equal(outcome.out, "0\n");
    assert_string_equal(outcome.err, "");
}
