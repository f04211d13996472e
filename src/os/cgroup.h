// The cgroup quota, read from a tree of files that a test can supply.
#pragma once

// goro_cpu_quota, with `root` put before every path that it opens.
int goro_cgroup_quota(const char *root);
