// Runs other programs, and this one again. A test that must see a process begin or end starts a fresh one.
#include "support/harness.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_WORDS = 1024 };

// A list that always ends with NULL.
struct words {
    const char *at[MAX_WORDS];
    size_t count;
};

static void add_word(struct words *words, const char *word) {
    assert_true(words->count < MAX_WORDS - 1);
    words->at[words->count++] = word;
}

static bool is_overridden(const char *variable, const char *const settings[]) {
    size_t length = strcspn(variable, "=");
    for (; settings && *settings; settings++)
        if (strcspn(*settings, "=") == length && strncmp(*settings, variable, length) == 0)
            return true;
    return false;
}

// Closes the file and gives what was written to it.
static const char *take_text(int file) {
    off_t length = lseek(file, 0, SEEK_END);
    assert_int_equal(ftruncate(file, length + 1), 0);
    const char *text = mmap(NULL, length + 1, PROT_READ, MAP_PRIVATE, file, 0);
    assert_ptr_not_equal(text, MAP_FAILED);
    close(file);
    return text;
}

// Unlike a plain file's, a memory file's offset is not locked, so without this concurrent writes overlap.
static int new_output_file(void) {
    int file = memfd_create("output", MFD_CLOEXEC);
    assert_int_equal(fcntl(file, F_SETFL, O_APPEND), 0);
    return file;
}

struct outcome run_program(const char *const argv[], const char *const settings[]) {
    struct words environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (!is_overridden(*variable, settings))
            add_word(&environment, *variable);
    for (; settings && *settings; settings++)
        if (strchr(*settings, '='))
            add_word(&environment, *settings);

    int out = new_output_file(), err = new_output_file();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, argv[0], &actions, NULL, (char **)argv, (char **)environment.at);
    if (error)
        fail_msg("cannot run %s: %s", argv[0], strerror(error));
    posix_spawn_file_actions_destroy(&actions);

    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return (struct outcome){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = take_text(out),
        .err = take_text(err),
    };
}

struct outcome run_built_program(const char *const argv[], const char *const settings[]) {
    if (!is_emulated())
        return run_program(argv, settings);

    struct words command = {{"sh", "-c", "exec $TEST_EMULATOR \"$@\"", "sh"}, 4};
    for (; *argv; argv++)
        add_word(&command, *argv);
    return run_program(command.at, settings);
}

struct outcome run_child_named(const char *name, ...) {
    struct words settings = {0};
    va_list arguments;
    va_start(arguments, name);
    for (const char *setting; (setting = va_arg(arguments, const char *));)
        add_word(&settings, setting);
    va_end(arguments);

    char self[PATH_MAX];
    assert_non_null(realpath(program_invocation_name, self));
    return run_built_program((const char *[]){self, "--child", name, NULL}, settings.at);
}

void check_outcome(struct outcome outcome, int status, const char *text, const char *file, int line) {
    if (outcome.status == SKIPPED_STATUS)
        skip_test(outcome.err);
    if (outcome.status == status && strstr(outcome.err, text))
        return;
    fprintf(stderr, "---- standard output:\n%.4000s\n---- standard error:\n%.8000s\n", outcome.out,
            outcome.err);
    fprintf(stderr, "---- status %d; expected %d, with \"%s\"\n", outcome.status, status, text);
    _assert_true(false, "the process ended otherwise", file, line);
}
