// Running on one P while that is faster than running on all; see sched/solo.c.
#pragma once

#include "sched/types.h"

// A chore. In the last `elapsed` nanoseconds the caller's P made `switches`, and `lost` some to sharing
// locks. It may give up its goroutines and sleep here.
void goro_review_solo(struct goro_machine *m, int64_t elapsed, int64_t switches, int64_t lost);
