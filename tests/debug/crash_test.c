#include "expect.h"
#include "support/system.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define AT_THIS_FILE " at [^\n]*crash_test.c:[0-9]+"

static int *volatile nowhere;
static volatile int never;

static __attribute__((constructor)) void write_no_core_files(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static OWN_FRAME void run_victim(void (*body)(void)) {
    body();
    KEEP_FRAME;
}

static void start_victim(void (*body)(void)) {
    go_with(&(go_options){.name = "victim"}, run_victim, body);
    go_sleep(GO_HOUR);
}

// The report begins with `headline`, and shows the victim in `function`.
static void check_report(struct outcome outcome, int status, const char *headline, const char *function) {
    assert_outcome(outcome, status, headline);
    assert_matches(outcome.err, "\n\ngoroutine [0-9]+ \"victim\" \\[running]:\n");
    need_names();
    assert_matches(outcome.err,
                   "\n    %s" AT_THIS_FILE REST CALLS "    run_victim" AT_THIS_FILE
                   "\n  created by start_victim" AT_THIS_FILE ", to run run_victim\n",
                   function);
}

#define FAILURE(function, status, headline, ...)                               \
    CHILD(runs_##function) {                                                   \
        start_victim(function);                                                \
    }                                                                          \
    TEST(a_report_follows_##function, RUN_ONCE | (__VA_ARGS__ + 0)) {          \
        check_report(run_child(runs_##function), status, headline, #function); \
    }

static void a_panic(void) {
    go_panic("%d wheels", 3);
}
FAILURE(a_panic, 2, "panic: 3 wheels\n")

static void keep_flushing(void) {
    for (;;)
        fflush(NULL);
}

static void a_panic_beside_fflush(void) {
    go(keep_flushing);
    go_sleep(GO_MS);
    go_panic("meanwhile");
}
FAILURE(a_panic_beside_fflush, 2, "panic: meanwhile\n")

static void a_wild_store(void) {
    nowhere[2] = 1;
}
FAILURE(a_wild_store, 128 + SIGSEGV, "fatal error: SIGSEGV: segmentation violation at address 0x8\n")

static void a_wild_call(void) {
    ((void (*)(void))(uintptr_t)(nowhere + 4))();
    KEEP_FRAME;
}
FAILURE(a_wild_call, 128 + SIGSEGV, "SIGSEGV")

static void a_null_call(void) {
    ((void (*)(void))(uintptr_t)nowhere)();
    KEEP_FRAME;
}
FAILURE(a_null_call, 128 + SIGSEGV, "SIGSEGV")

static void a_division_by_zero(void) {
    volatile int dividend = 7;
    never = dividend / never;
    raise(SIGFPE); // AArch64 does not trap.
    KEEP_FRAME;
}
FAILURE(a_division_by_zero, 128 + SIGFPE, "fatal error: SIGFPE")

static void a_read_past_a_file(void) {
    enum { LARGEST_PAGE = 64 << 10 }; // An emulator with large pages will not map an empty file.
    int file = memfd_create("emptied", 0);
    assert_int_equal(ftruncate(file, LARGEST_PAGE), 0);
    volatile int *page = mmap(NULL, LARGEST_PAGE, PROT_READ, MAP_SHARED, file, 0);
    assert_int_equal(ftruncate(file, 0), 0);
    never = *page;
}
FAILURE(a_read_past_a_file, 128 + SIGBUS, "fatal error: SIGBUS")

static void a_bad_instruction(void) {
#if defined(__x86_64__)
    __asm__ volatile("ud2");
#else
    __asm__ volatile("udf 0");
#endif
}
FAILURE(a_bad_instruction, 128 + SIGILL, "fatal error: SIGILL")

#ifdef __GLIBC__
static void an_abort(void) {
    abort();
}
FAILURE(an_abort, 128 + SIGABRT, "fatal error: SIGABRT")

// Malloc finds the damage with its lock held.
static void a_broken_heap(void) {
    char *volatile block = malloc(5000);
    for (volatile char *at = block + 5000; at < block + 5016; at++)
        *at = 0x7f;
    for (;;)
        block = malloc(5000);
}
FAILURE(a_broken_heap, 128 + SIGABRT, "fatal error: SIGABRT")

CHILD(breaks_the_only_heap) {
    a_broken_heap();
}

TEST(a_report_without_malloc_gives_addresses, RUN_ONCE | NATIVE_ONLY) {
    struct outcome outcome = run_child(breaks_the_only_heap, "MALLOC_ARENA_MAX=1");
    assert_outcome(outcome, 128 + SIGABRT, "goroutine 1 \"main\" [running]:\n    0x");
}
#endif

static OWN_FRAME void an_overflow(void) {
    if (!never)
        an_overflow();
    KEEP_FRAME;
}
FAILURE(an_overflow, 2, "fatal error: stack overflow in goroutine 2")

static OWN_FRAME void ping(void);

static OWN_FRAME void pong(void) {
    if (!never)
        ping();
    never = 1;
}

static OWN_FRAME void ping(void) {
    if (!never)
        pong();
    never = 2;
}

CHILD(recurses_mutually) {
    start_victim(ping);
}

TEST(a_deep_stack_is_shortened, RUN_ONCE) {
    need_stacks();
    assert_matches(run_child(runs_an_overflow).err, "\\([0-9]{4,} times)\n");
    struct outcome outcome = run_child(recurses_mutually);
    assert_matches(outcome.err, "\n    \\.\\.\\. [0-9]{4,} more calls\n");
    check_report(outcome, 2, "stack overflow", "pong");
}

static OWN_FRAME void smash_the_stack(void) {
    volatile uintptr_t *frame = __builtin_frame_address(0);
    frame[0] = frame[1] = 0x41414141;
    *nowhere = 1;
}

CHILD(smashes_its_stack) {
    start_victim(smash_the_stack);
}

TEST(a_smashed_stack_is_reported_as_far_as_it_goes, RUN_ONCE) {
    assert_outcome(run_child(smashes_its_stack), 128 + SIGSEGV, "  created by ");
}

static void panic_with(const char *message) {
    go_panic("%s", message);
}

// The pipe tells it that the report has begun.
CHILD(returns_during_a_report) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDOUT_FILENO);
    printf("unflushed");
    go(panic_with, "late");
    assert_int_equal(read(ends[0], &(char){0}, 1), 1);
}

TEST(exit_does_not_cut_a_report_short) {
    assert_outcome(run_child(returns_during_a_report), 2, "  created by ");
}

CHILD(panics_with_no_runtime, PLAIN_THREAD) {
    panic_with("alone");
}

TEST(a_plain_thread_reports_its_stack, RUN_ONCE) {
    struct outcome outcome = run_child(panics_with_no_runtime);
    assert_outcome(outcome, 2, "panic: alone\n\nthread with no goroutine [running]:\n");
    need_names();
    assert_matches(outcome.err, "\n    panic_with" AT_THIS_FILE);
}

static OWN_FRAME void lock_twice(go_mutex *mutex) {
    go_mutex_lock(mutex);
    go_mutex_lock(mutex);
    KEEP_FRAME;
}

CHILD(deadlocks) {
    go_mutex mutex = {0};
    go(lock_twice, &mutex);
    go_lock_thread();
    go_select();
    KEEP_FRAME;
}

TEST(a_deadlock_shows_every_goroutine, NATIVE_ONLY) {
    struct outcome outcome = run_child(deadlocks);
    assert_outcome(outcome, 2, "fatal error: all goroutines are asleep - deadlock!\n");
    need_names();
    assert_matches(outcome.err,
                   "empty select, [^]]*, locked to thread]:\n" CALLS "    deadlocks" AT_THIS_FILE);
    assert_matches(outcome.err, "\\[mutex lock, " REST CALLS "    lock_twice" AT_THIS_FILE);
}

TEST(a_failure_prints_its_seed, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(runs_a_panic, "GORO_SEED=41"), 2, "GORO_SEED=41\n");
    assert_outcome(run_child(deadlocks, "GORO_SEED=42"), 2, "GORO_SEED=42\n");
    assert_outcome(run_child(runs_a_wild_store, "GORO_SEED=43"), 128 + SIGSEGV, "GORO_SEED=43\n");
    assert_null(strstr(run_child(runs_a_panic).err, "GORO_SEED"));
}

