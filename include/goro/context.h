/**
 * @file
 * @brief Contexts: cancellation, deadlines and values, handed down a tree of work.
 *
 * A context is counted: each `go_ctx_with` call gives the caller one reference, and a child keeps its parent
 * alive. NULL means go_background() wherever a context is taken. No call here blocks. A call on a context
 * that has had its last release panics.
 */
#ifndef GORO_CONTEXT_H
#define GORO_CONTEXT_H

#include "base.h"
#include "chan.h"

GORO_BEGIN_DECLS

/** Returns the root context, which is never done and needs no release. */
GO_API go_ctx *go_background(void);

/** Makes a child that is done when it is cancelled or `parent` is done. */
GO_API go_ctx *go_ctx_with_cancel(go_ctx *parent);

/** go_ctx_with_deadline() for `timeout` from now. */
GO_API go_ctx *go_ctx_with_timeout(go_ctx *parent, go_duration timeout);

/** Makes a child that is also done, with `-ETIMEDOUT`, at `deadline`. It cannot outlast `parent`. */
GO_API go_ctx *go_ctx_with_deadline(go_ctx *parent, go_time deadline);

/** Makes a child in which `key`, compared by address, has `value`. Neither is copied or freed. */
GO_API go_ctx *go_ctx_with_value(go_ctx *parent, const void *key, void *value);

/** Makes a child that has the values of `parent`, but neither its deadline nor its cancellation. */
GO_API go_ctx *go_ctx_without_cancel(go_ctx *parent);

/**
 * Makes `ctx` and its descendants done, with `-ECANCELED`. One that is already done keeps its error.
 *
 * As in Go, only a context from go_ctx_with_cancel(), go_ctx_with_timeout() or go_ctx_with_deadline() can be
 * cancelled. On any other this does nothing.
 */
GO_API void go_ctx_cancel(go_ctx *ctx);

/** Adds a reference and returns `ctx`. */
GO_API go_ctx *go_ctx_retain(go_ctx *ctx);

/**
 * Drops a reference. The last release also cancels the context; each child counts as a reference. NULL is
 * fine.
 */
GO_API void go_ctx_release(go_ctx *ctx);

/** Returns 0 until `ctx` is done, then `-ECANCELED` or `-ETIMEDOUT`. */
GO_API int go_ctx_err(go_ctx *ctx);

/**
 * Returns a channel that is closed when `ctx` is done, or the nil channel if it never can be. The channel is
 * borrowed from the context: do not send on it, close it or release it.
 */
GO_API go_chan(char) go_ctx_done(go_ctx *ctx);

/** Returns the value for `key` in `ctx` or its nearest ancestor that has one, or NULL. */
GO_API void *go_ctx_value(go_ctx *ctx, const void *key);

/** Returns whether `ctx` has a deadline, and if so stores it in `*deadline`. */
GO_API bool go_ctx_deadline(go_ctx *ctx, go_time *deadline);

GORO_END_DECLS

#endif
