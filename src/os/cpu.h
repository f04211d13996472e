// How much CPU this process may use.
#pragma once

// The CPUs in the calling thread's affinity mask; at least 1.
int goro_cpu_count(void);

// The tightest cgroup v1 or v2 quota on this process, rounded up to whole CPUs; 0 if there is none.
int goro_cpu_quota(void);
