// The cgroup v1 or v2 quota on this process's CPU time.
#pragma once

// A list of the groups that may set one; NULL if there are none.
struct goro_cgroup;

// `root` goes before every path, so that a test can supply the files. It calls malloc and stdio.
struct goro_cgroup *goro_cgroups_find(const char *root);
void goro_cgroups_free(struct goro_cgroup *groups);

// The tightest quota now, rounded up to whole CPUs; 0 if there is none. A group that cannot be read keeps its
// last. It takes none of libc's locks.
int goro_cgroups_quota(struct goro_cgroup *groups);
