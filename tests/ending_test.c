// A process that has failed says so and ends, whatever its signal mask, and even as a container's first.
#include "support/system.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere;

static __attribute__((noinline)) int recurse(volatile char *outer) { // NOLINT(misc-no-recursion)
    volatile char frame[512] = {*outer};
    return frame[0] ? recurse(frame) + frame[1] : 0;
}

static void overflow(void) {
    recurse(&(char){1});
}

static void overflow_on_another_thread(void) {
    go_lock_thread();
    run_in_goroutine(overflow);
}

static void store_wildly(void) {
    *nowhere = 1;
}

static void raise_a_fault(void) {
    raise(SIGBUS);
}

static void quit(void) {
    raise(SIGQUIT);
}

// The first one's report waits for room in a pipe that nobody reads.
static void quit_twice(void) {
    static char plenty[1 << 20];
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    go(write, ends[1], plenty, sizeof plenty);
    assert_eventually(poll(&(struct pollfd){.fd = ends[1], .events = POLLOUT}, 1, 0) == 0);
    dup2(ends[1], STDERR_FILENO);
    raise(SIGQUIT);
    raise(SIGQUIT);
}

// The handler finds that the signal has no subscriber, as it would if the signal raced with go_signal_stop.
static void take_a_signal_too_late(void) {
    go_chan(int) signals = go_chan_make(int, 1);
    struct sigaction caught;
    assert_int_equal(go_signal_notify(signals, SIGTERM), 0);
    sigaction(SIGTERM, NULL, &caught);
    go_signal_stop(signals);
    sigaction(SIGTERM, &caught, NULL);
    raise(SIGTERM);
}

static void (*failure)(void);

static int fail_in_main(int, char **) {
    failure();
    go_sleep(20 * GO_SECOND);
    return 0;
}

static void become_first_process(void) {
    if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0)
        skip_test("a PID namespace is refused");
    pid_t first = fork();
    assert_true(first >= 0);
    if (first == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        assert_int_equal(getpid(), 1);
        return;
    }
    int status;
    assert_int_equal(waitpid(first, &status, 0), first);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void block_every_signal(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

#define ENDING(name, prepare, function, status, text)          \
    CHILD(child_##name, PLAIN_THREAD) {                        \
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});           \
        prepare();                                             \
        failure = function;                                    \
        go_main(fail_in_main, 0, NULL);                        \
    }                                                          \
    TEST(name, RUN_ONCE | NATIVE_ONLY) {                       \
        assert_outcome(run_child(child_##name), status, text); \
    }

ENDING(a_full_mask_hides_no_overflow, block_every_signal, overflow, FATAL_STATUS, "stack overflow")
ENDING(a_full_mask_hides_no_overflow_on_a_new_thread, block_every_signal, overflow_on_another_thread,
       FATAL_STATUS, "stack overflow")
#if GORO_PTHREAD_WRAPPERS
static void block_and_overflow(void) {
    block_every_signal();
    overflow();
}
ENDING(a_goroutines_own_mask_hides_no_overflow, go_num_cpu, block_and_overflow, FATAL_STATUS,
       "stack overflow")
#endif
ENDING(a_full_mask_hides_no_crash, block_every_signal, store_wildly, 128 + SIGSEGV, "SIGSEGV")

ENDING(a_first_process_dies_of_a_fault, become_first_process, store_wildly, 128 + SIGSEGV, "SIGSEGV")
ENDING(a_first_process_dies_of_a_raised_fault, become_first_process, raise_a_fault, 128 + SIGBUS, "SIGBUS")
ENDING(a_first_process_dies_of_abort, become_first_process, abort, 128 + SIGABRT, "SIGABRT")
ENDING(a_first_process_quits, become_first_process, quit, FATAL_STATUS, "SIGQUIT: quit")
ENDING(a_first_process_dies_of_a_second_sigquit, become_first_process, quit_twice, 128 + SIGQUIT, "")
ENDING(a_first_process_dies_of_a_signal_that_is_passed_on, become_first_process, take_a_signal_too_late,
       128 + SIGTERM, "")
