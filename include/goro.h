/**
 * @file
 * @brief Go's concurrency for C: the one header that a program includes.
 *
 * These rules hold for every call.
 *
 * - It works from a goroutine and from a plain thread, where a call that blocks holds up that thread.
 * - What the outside world can cause comes back as a negative errno value. A programmer's mistake panics.
 *   A call that returns an object never returns NULL: out of memory, it panics.
 * - A goroutine changes thread only inside a call that can block. `errno` follows it, and no call changes
 *   `errno`.
 * - `pthread_cancel` never ends a thread in the middle of a call. go_sleep() and the reads, writes and
 * accepts act on a pending cancellation as they begin, and no other call does. So it does not end a wait: use
 * a context, or close what the thread waits on. A cancelled thread runs its deferred calls.
 * - A macro evaluates each argument once.
 */
#ifndef GORO_H
#define GORO_H

#include "goro/base.h"
#include "goro/call.h"
#include "goro/chan.h"
#include "goro/context.h"
#include "goro/debug.h"
#include "goro/goroutine.h"
#include "goro/io.h"
#include "goro/panic.h"
#include "goro/select.h"
#include "goro/sync.h"
#include "goro/time.h"

#endif
