// The runtime under a system call filter that kills, as systemd's SystemCallFilter= does.
#include "support/load.h"
#include "support/system.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// What the library and libc may call on its behalf. Each has been in @system-service since systemd 239
// brought that group, and is in neither @privileged nor @resources. libc's own later additions come last.
// clang-format off
static const int allowed[] = {
    // @default
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_exit, SYS_exit_group, SYS_futex, SYS_getpid, SYS_gettid,
    SYS_membarrier, SYS_nanosleep, SYS_prlimit64, SYS_restart_syscall, SYS_rt_sigreturn, SYS_sched_yield,
    SYS_set_robust_list, SYS_set_tid_address,
    // @basic-io and @file-system
    SYS_close, SYS_dup3, SYS_lseek, SYS_pread64, SYS_preadv2, SYS_pwrite64, SYS_pwritev2, SYS_read, SYS_readv,
    SYS_write, SYS_writev, SYS_fcntl, SYS_fstat, SYS_ftruncate, SYS_getcwd, SYS_mmap, SYS_munmap, SYS_newfstatat,
    SYS_openat, SYS_readlinkat, SYS_unlinkat,
    // @io-event, @ipc and @network-io
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_ppoll, SYS_pipe2, SYS_accept4, SYS_bind,
    SYS_connect, SYS_getpeername, SYS_getsockname, SYS_getsockopt, SYS_listen, SYS_recvfrom, SYS_recvmsg,
    SYS_sendmsg, SYS_sendto, SYS_setsockopt, SYS_shutdown, SYS_socket,
    // @process, @signal and @timer
    SYS_clone, SYS_kill, SYS_prctl, SYS_rt_tgsigqueueinfo, SYS_tgkill, SYS_tkill, SYS_waitid, SYS_rt_sigaction,
    SYS_rt_sigpending, SYS_rt_sigprocmask, SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_timer_create,
    SYS_timer_delete, SYS_timer_settime,
    // @system-service itself
    SYS_brk, SYS_getrandom, SYS_ioctl, SYS_madvise, SYS_mprotect, SYS_mremap, SYS_sched_getaffinity, SYS_splice,
    SYS_sysinfo, SYS_uname, SYS_vmsplice,
#ifdef SYS_open // The older forms, which AArch64 lacks.
    SYS_access, SYS_fork, SYS_lstat, SYS_open, SYS_pause, SYS_poll, SYS_readlink, SYS_stat, SYS_unlink,
#endif
#ifdef SYS_clone3
    SYS_clone3, SYS_rseq,
#endif
};
// clang-format on

static void kill_for_any_other_call(void) {
    struct sock_filter steps[COUNT_OF(allowed) + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [COUNT_OF(allowed) + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        steps[i + 1] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], COUNT_OF(allowed) - i, 0);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                &(struct sock_fprog){COUNT_OF(steps), steps}) != 0)
        skip_test("seccomp is not available");
}

static void use_the_network(void) {
    go_fd *listener, *client, *server, *sink;
    char address[64];
    assert_int_equal(go_listen(&listener, "tcp", "127.0.0.1:0"), 0);
    assert_true(go_local_addr(listener, address, sizeof address) >= 0);
    assert_int_equal(go_dial(&client, NULL, "tcp", address), 0);
    assert_int_equal(go_accept(&server, listener), 0);
    assert_int_equal(go_write(client, "four", 4), 4);
    go_fd_release(client);
    assert_int_equal(go_fd_adopt(&sink, open("/dev/null", O_WRONLY | O_CLOEXEC)), 0);
    assert_int_equal(go_copy(sink, server, NULL), 0);
    go_fd_release(sink);
    go_fd_release(server);
    go_fd_release(listener);
}

static void use_a_child(void) {
    pid_t child = fork();
    if (child == 0) {
        run_in_goroutine(use_the_network);
        _exit(0);
    }
    siginfo_t ending;
    assert_int_equal(waitid(P_PID, (id_t)child, &ending, WEXITED), 0);
    assert_int_equal(ending.si_status, 0);
}

static void use_a_thread_of_its_own(go_waitgroup *done) {
    use_a_child();
    go_wg_done(done);
}

static void use_everything(void) {
    go_waitgroup crowd = {0};
    for (int i = 0; i < 300; i++) // Several chunks of stacks.
        go_wg_go(&crowd, go_sleep, 20 * GO_MS);
    struct load load = {0};
    start_load(&load, spin, go_maxprocs(0));
    change_thread();
    go_dump(STDOUT_FILENO);
    stop_load(&load);
    go_wg_wait(&crowd);
    use_the_network();
    go_wg_add(&crowd, 1);
    go_with(&(go_options){.own_thread = true}, use_a_thread_of_its_own, &crowd);
    go_wg_wait(&crowd);

    go_chan(int) signals = go_chan_make(int, 1);
    assert_int_equal(go_signal_notify(signals, SIGUSR1), 0);
    kill(getpid(), SIGUSR1);
    go_recv(signals, NULL);
    go_signal_stop(signals);
    go_chan_release(signals);
}

CHILD(starts_under_a_filter, PLAIN_THREAD) {
    kill_for_any_other_call();
    run_in_goroutine(use_everything);
    assert_int_equal(go_shutdown(20 * GO_SECOND), 0);
}

TEST(it_starts_works_and_stops_under_systemds_filter, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(starts_under_a_filter), 0, "");
}

CHILD(installs_a_filter) {
    kill_for_any_other_call();
    use_everything();
    go_panic("the end");
}

TEST(a_running_program_may_install_that_filter, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(installs_a_filter), FATAL_STATUS, "panic: the end");
}
