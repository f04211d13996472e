// goro-explore: runs a program under many values of GORO_SEED, and reports the lowest that makes it fail.
#include <goro.h>

#include <ctype.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] = "Usage: goro-explore [OPTION]... PROGRAM [ARGUMENT]...\n"
                            "Runs PROGRAM with one GORO_SEED after another until it fails: exits with a\n"
                            "status other than 0, is killed, or runs out of time. Its input is empty.\n"
                            "\n"
                            "  -n, --seeds=N          try N seeds (1000)\n"
                            "  -s, --start=SEED       begin with SEED (1)\n"
                            "  -j, --jobs=N           run N at a time (the number of CPUs)\n"
                            "  -t, --timeout=SECONDS  give each run this long (60)\n"
                            "  -h, --help             show this\n"
                            "\n"
                            "The exit status is 0 if no seed fails, 1 if one does, and 2 for trouble.\n";

enum { PASSED, FAILED, TROUBLE };
enum { MAX_JOBS = 1024, MAX_TIMEOUT = 1000000, OUTPUT_KEPT = 64 << 10 };

static struct {
    uint64_t seeds, start, jobs, timeout;
    char **command;
    char **environment; // Without GORO_SEED, and with room for it.
    size_t variables;
} plan = {.seeds = 1000, .start = 1, .timeout = 60};

// Each job has one, which it uses again and again.
struct run {
    uint64_t index; // Its seed, less the first.
    pid_t process;  // It leads a group of its own, and is not reaped while it is named here.
    int status;
    bool timed_out;
    uint64_t output_size;
    char output[OUTPUT_KEPT]; // The end of it, in a circular buffer.
};

static go_mutex lock; // Guards what follows, and each run's `index` and `process`.
static struct run *runs;
static uint64_t started, passed;
static const struct run *failure;

static void kill_runs_from(uint64_t index) {
    for (struct run *run = runs; run && run < runs + plan.jobs; run++)
        if (run->process && run->index >= index)
            kill(-run->process, SIGKILL);
}

[[noreturn, gnu::format(printf, 1, 2)]] static void give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("goro-explore: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    kill_runs_from(0);
    exit(TROUBLE);
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        give_up("out of memory");
    return memory;
}

// Called under the lock. Gives the reading end of the process's output.
static go_fd *start_process(struct run *run) {
    static char seed[40];
    (void)snprintf(seed, sizeof seed, "GORO_SEED=%" PRIu64, plan.start + run->index);
    plan.environment[plan.variables] = seed;
    int ends[2];
    go_fd *output = NULL;
    int error = pipe2(ends, O_CLOEXEC) == 0 ? go_fd_adopt(&output, ends[0]) : -errno;
    if (error)
        give_up("cannot make a pipe: %s", go_strerror(error));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t process;
    error = posix_spawnp(&process, plan.command[0], &actions, &attributes, plan.command, plan.environment);
    if (error)
        give_up("cannot run %s: %s", plan.command[0], strerror(error));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    run->process = process;
    return output;
}

static void collect_output(struct run *run, go_fd *output) {
    for (run->output_size = 0;;) {
        size_t at = run->output_size % OUTPUT_KEPT;
        ssize_t count = go_read(output, run->output + at, OUTPUT_KEPT - at);
        if (count <= 0)
            return;
        run->output_size += (uint64_t)count;
    }
}

