#include "core/settings.h"
#include "os/cgroup.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define UNIFIED_MOUNT "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"

static void write_file(const char *root, const char *name, const char *text) {
    char path[256];
    assert_in_range(snprintf(path, sizeof path, "%s/%s", root, name), 1, sizeof path - 1);
    for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        assert_true(mkdir(path, 0700) == 0 || errno == EEXIST);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

// `files` holds names and texts in turn.
static int quota_with(const char *groups, const char *mounts, const char *const *files) {
    char root[] = "/tmp/goro-cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    write_file(root, "proc/self/cgroup", groups);
    write_file(root, "proc/self/mountinfo", mounts);
    for (; *files; files += 2)
        write_file(root, files[0], files[1]);
    errno = EDOM;
    struct goro_cgroup *found = goro_cgroups_find(root);
    int quota = goro_cgroups_quota(found);
    goro_cgroups_free(found);
    assert_int_equal(errno, EDOM);
    assert_outcome(run_program((const char *const[]){"rm", "-r", root, NULL}, NULL), 0, "");
    return quota;
}

#define QUOTA(groups, mounts, ...) quota_with(groups, mounts, (const char *const[]){__VA_ARGS__, NULL})

static int unified_quota(const char *limit) {
    return QUOTA("0::/\n", UNIFIED_MOUNT, "sys/fs/cgroup/cpu.max", limit);
}

TEST(a_version_2_quota_is_rounded_up_to_whole_cpus, RUN_ONCE) {
    assert_int_equal(unified_quota("200000 100000\n"), 2);
    assert_int_equal(unified_quota("250000 100000\n"), 3);
    assert_int_equal(unified_quota("5000 100000\n"), 1);
    assert_int_equal(unified_quota("max 100000\n"), 0);
    assert_int_equal(unified_quota("100000 0\n"), 0);
    assert_int_equal(unified_quota(""), 0);
}

TEST(a_tighter_parent_wins, RUN_ONCE) {
    assert_int_equal(QUOTA("0::/a/b:c/d\n", UNIFIED_MOUNT, "sys/fs/cgroup/a/cpu.max", "300000 100000\n",
                           "sys/fs/cgroup/a/b:c/cpu.max", "max 100000\n", "sys/fs/cgroup/a/b:c/d/cpu.max",
                           "800000 100000\n", "sys/fs/cpu.max", "100000 100000\n"),
                     3);
}

TEST(a_version_1_quota_is_found_in_a_container_s_mount, RUN_ONCE) {
    const char *groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f/job\n0::/\n";
    const char *mounts = "31 1 0:27 / /cpuset rw - cgroup cgroup rw,cpuset\n"
                         "32 1 0:28 /docker/1 /near rw - cgroup cgroup rw,cpu,cpuacct\n"
                         "33 1 0:28 /docker/1f /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n" UNIFIED_MOUNT;
    assert_int_equal(QUOTA(groups, mounts, "my cpu/cpu.cfs_quota_us", "175000\n", "my cpu/cpu.cfs_period_us",
                           "50000\n", "my cpu/job/cpu.cfs_quota_us", "-1\n", "my cpu/job/cpu.cfs_period_us",
                           "100000\n", "near/cpu.cfs_quota_us", "1\n", "near/cpu.cfs_period_us", "1\n"),
                     4);
}

TEST(missing_foreign_and_malformed_files_mean_no_quota, RUN_ONCE) {
    const char *file = "sys/fs/cgroup/cpu.max", *limit = "100000 100000\n";
    assert_null(goro_cgroups_find("/nonexistent"));
    assert_int_equal(QUOTA("0::/../elsewhere\n", UNIFIED_MOUNT, file, limit), 0);
    assert_int_equal(QUOTA("\n0\n0:\n", UNIFIED_MOUNT, file, limit), 0);
    assert_int_equal(QUOTA("0::/\n1:cpu:/\n", " - \n1 - cgroup2\n1 2 3 / /x - cgroup\n", file, limit), 0);
}

// The runtime is given groups in a tree of the test's.
CHILD(has_a_changing_quota, PLAIN_THREAD) {
    const char *root = getenv("ROOT"), *file = "sys/fs/cgroup/cpu.max";
    write_file(root, "proc/self/cgroup", "0::/\n");
    write_file(root, "proc/self/mountinfo", UNIFIED_MOUNT);
    write_file(root, file, "100000 100000\n");
    if (go_num_cpu() < 2 || go_maxprocs(0) < 2)
        skip_test("it needs two CPUs");
    goro_cgroups_free(goro_settings.cgroups);
    goro_settings.cgroups = goro_cgroups_find(root);
    go(go_yield);
    assert_eventually(go_maxprocs(0) == 1);
    write_file(root, file, "200000 100000\n");
    assert_eventually(go_maxprocs(0) == 2);

    go_maxprocs(2);             // The monitor reads the groups no more.
    write_file(root, file, ""); // As when no descriptor is free.
    assert_int_equal(goro_cgroups_quota(goro_settings.cgroups), 2);
}

TEST(the_default_number_of_ps_follows_the_quota, RUN_ONCE | NATIVE_ONLY) {
    char setting[] = "ROOT=/tmp/goro-cgroup-XXXXXX", *root = setting + strlen("ROOT=");
    assert_non_null(mkdtemp(root));
    struct outcome child = run_child(has_a_changing_quota, setting, "GORO_MAXPROCS");
    assert_outcome(run_program((const char *const[]){"rm", "-r", root, NULL}, NULL), 0, "");
    assert_outcome(child, 0, "");
}
