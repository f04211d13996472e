// traced SCENE: programs for check_trace.py.
#include <goro.h>

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void answer(go_chan(int) questions, go_chan(int) answers) {
    go_range (question, questions) {
        go_send(answers, question);
    }
}

static void talk(int rounds) {
    go_chan(int) questions = go_chan_make(int, 0), answers = go_chan_make(int, 0);
    go_with(&(go_options){.name = "a \"b\"\\\n\xff é"}, answer, questions, answers);
    for (int i = 0; i < rounds; i++) {
        go_send(questions, i);
        go_recv(answers, NULL);
    }
    go_close(questions);
    go_leak_check(GO_MINUTE);
}

static go_stats stats(void) {
    go_stats read;
    go_stats_read(&read);
    return read;
}

static atomic_int arrived;

static void compute(atomic_bool *stop) {
    for (arrived++; !*stop;) {
    }
}

static atomic_int blocking_calls;

// On a busy machine one call may lose its P by preemption instead, so each begins with a P again.
static void block(atomic_bool *stop) {
    for (arrived++; !*stop; blocking_calls++) {
        go_yield();
        usleep(20000);
    }
}

static void compete(void) {
    static atomic_bool stop;
    for (int i = 0; i < 4; i++)
        go(compute, &stop);
    go(block, &stop);
    while (arrived < 5 || blocking_calls < 5 || stats().handoffs < 5 || stats().preempted_threads < 2 ||
           !stats().steals) {
        go(go_yield);
        go_sleep(GO_MS);
    }
    stop = true;
    go_leak_check(GO_MINUTE);
}

static off_t file_size(void) {
    struct stat file;
    return stat(getenv("GORO_TRACE"), &file) == 0 ? file.st_size : -1;
}

// Returns once the writer has dealt with all that came before: talking adds more than that to the file.
static void let_writer_catch_up(void) {
    off_t size = file_size();
    talk(200);
    while (file_size() < size + 150000)
        go_sleep(GO_MS);
}

// The writer learns the function's name while the library is there, and needs it again afterwards.
static void use_and_unload_library(void) {
    let_writer_catch_up();
    void *library = dlopen("libm.so.6", RTLD_NOW);
    int (*function)(void) = dlsym(library, "fegetround");
    go(function);
    go_leak_check(GO_MINUTE);
    let_writer_catch_up();
    go(function);
    go_leak_check(GO_MINUTE);
    dlclose(library);
}

static int app(int argc, char **argv) {
    const char *scene = argv[argc - 1];
    talk(100);
    if (strcmp(scene, "compete") == 0)
        compete();
    if (strcmp(scene, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(scene, "deadlock") == 0)
        go_select();
    if (strcmp(scene, "kill") == 0) {
        let_writer_catch_up();
        raise(SIGKILL);
    }
    if (strcmp(scene, "unload") == 0)
        use_and_unload_library();
    if (strcmp(scene, "long") == 0) {
        struct rusage before, after;
        talk(10000);
        getrusage(RUSAGE_SELF, &before);
        talk(40000);
        getrusage(RUSAGE_SELF, &after);
        printf("%ld\n", after.ru_maxrss - before.ru_maxrss);
    }
    return 0;
}

static int restart(void) {
    talk(10);
    go_shutdown(GO_MINUTE);
    talk(10);
    return go_shutdown(GO_MINUTE);
}

static int outgrow_file(void) {
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, usual.rlim_max});
    go(talk, 100);
    go_shutdown(GO_MINUTE);
    return setrlimit(RLIMIT_FSIZE, &usual);
}

static void talk_and_tell(void) {
    talk(6000);
    fputs("talked\n", stderr);
}

// Unlike exit, a shutdown waits for the writer however long it takes.
static int outrun_reader(void) {
    go(talk_and_tell);
    return go_shutdown(GO_MINUTE);
}

int main(int argc, char **argv) {
    const char *scene = argv[argc - 1];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (strcmp(scene, "restart") == 0)
        return restart();
    if (strcmp(scene, "outgrow") == 0)
        return outgrow_file();
    if (strcmp(scene, "outrun") == 0)
        return outrun_reader();
    return go_main(app, argc, argv);
}
