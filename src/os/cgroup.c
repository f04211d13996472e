// /proc/self/cgroup names this process's group in each hierarchy, and /proc/self/mountinfo tells where a
// hierarchy, or a part of it, can be read. Each group from ours up to the mount point may set a quota.
#include "os/cgroup.h"

#include "base/cancellation.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CPUS = 1 << 20 };

struct goro_cgroup {
    struct goro_cgroup *next;
    int quota; // As last read.
    bool unified;
    char directory[];
};

static bool join(char path[PATH_MAX], const char *directory, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX;
}

static FILE *open_in(const char *directory, const char *name) {
    char path[PATH_MAX];
    if (!join(path, directory, name))
        return NULL;
    GORO_FORBID_CANCELLATION;
    int descriptor = goro_own_descriptor(open(path, O_RDONLY | O_CLOEXEC));
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

// Reads up to two numbers from the start of a file. What is missing or is a word, such as "max", reads as 0.
static bool read_numbers(const char *directory, const char *name, long long numbers[2]) {
    char path[PATH_MAX], text[64], *rest = text;
    if (!join(path, directory, name) || !goro_read_small_file(path, text, sizeof text))
        return false;
    for (int i = 0; i < 2; i++)
        numbers[i] = strtoll(rest, &rest, 10);
    return true;
}

static void read_quota(struct goro_cgroup *group) {
    long long first[2], second[2] = {0};
    if (!read_numbers(group->directory, group->unified ? "cpu.max" : "cpu.cfs_quota_us", first) ||
        (!group->unified && !read_numbers(group->directory, "cpu.cfs_period_us", second)))
        return;
    long long time = first[0], period = group->unified ? first[1] : second[0];
    long long cpus = time > 0 && period > 0 ? (time - 1) / period + 1 : 0;
    group->quota = cpus < MAX_CPUS ? (int)cpus : MAX_CPUS;
}

int goro_cgroups_quota(struct goro_cgroup *groups) {
    GORO_KEEP_ERRNO;
    int tightest = 0;
    for (struct goro_cgroup *group = groups; group; group = group->next) {
        read_quota(group);
        if (group->quota && (!tightest || group->quota < tightest))
            tightest = group->quota;
    }
    return tightest;
}

static void add_group(struct goro_cgroup **groups, const char *directory, bool unified) {
    size_t size = strlen(directory) + 1;
    struct goro_cgroup *group = malloc(sizeof *group + size);
    if (!group)
        return;
    *group = (struct goro_cgroup){.next = *groups, .unified = unified};
    memcpy(group->directory, directory, size);
    *groups = group;
}

void goro_cgroups_free(struct goro_cgroup *groups) {
    for (struct goro_cgroup *next; groups; groups = next) {
        next = groups->next;
        free(groups);
    }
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
static void find_in_mount(struct goro_cgroup **groups, const char *root, char *line, const char *group,
                          bool unified) {
    char *tail = strstr(line, " - "), *fields[5];
    if (!tail)
        return;
    *tail = '\0';
    tail += strlen(" - ");
    for (int i = 0; i < 5; i++)
        fields[i] = strsep(&line, " ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!fields[4] || strcmp(type, unified ? "cgroup2" : "cgroup") != 0 || !(unified || lists_cpu(tail)))
        return;

    const char *rest = path_below(unescape(fields[3]), group), *mount_point = unescape(fields[4]);
    char directory[PATH_MAX];
    if (!rest || snprintf(directory, sizeof directory, "%s%s%s", root, mount_point, rest) >= PATH_MAX)
        return;
    char *below = directory + strlen(root) + strlen(mount_point);
    add_group(groups, directory, unified);
    for (char *slash; (slash = strrchr(below, '/'));) {
        *slash = '\0';
        add_group(groups, directory, unified);
    }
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

static void find_in_hierarchy(struct goro_cgroup **groups, const char *root, const char *group,
                              bool unified) {
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    char *line = NULL;
    for (size_t capacity = 0; read_line(mounts, &line, &capacity);)
        find_in_mount(groups, root, line, group, unified);
    finish_reading(mounts, line);
}

struct goro_cgroup *goro_cgroups_find(const char *root) {
    GORO_FORBID_CANCELLATION;
    GORO_KEEP_ERRNO;
    FILE *memberships = open_in(root, "proc/self/cgroup");
    char *line = NULL;
    struct goro_cgroup *groups = NULL;
    for (size_t capacity = 0; read_line(memberships, &line, &capacity);) {
        char *group = line; // "ID:CONTROLLERS:PATH", with no controllers for version 2.
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool unified = !*controllers;
        if (unified || lists_cpu(controllers))
            find_in_hierarchy(&groups, root, group, unified);
    }
    finish_reading(memberships, line);
    return groups;
}