static void announce_exit(pid_t process, go_chan(char) exited) {
    siginfo_t information;
    go_blocking_begin();
    while (waitid(P_PID, (id_t)process, &information, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
    go_blocking_end();
    go_close(exited);
}

static void see_through(struct run *run, go_fd *output) {
    go_waitgroup collector = {0};
    go_chan(char) exited = go_chan_make(char, 0);
    go_wg_go(&collector, collect_output, run, output);
    go(announce_exit, run->process, exited);
    run->timed_out =
        go_select(go_on_recv(exited, NULL), go_on_timeout((go_duration)plan.timeout * GO_SECOND)) == 1;
    kill(run->process, SIGKILL);
    kill(-run->process, SIGKILL); // And anything that it has left running.
    go_recv(exited, NULL);
    go_chan_release(exited);

    go_set_deadline(output, go_now() + GO_SECOND); // A daemon that it started may hold the pipe open.
    go_wg_wait(&collector);
    go_fd_release(output);
}

// Seeds start in order, and those below a failure are seen through, so the lowest failing one is found.
static void work(struct run *run) {
    go_mutex_lock(&lock);
    while (!failure && started < plan.seeds) {
        run->index = started++;
        go_fd *output = start_process(run);
        go_mutex_unlock(&lock);
        see_through(run, output);
        go_mutex_lock(&lock);
        if (waitpid(run->process, &run->status, 0) < 0)
            give_up("cannot wait for %s: %s", plan.command[0], strerror(errno));
        run->process = 0;
        if (run->status == 0) {
            passed++;
        } else if (!failure || run->index < failure->index) {
            failure = run;
            kill_runs_from(run->index);
        }
    }
    go_mutex_unlock(&lock);
}

static void stop_at_signal(go_chan(int) signals) {
    int number;
    go_recv(signals, &number);
    go_mutex_lock(&lock);
    kill_runs_from(0);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

// The runs are not in the terminal's process group, so its signals do not reach them.
static void subscribe_to_signals(void) {
    go_chan(int) signals = go_chan_make(int, 1);
    for (const int *number = (const int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0}; *number; number++) {
        struct sigaction present;
        if (sigaction(*number, NULL, &present) == 0 && present.sa_handler != SIG_IGN)
            go_signal_notify(signals, *number);
    }
    go(stop_at_signal, signals);
}

static void show_progress_until_done(go_waitgroup *workers) {
    bool terminal = isatty(STDERR_FILENO);
    for (;;) {
        go_ctx *interval = go_ctx_with_timeout(NULL, terminal ? 100 * GO_MS : GO_SECOND);
        bool done = go_wg_wait_ctx(workers, interval) == 0;
        go_ctx_release(interval);
        if (done)
            break;
        go_mutex_lock(&lock);
        uint64_t count = passed;
        go_mutex_unlock(&lock);
        (void)fprintf(stderr, "%" PRIu64 " of %" PRIu64 " seeds have passed%c", count, plan.seeds,
                      terminal ? '\r' : '\n');
    }
    if (terminal)
        (void)fputs("\033[K", stderr);
}

// As a shell would need it typed. A bare first word with = in it would be an assignment.
static void print_word(const char *word) {
    const char *harmless = word == plan.command[0] ? "_-+./,:@%" : "_-+./,:@%=";
    bool bare = *word != '\0';
    for (const char *at = word; *at; at++)
        bare &= isalnum((unsigned char)*at) || strchr(harmless, *at);
    printf(bare ? " " : " '");
    for (; *word; word++) {
        if (*word == '\'')
            printf("'\\''");
        else
            putchar(*word);
    }
    if (!bare)
        putchar('\'');
}

static void print_failure(const struct run *run) {
    uint64_t from = run->output_size > OUTPUT_KEPT ? run->output_size - OUTPUT_KEPT : 0;
    if (from)
        printf("[%" PRIu64 " earlier bytes of output are left out]\n", from);
    for (uint64_t at = from; at < run->output_size; at++)
        putchar(run->output[at % OUTPUT_KEPT]);

    uint64_t seed = plan.start + run->index;
    printf("%sSeed %" PRIu64 " fails: ", run->output_size ? "\n" : "", seed);
    if (run->timed_out)
        printf("it was still running after %" PRIu64 " s (see --timeout).", plan.timeout);
    else if (WIFSIGNALED(run->status))
        printf("it was killed by signal %d (%s).", WTERMSIG(run->status), strsignal(WTERMSIG(run->status)));
    else
        printf("it exited with status %d.", WEXITSTATUS(run->status));
    printf(" To replay it:\n\n    GORO_SEED=%" PRIu64, seed);
    for (char **word = plan.command; *word; word++)
        print_word(*word);
    putchar('\n');
}

static uint64_t parse_number(const char *option, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    uint64_t number = strtoull(optarg, &end, 10);
    if (!isdigit((unsigned char)*optarg) || *end || errno || number < least || number > most)
        give_up("--%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", option, least, most,
                optarg);
    return number;
}

static void parse_options(int argc, char **argv) {
    static const struct option options[] = {
        {"seeds", required_argument, NULL, 'n'}, {"start", required_argument, NULL, 's'},
        {"jobs", required_argument, NULL, 'j'},  {"timeout", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "+n:s:j:t:h", options, NULL)) != -1;) {
        switch (option) {
        case 'n':
            plan.seeds = parse_number("seeds", 1, UINT64_MAX);
            break;
        case 's':
            plan.start = parse_number("start", 0, UINT64_MAX);
            break;
        case 'j':
            plan.jobs = parse_number("jobs", 1, MAX_JOBS);
            break;
        case 't':
            plan.timeout = parse_number("timeout", 1, MAX_TIMEOUT);
            break;
        case 'h':
            (void)fputs(usage, stdout);
            exit(PASSED);
        default:
            give_up("see goro-explore --help");
        }
    }
    if (optind == argc)
        give_up("name a program to run; see goro-explore --help");
    if (plan.seeds - 1 > UINT64_MAX - plan.start)
        plan.seeds = UINT64_MAX - plan.start + 1;
    plan.command = argv + optind;
}

// The settings are meant for the program, and this command is a goro program too.
static void take_environment(void) {
    unsetenv("GORO_SEED");
    while (environ[plan.variables])
        plan.variables++;
    plan.environment = allocate(plan.variables + 2, sizeof(char *));
    memcpy(plan.environment, environ, plan.variables * sizeof(char *));
    unsetenv("GORO_TRACE");
    unsetenv("GORO_SCHEDTRACE");
    unsetenv("GORO_STACK_SIZE");
}

static int explore(int argc, char **argv) {
    (void)argc, (void)argv;
    if (!plan.jobs)
        plan.jobs = (uint64_t)go_maxprocs(0);
    runs = allocate(plan.jobs, sizeof *runs);
    subscribe_to_signals();

    go_waitgroup workers = {0};
    for (uint64_t i = 0; i < plan.jobs; i++)
        go_wg_go(&workers, work, &runs[i]);
    show_progress_until_done(&workers);
    if (failure)
        print_failure(failure);
    else
        printf("No seed from %" PRIu64 " to %" PRIu64 " fails.\n", plan.start, plan.start + plan.seeds - 1);
    return failure ? FAILED : PASSED;
}

int main(int argc, char **argv) {
    parse_options(argc, argv);
    take_environment();
    (void)signal(SIGCHLD, SIG_DFL); // If it were ignored, there would be no exit status to collect.
    return go_main(explore, argc, argv);
}
