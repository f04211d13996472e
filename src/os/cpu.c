// /proc/self/cgroup names this process's group in each hierarchy, and /proc/self/mountinfo tells where a
// hierarchy, or a part of it, can be read. Each group from ours up to the mount point may set a quota.
#include "os/cpu.h"

#include "base/cancellation.h"
#include "os/cgroup.h"
#include "os/errors.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CPUS = 1 << 20 };

int goro_cpu_count(void) {
    GORO_KEEP_ERRNO;
    int count = 0;
    bool too_small = true;
    for (int capacity = CPU_SETSIZE; too_small && capacity <= MAX_CPUS; capacity *= 2) {
        cpu_set_t *set = CPU_ALLOC(capacity);
        if (!set)
            break;
        size_t size = CPU_ALLOC_SIZE(capacity);
        if (sched_getaffinity(0, size, set) == 0)
            count = CPU_COUNT_S(size, set);
        too_small = count == 0 && errno == EINVAL;
        CPU_FREE(set);
    }
    return count > 0 ? count : 1;
}

static FILE *open_in(const char *directory, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", directory, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

// Reads up to two numbers from the start of a file. What is missing or is a word, such as "max", reads as 0.
static void read_numbers(const char *directory, const char *name, long long numbers[2]) {
    char line[64], *rest = line;
    FILE *file = open_in(directory, name);
    bool has_line = file && fgets(line, sizeof line, file);
    for (int i = 0; i < 2; i++)
        numbers[i] = has_line ? strtoll(rest, &rest, 10) : 0;
    if (file)
        (void)fclose(file);
}

static int quota_in(const char *directory, bool unified) {
    long long first[2], second[2];
    read_numbers(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", first);
    if (!unified)
        read_numbers(directory, "cpu.cfs_period_us", second);
    long long time = first[0], period = unified ? first[1] : second[0];
    if (time <= 0 || period <= 0)
        return 0;
    long long cpus = (time - 1) / period + 1;
    return cpus < MAX_CPUS ? (int)cpus : MAX_CPUS;
}

static int tighter(int a, int b) {
    return a && (!b || a < b) ? a : b;
}

// Whether the comma-separated `list` has the cpu controller, as opposed to cpuset or cpuacct.
static bool lists_cpu(char *list) {
    while (list)
        if (strcmp(strsep(&list, ","), "cpu") == 0)
            return true;
    return false;
}

// mountinfo writes a blank or a backslash in a path as a backslash and three octal digits.
static char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool escaped = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(escaped ? (from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0') : *from);
        from += escaped ? 4 : 1;
    }
    *to = '\0';
    return path;
}

// The rest of `group` after `top`; NULL unless it is `top` or lies inside it.
static const char *path_below(const char *top, const char *group) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, length) != 0)
        return NULL;
    const char *rest = group + length;
    bool escapes = strncmp(rest, "/../", 4) == 0 || strcmp(rest, "/..") == 0; // From our cgroup namespace.
    return (*rest == '/' || !*rest) && !escapes ? rest : NULL;
}

// `line` is "ID PARENT DEVICE TOP MOUNT-POINT OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS".
static int quota_in_mount(const char *root, char *line, const char *group, bool unified) {
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail)
        return 0;
    *tail = '\0';
    tail += strlen(" - ");
    for (int i = 0; i < 5; i++)
        fields[i] = strsep(&line, " ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!fields[4] || strcmp(type, unified ? "cgroup2" : "cgroup") != 0 || !(unified || lists_cpu(tail)))
        return 0;

    const char *rest = path_below(unescape(fields[3]), group), *mount_point = unescape(fields[4]);
    char directory[PATH_MAX];
    if (!rest || snprintf(directory, sizeof directory, "%s%s%s", root, mount_point, rest) >= PATH_MAX)
        return 0;
    char *below = directory + strlen(root) + strlen(mount_point);
    int quota = quota_in(directory, unified);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        quota = tighter(quota, quota_in(directory, unified));
    }
    return quota;
}

static bool read_line(FILE *file, char **line, size_t *capacity) {
    if (!file || getline(line, capacity, file) < 0)
        return false;
    (*line)[strcspn(*line, "\n")] = '\0';
    return true;
}

static void finish_reading(FILE *file, char *line) {
    free(line);
    if (file)
        (void)fclose(file);
}

static int quota_of_group(const char *root, const char *group, bool unified) {
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    char *line = NULL;
    int quota = 0;
    for (size_t capacity = 0; read_line(mounts, &line, &capacity);)
        quota = tighter(quota, quota_in_mount(root, line, group, unified));
    finish_reading(mounts, line);
    return quota;
}

int goro_cgroup_quota(const char *root) {
    GORO_FORBID_CANCELLATION;
    GORO_KEEP_ERRNO;
    FILE *groups = open_in(root, "proc/self/cgroup");
    char *line = NULL;
    int quota = 0;
    for (size_t capacity = 0; read_line(groups, &line, &capacity);) {
        char *group = line; // "ID:CONTROLLERS:PATH", with no controllers for version 2.
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool unified = !*controllers;
        if (unified || lists_cpu(controllers))
            quota = tighter(quota, quota_of_group(root, group, unified));
    }
    finish_reading(groups, line);
    return quota;
}

int goro_cpu_quota(void) {
    return goro_cgroup_quota("");
}