static void *lock_stdout(void *unused) {
    flockfile(stdout);
    return unused;
}

// The report waits for the lock, for longer than a goroutine may block under a seed.
CHILD(panics_slowly) {
    pthread_t thread;
    pthread_create(&thread, NULL, lock_stdout, NULL);
    pthread_join(thread, NULL);
    start_victim(a_panic);
}

TEST(a_slow_report_casts_no_doubt_on_its_seed, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(panics_slowly, "GORO_SEED=44"), 2, "GORO_SEED=44\n");
}

static atomic_int arrived;

static OWN_FRAME void compute(void) {
    arrived++;
    for (;;)
        KEEP_FRAME;
}

static OWN_FRAME void nap(void) {
    arrived++;
    sleep(100);
    _exit(1);
}

static long blocked_threads(void) {
    go_stats stats;
    go_stats_read(&stats);
    return stats.blocked_threads;
}

static OWN_FRAME void start_and_quit(void) {
    go(compute);
    go(nap);
    assert_eventually(arrived == 2 && blocked_threads() == 1);
    raise(SIGQUIT);
    KEEP_FRAME;
}

CHILD(is_told_to_quit) {
    start_and_quit();
}

TEST(sigquit_shows_every_goroutine_and_exits, NATIVE_ONLY) {
    struct outcome outcome = run_child(is_told_to_quit);
    assert_outcome(outcome, 2, "SIGQUIT: quit\n");
    need_names();
    assert_matches(outcome.err, "\"main\" " REST CALLS "    start_and_quit" AT_THIS_FILE);
    assert_matches(outcome.err, "\\[(running|preempted)]:\n    compute" AT_THIS_FILE);
    assert_matches(outcome.err, "\\[system call]:\n" CALLS "    nap" AT_THIS_FILE);
}

