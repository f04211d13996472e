// Generated programs in a process that is stopped, signalled or starved, and exit in the thick of things.
#include "generator/generator.h"
#include "support/load.h"
#include "support/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// In the environment, SCALE lengthens every test, and SEED picks other programs.
static long scaled(long amount) {
    return getenv("SCALE") ? amount * strtol(getenv("SCALE"), NULL, 10) : amount;
}

static void generate_from(uint64_t seed) {
    if (getenv("SEED"))
        seed = strtoull(getenv("SEED"), NULL, 10);
    for (go_time end = go_now() + scaled(300 * GO_MS); go_now() < end; seed++)
        run_generated_program(seed);
}

static atomic_long signals_taken;

static void count_signal(int signal) {
    (void)signal;
    signals_taken++;
}

// Without SA_RESTART, so every wait that can be interrupted is.
static void count_signals(int signal) {
    assert_int_equal(sigaction(signal, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
}

TEST(a_10_khz_signal_of_the_programs_own_does_no_harm, NATIVE_ONLY | SLOW) {
    count_signals(SIGUSR1);
    timer_t timer;
    struct timespec period = {.tv_nsec = 100 * GO_US};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL), 0);
    do
        generate_from(10000);
    while (signals_taken < 500);
}

static void stall(int signal) {
    (void)signal;
    int saved = errno;
    long count = signals_taken++;
    nanosleep(&(struct timespec){.tv_nsec = count % 200 ? count % 7 * 15 * GO_US : 3 * GO_MS}, NULL);
    errno = saved;
}

static void *keep_stalling_threads(void *unused) {
    DIR *threads = opendir("/proc/self/task");
    assert_non_null(threads);
    for (;; rewinddir(threads))
        for (struct dirent *thread; (thread = readdir(threads)); usleep(1))
            if (strtol(thread->d_name, NULL, 10) != gettid())
                syscall(SYS_tgkill, getpid(), strtol(thread->d_name, NULL, 10), SIGUSR1);
    return unused;
}

// This opens the windows that a machine with few cores seldom does.
TEST(any_thread_may_stall_at_any_instruction, NATIVE_ONLY | SLOW) {
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stall}, NULL), 0);
    pthread_t staller;
    assert_int_equal(pthread_create(&staller, NULL, keep_stalling_threads, NULL), 0);
    do
        generate_from(60000);
    while (signals_taken < 500);
}

CHILD(generates_until_continued_often) {
    count_signals(SIGCONT);
    do
        generate_from(20000);
    while (signals_taken < 30);
}

// Some stops outlast a time slice, so the monitor wakes to find that no thread has run.
TEST(being_stopped_and_continued_does_no_harm, PLAIN_THREAD | NATIVE_ONLY | SLOW) {
    char *argv[] = {program_invocation_name, "--child", "generates_until_continued_often", NULL};
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, argv[0], NULL, NULL, argv, environ), 0);
    for (unsigned round = 0;; round++) {
        kill(child, SIGSTOP);
        assert_int_equal(waitpid(child, &status, WUNTRACED), child);
        if (!WIFSTOPPED(status))
            break;
        usleep(round % 16 ? 200 : 25000);
        kill(child, SIGCONT);
        usleep(500 + round % 7 * 700);
    }
    assert_int_equal(status, 0);
}

static void keep_inspecting(struct load *load) {
    int nowhere = open("/dev/null", O_WRONLY);
    for (go_stats stats; !load->stop; load->rounds++) {
        go_dump(nowhere);
        go_stats_read(&stats);
        go_sleep(100 * GO_US);
    }
    close(nowhere);
}

TEST(a_dump_may_be_taken_at_any_moment, NATIVE_ONLY | SLOW) {
    struct load load = {0};
    start_load(&load, keep_inspecting, 2);
    do
        generate_from(70000);
    while (load.rounds < 4);
    stop_load(&load);
}

static void keep_to_one_core(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

TEST(sixty_four_ps_can_share_one_core, PLAIN_THREAD | RUN_ONCE | SLOW) {
    keep_to_one_core();
    go_maxprocs(64);
    generate_from(30000);
}

// The runtime goes on believing that a thread which it waits for has a core of its own.
TEST(the_other_cores_can_be_taken_away_later, PLAIN_THREAD | RUN_ONCE | SLOW) {
    go_maxprocs(64);
    keep_to_one_core();
    generate_from(40000);
}

TEST(the_runtime_can_be_shut_down_after_any_program, PLAIN_THREAD | SLOW) {
    long descriptors = open_descriptor_count();
    for (long i = 0; i < scaled(15); i++) {
        run_generated_program(50000 + (uint64_t)i);
        assert_int_equal(go_shutdown(20 * GO_SECOND), 0);
        assert_int_equal(open_descriptor_count(), descriptors);
    }
}

#define LINE "a line that must come out whole\n"

static void keep_printing(void) {
    for (;; go_yield())
        printf("%.9s%s", LINE, &LINE[9]);
}

static void keep_allocating(void) {
    for (size_t size = 1;; size = size * 3 % 100003) {
        void *volatile memory = malloc(size);
        free(memory);
    }
}

static void keep_echoing(int raw_fd) {
    go_fd *fd;
    assert_int_equal(go_fd_adopt(&fd, raw_fd), 0);
    for (char byte = 0;; go_sleep(byte++ % 2 * 20 * GO_US)) {
        assert_int_equal(go_write(fd, &byte, 1), 1);
        assert_int_equal(go_read(fd, &byte, 1), 1);
    }
}

static void keep_generating(uint64_t seed) {
    for (;; seed++)
        run_generated_program(seed);
}

CHILD(exits_in_the_thick_of_things, PLAIN_THREAD) {
    long round = strtol(getenv("ROUND"), NULL, 10);
    int pair[2];
    alarm(60);
    go_maxprocs(1 << round % 4);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    go(keep_echoing, pair[0]);
    go(keep_echoing, pair[1]);
    go(keep_printing);
    go(keep_printing);
    go(keep_generating, (uint64_t)round);
    if (round % 3 == 0)
        go(keep_allocating);
    go_duration delay = round % 25 ? round * 37 % 2000 * GO_US : 30 * GO_MS;
    if (round / 4 % 2) {
        go_timer_detach(go_after_func(delay, exit, 0));
        go_sleep(GO_HOUR);
    }
    go_sleep(delay);
}

TEST(exit_beside_io_timers_printing_and_computing_is_clean, PLAIN_THREAD | RUN_ONCE | NATIVE_ONLY | SLOW) {
    for (long round = 0; round < scaled(100); round++) {
        char setting[32];
        snprintf(setting, sizeof setting, "ROUND=%ld", round);
        struct outcome outcome = run_child(exits_in_the_thick_of_things, setting);
        assert_outcome(outcome, 0, "");
        assert_string_equal(outcome.err, "");
        for (const char *line = outcome.out; *line; line += strlen(LINE))
            assert_int_equal(strncmp(line, LINE, strlen(LINE)), 0);
    }
}
