// Starting a goroutine that a wait group or a group has counted.
#pragma once

#include "sched/spawn.h"

#include <goro/panic.h>

// Call it outside the runtime. `end` is called once, even if there is no memory for the goroutine.
GORO_INLINE void goro_start_task(const go_call *call, const void *site, goro_epilogue *end, void *owner,
                                 bool counts) {
    struct goro_machine *m = goro_enter_started();
    int error = goro_spawn(m, &(struct goro_spawn){.call = call,
                                                   .site = site,
                                                   .epilogue = end,
                                                   .epilogue_argument = owner,
                                                   .epilogue_counts = counts});
    goro_leave_after_spawn(m);
    if (unlikely(error)) {
        end(owner, counts ? 1 : error);
        go_panic("out of memory");
    }
}