static _Atomic(pthread_t) computing_thread;

static void note_thread_and_compute(void) {
    computing_thread = pthread_self();
    compute();
}

CHILD(is_told_to_quit_while_computing) {
    go(note_thread_and_compute);
    assert_eventually(arrived == 1);
    pthread_kill(computing_thread, SIGQUIT);
    go_sleep(GO_HOUR);
}

// The thread sleeps in the handler while the report begins.
TEST(a_goroutine_that_takes_sigquit_is_shown_as_it_was, RUN_ONCE | NATIVE_ONLY) {
    need_stacks();
    struct outcome outcome = run_child(is_told_to_quit_while_computing);
    assert_outcome(outcome, 2, "SIGQUIT: quit\n");
    assert_matches(outcome.err, "goroutine 2 \\[(running|preempted)]:\n");
}

static const int handled[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGQUIT};
static atomic_int calls;
static char *protected_page;

static void count_and_unprotect(int signal, siginfo_t *information, void *context) {
    (void)context;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    calls += information->si_signo == signal && sigismember(&mask, SIGUSR1);
    mprotect(protected_page, 1, PROT_READ | PROT_WRITE);
}

static int fault_and_go_on(int argc, char **argv) {
    (void)argc, (void)argv;
    *(volatile char *)protected_page = 1;
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        raise(handled[i]);
    fprintf(stderr, "%d calls\n", calls);
    start_victim(an_overflow);
    return 0;
}

CHILD(has_its_own_handlers, PLAIN_THREAD) {
    protected_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = count_and_unprotect, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR1);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i], &action, NULL);
    go_main(fault_and_go_on, 0, NULL);
}

TEST(the_programs_handlers_get_all_but_an_overflow, RUN_ONCE) {
    struct outcome outcome = run_child(has_its_own_handlers);
    assert_outcome(outcome, 2, "7 calls\nfatal error: stack overflow");
    assert_ptr_equal(strstr(outcome.err, "7 calls"), outcome.err);
}
