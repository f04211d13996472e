// The CPUs that a thread may use.
#pragma once

// How many are in the calling thread's affinity mask, or 0 if the kernel will not say.
int goro_cpu_count(void);
