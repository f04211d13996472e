#include "chan/wait.h"
#include "context/context.h"
#include "core/cancellation.h"
#include "core/now.h"

#include <goro.h>

go_time go_now(void) {
    if (unlikely(!goro_machine()))
        goro_initialize(); // The settings decide which clock this is.
    return goro_now();
}

void go_sleep(go_duration duration) {
    goro_cancellation_point();
    if (duration <= 0)
        return;
    struct goro_machine *m = goro_enter_blocking();
    goro_ensure_started(m);
    goro_wait_begin(m, GORO_WAIT_SLEEP);
    goro_wait_set_deadline(m, goro_time_after(goro_now(), duration));
    goro_park(m);
}

int go_sleep_ctx(go_ctx *ctx, go_duration duration) {
    goro_cancellation_point();
    int error = goro_context_error(ctx);
    if (error || duration <= 0)
        return error;
    struct goro_machine *m = goro_enter_blocking();
    goro_ensure_started(m);
    struct goro_goroutine *g = m->current;
    error = goro_wait_finish(m, &(struct goro_wait){.reason = GORO_WAIT_SLEEP,
                                                    .done = goro_context_done(ctx),
                                                    .deadline = goro_time_after(goro_now(), duration)});
    // The context can end with -ETIMEDOUT as well.
    return load_relaxed(&g->winner) == &g->timer ? 0 : error;
}
