#include "fork/child.h"

#include <sys/wait.h>

pid_t fork_child(void) {
    if (is_emulated())
        skip_test("the emulator cannot start threads in the child of a process that has several");
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        alarm(25);
    return child;
}

int status_of(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool fork_and_wait(void) {
    pid_t child = fork_child();
    if (child != 0)
        assert_int_equal(status_of(child), 0);
    return child == 0;
}

static void send_later(go_chan(int) ch, int value) {
    go_sleep(10 * GO_US);
    go_send(ch, value);
}

void use_goro(void) {
    go_waitgroup all = {0};
    go_chan(int) ch = go_chan_make(int, 0);
    struct pair pipe = pipe_pair(0);
    for (int i = 1; i <= 20; i++)
        go_wg_go(&all, send_later, ch, i);
    int sum = 0;
    for (int i = 0, value; i < 20; i++, sum += value)
        go_recv(ch, &value);
    assert_int_equal(sum, 210);
    go_wg_go(&all, write_text, pipe.far, "x");
    expect_text(pipe.near, "x");
    go_wg_wait(&all);
    release_pair(pipe);
    go_chan_release(ch);
}
