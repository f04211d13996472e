/**
 * @file
 * @brief The clock, sleeping, timers and tickers.
 *
 * Nothing here ends early. A duration that is zero or negative ends at once.
 */
#ifndef GORO_TIME_H
#define GORO_TIME_H

#include "base.h"
#include "call.h"
#include "chan.h"

#define GO_US INT64_C(1000)        /**< A microsecond. */
#define GO_MS (1000 * GO_US)       /**< A millisecond. */
#define GO_SECOND (1000 * GO_MS)   /**< A second. */
#define GO_MINUTE (60 * GO_SECOND) /**< A minute. */
#define GO_HOUR (60 * GO_MINUTE)   /**< An hour. */

GORO_BEGIN_DECLS

/** A timer or a ticker. Its owner ends it with go_timer_free() or go_timer_detach(); a later call panics. */
typedef struct go_timer go_timer;

/** Returns the time on the monotonic clock. Never blocks. */
GO_API go_time go_now(void);

/** Blocks for at least `duration`. It acts on a pending `pthread_cancel` as it begins, and not later. */
GO_API void go_sleep(go_duration duration);

/**
 * go_sleep() that gives up when `ctx` is done.
 *
 * @return 0, or the context's error.
 */
GO_API int go_sleep_ctx(go_ctx *ctx, go_duration duration);

/** Makes a timer that sends its due time on its channel once, after `duration`. Never blocks. */
GO_API go_timer *go_timer_new(go_duration duration);

/**
 * Makes a timer that sends on its channel every `period`, and drops the ticks that a slow reader misses.
 * While a tick lies unread it costs nothing. Never blocks. Panics unless `period` is positive.
 */
GO_API go_timer *go_ticker_new(go_duration period);

/**
 * `go_after_func(duration, f, args...)` makes a timer that starts `f(args...)` as a goroutine after
 * `duration`. The arguments follow the rules in call.h. Never blocks.
 *
 * @return A `go_timer *`, which the caller frees or detaches.
 */
#define go_after_func(duration, ...) GORO_APPLY(go_after_call, (duration), __VA_ARGS__)

/** The function behind go_after_func(). It copies `*call`. */
GO_API go_timer *go_after_call(go_duration duration, const go_call *call);

/**
 * Returns the timer's channel, which is nil for go_after_func(). It is borrowed from the timer: do not send
 * on it, close it or release it. Never blocks.
 */
GO_API go_chan(go_time) go_timer_chan(go_timer *timer);

/**
 * Stops the timer. No earlier value arrives on its channel afterwards. Never blocks.
 *
 * @return Whether it was pending. One that has expired but has not been read counts as pending.
 */
GO_API bool go_timer_stop(go_timer *timer);

/**
 * Stops the timer and starts it again for `duration`, which becomes a ticker's period. Never blocks. For a
 * ticker, panics unless `duration` is positive.
 *
 * @return Whether it was pending, as for go_timer_stop().
 */
GO_API bool go_timer_reset(go_timer *timer, go_duration duration);

/** Stops and frees the timer, and does not wait for a function that has started. NULL is fine. */
GO_API void go_timer_free(go_timer *timer);

/**
 * Gives up a one-shot timer, which fires as planned and then frees itself. Its function is not started in the
 * child of a `fork`. Panics for a ticker.
 */
GO_API void go_timer_detach(go_timer *timer);

GORO_END_DECLS

#endif
