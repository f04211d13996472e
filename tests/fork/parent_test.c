// A child that asks to die with its parent lives as long as the process does, whatever becomes of our
// threads.
#include "fork/child.h"

#include "support/system.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static pid_t child;
static long starter;

static void start_child(void) {
    int ready[2];
    assert_ok(pipe(ready));
    starter = syscall(SYS_gettid);
    if ((child = fork_child()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        assert_int_equal(write(ready[1], "", 1), 1);
        for (;;)
            pause();
    }
    assert_int_equal(read(ready[0], &(char){0}, 1), 1);
    close(ready[0]);
    close(ready[1]);
}

static bool starter_exists(void) {
    return syscall(SYS_tgkill, getpid(), starter, 0) == 0;
}

static void expect_child_to_have_lived(void) {
    usleep(20000);
    assert_true(starter_exists());
    assert_ok(kill(child, SIGTERM));
    assert_int_equal(status_of(child), 128 + SIGTERM);
    assert_eventually(!starter_exists());
}

TEST(a_child_outlives_a_shutdown, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    run_in_goroutine(start_child);
    assert_ok(go_shutdown(GO_MINUTE));
    expect_child_to_have_lived();
    assert_ok(go_shutdown(GO_MINUTE));
}

static void start_child_and_end_the_thread(void) {
    go_lock_thread();
    start_child();
}

TEST(a_child_outlives_a_goroutine_that_takes_its_thread_along, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY) {
    run_in_goroutine(start_child_and_end_the_thread);
    expect_child_to_have_lived();
}

FATAL_TEST(a_thread_that_stays_for_a_child_hides_no_deadlock, "all goroutines are asleep",
           RUN_ONCE | NATIVE_ONLY) {
    go_lock_thread(); // So that the other has a thread that can end.
    run_in_goroutine(start_child_and_end_the_thread);
    go_recv(go_chan_make(int, 0), NULL);
}
