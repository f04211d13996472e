// The input is five files with a bar between them; no real one is opened. Every stream opened is closed, or
// the leak checker says so, and a quota needs a digit to come from.
#include "os/cgroup.h"
#include "fuzz.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *input;

// The length of the file's text, which starts at `*start`; 0 if there is no such file.
static size_t find_file(const char *path, const char **start) {
    static const char *const names[] = {"/cgroup", "/mountinfo", "/cpu.max", "/cpu.cfs_quota_us",
                                        "/cpu.cfs_period_us"};
    assert(strncmp(path, "root", strlen("root")) == 0);
    const char *text = input;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t length = strcspn(text, "|");
        *start = text;
        if (strcmp(strrchr(path, '/'), names[i]) == 0)
            return length;
        text += length + (text[length] == '|');
    }
    return 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names.
FILE *__wrap_fopen(const char *path, const char *mode) {
    const char *text;
    size_t length = find_file(path, &text);
    return length ? fmemopen((char *)text, length, mode) : NULL;
}

int __wrap_open(const char *path, int) {
    const char *text;
    size_t length = find_file(path, &text);
    int file = length ? memfd_create("file", 0) : -1;
    assert(!length || pwrite(file, text, length, 0) == (ssize_t)length);
    return file;
}
// NOLINTEND(bugprone-reserved-identifier)

static void check(const char *text) {
    input = text;
    struct goro_cgroup *groups = goro_cgroups_find("root");
    int quota = goro_cgroups_quota(groups);
    goro_cgroups_free(groups);
    assert(quota == 0 || (quota > 0 && strpbrk(text, "123456789")));
}
