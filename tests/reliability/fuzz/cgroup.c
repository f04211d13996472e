// The input is five files with a bar between them; no real one is opened. Every one opened is closed, or the
// leak checker says so, and a quota needs a digit to come from.
#include "os/cgroup.h"
#include "fuzz.h"

#include <stdio.h>

static const char *input;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker chooses the name.
FILE *__wrap_fopen(const char *path, const char *mode) {
    static const char *const names[] = {"/cgroup", "/mountinfo", "/cpu.max", "/cpu.cfs_quota_us",
                                        "/cpu.cfs_period_us"};
    assert(strncmp(path, "root", strlen("root")) == 0);
    const char *text = input;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t length = strcspn(text, "|");
        if (length && strcmp(strrchr(path, '/'), names[i]) == 0)
            return fmemopen((char *)text, length, mode);
        text += length + (text[length] == '|');
    }
    return NULL;
}

static void check(const char *text) {
    input = text;
    int quota = goro_cgroup_quota("root");
    assert(quota == 0 || (quota > 0 && strpbrk(text, "123456789")));
}
