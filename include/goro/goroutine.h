/**
 * @file
 * @brief Starting goroutines, and the runtime that runs them.
 */
#ifndef GORO_GOROUTINE_H
#define GORO_GOROUTINE_H

#include "base.h"
#include "call.h"

GORO_HIDE_EXPANSIONS
GORO_BEGIN_DECLS

/** How to start a goroutine. A field that is zero takes its default. */
typedef struct go_options {
    const char *name;  /**< Shown in dumps, traces and panics. Up to 63 bytes of it are copied. */
    size_t stack_size; /**< In bytes, up to 1 GiB. The default is 256 KiB, or `GORO_STACK_SIZE`. */
    /**
     * Run it from start to end on a new thread, on that thread's real stack, which is 8 MiB by default. This
     * is for JNI, collectors, interpreters and other code that asks about its thread. The thread counts
     * towards go_max_threads(), and go_unlock_thread() does not free it. Its thread-locals are destroyed just
     * after the goroutine has ended. `GORO_OWN_THREADS=1` sets this for every goroutine.
     */
#ifdef __cplusplus
    bool own_thread = false; // So that an initialiser which leaves it out draws no warning.
#else
    bool own_thread;
#endif
} go_options;

/**
 * Runs `function(argc, argv)` as the first goroutine, on a stack of at least 8 MiB, and lends the calling
 * thread to the runtime. When `function` returns, the process exits with its result and waits for no other
 * goroutine. Panics if it is called twice, or from a goroutine.
 *
 * Under `GORO_OWN_THREADS=1` it runs on the calling thread's real stack instead, whatever its size.
 *
 * A program can do without it, since the runtime starts on first use, but only under go_main() is a
 * deadlock reported.
 *
 * A goroutine that calls `fork` is the first goroutine of the child, where a deadlock is reported too. If
 * it was not the first in the parent, the child exits with 0 when it ends.
 */
GO_API int go_main(int (*function)(int, char **), int argc, char **argv);

#ifndef GORO_NO_GO_MACRO
/**
 * `go(f, args...)` starts `f(args...)` as a new goroutine and drops its result. Never blocks. Panics when out
 * of memory.
 *
 * A caller that is thousands of goroutines ahead of those that have started is paused now and then, on its
 * own thread, so that they catch up. It never waits for them to end.
 *
 * The arguments follow the rules in call.h. Nothing is retained, so give a goroutine that may outlive your
 * reference its own: `go(f, go_chan_retain(ch))`. Define `GORO_NO_GO_MACRO` to hide this name.
 */
#define go(...) GORO_APPLY(GORO_START, (NULL), __VA_ARGS__)
#endif

/**
 * `go_with(options, f, args...)` is go() with a `const go_options *`, which may be NULL. A literal that sets
 * several fields needs parentheses for its comma: `go_with((&(go_options){.name = n, .stack_size = s}), f)`.
 */
#define go_with(options, ...) \
    GORO_IF_WHOLE(options, __VA_ARGS__) GORO_APPLY(GORO_START, (options), __VA_ARGS__) GORO_END_IF_WHOLE

/** @cond INTERNAL */
#define GORO_START(...) GORO_START_SPREAD(__VA_ARGS__)
#define GORO_START_SPREAD(options, call) go_start(call, options)
/** @endcond */

/** The function behind go() and go_with(). It copies `*call`; `options` may be NULL. */
GO_API void go_start(const go_call *call, const go_options *options);

/**
 * Starts `function(argument)` as a new goroutine; `options` may be NULL. Never blocks.
 *
 * A goroutine gets its stack when it first runs, and waits if there is none. If none can come, that is fatal.
 *
 * @return 0, or `-ENOMEM`, which is also the result for a stack above the limit.
 */
GO_API int go_spawn(void (*function)(void *), void *argument, const go_options *options);

/** Lets other goroutines run, then carries on. Counts as a call that can block. */
GO_API void go_yield(void);

/**
 * Runs the caller's deferred calls, destructors (see panic.h) and `pthread_cleanup_push` handlers, and ends
 * the goroutine, or the thread if it is a plain one. go_recover() does not stop it.
 *
 * On a goroutine, `pthread_exit` and `thrd_exit` do the same, and so does a cancellation of its thread. That
 * thread then ends too. ThreadSanitizer refuses `pthread_exit` there.
 */
GO_API __attribute__((__noreturn__)) void go_exit(void);

/** Returns this goroutine's id, or 0 on a plain thread. Never blocks. */
GO_API uint64_t go_id(void);

/** Returns how many goroutines exist, without the runtime's own. Never blocks. */
GO_API long go_count(void);

/**
 * Sets how many goroutines may run at once (the number of Ps), up to 1,024; `n < 1` only asks. The default is
 * `GORO_MAXPROCS`, or else follows the CPU affinity and the cgroup quota: while goroutines run, within a
 * second of a change, until this call sets a number. Under `GORO_SEED` it stays 1. Can block.
 *
 * @return The earlier value.
 */
GO_API int go_maxprocs(int n);

/** Returns how many CPUs the process may run on. While goroutines run, it follows a change within a second.
 * Never blocks. */
GO_API int go_num_cpu(void);

/**
 * Sets the most threads that may run goroutines, 10,000 by default; `n < 1` only asks. Never blocks.
 *
 * @return The earlier value.
 */
GO_API int go_max_threads(int n);

/**
 * Ties this goroutine to its thread, which runs no other until the matching go_unlock_thread(). Use it round
 * code that keeps thread-local state across a call that can block. Calls nest. If the goroutine ends while
 * tied, its thread ends too. Never blocks.
 */
GO_API void go_lock_thread(void);

/** Undoes one go_lock_thread(); with none to undo it does nothing. Never blocks. */
GO_API void go_unlock_thread(void);

/**
 * Declares that a shared library keeps nothing in its thread while it calls back: no thread-local value, and
 * no lock that belongs to a thread. A goroutine that waits beneath its frames then holds no thread, as if the
 * library had included goro.h. It stays loaded for good. It may wait for the dynamic linker, but never moves
 * the caller.
 *
 * `library` is its path or its file name. The name may lack the `lib` and be cut short before a dot or
 * a version: `liblua5.4.so.0`, `lua5.4` and `lua` are all the same, and every library that matches is
 * declared. NULL is the program itself, should it call goro without goro.h.
 *
 * @return 0; `-ENOENT` if no such library is loaded; or `-ENOMEM` past 1,024 libraries.
 */
GO_API int go_declare_movable(const char *library);

/**
 * Says that the caller is about to block its thread outside the runtime, so that other goroutines get its P
 * sooner. It is only a hint: the runtime notices a blocked thread by itself. Never blocks.
 */
GO_API void go_blocking_begin(void);

/** Ends what go_blocking_begin() began. It waits for a P, so it counts as a call that can block. */
GO_API void go_blocking_end(void);

/** Names one pointer of goroutine-local storage. */
typedef unsigned go_key;

/** How many keys a process can make. One more panics. */
#define GO_MAX_KEYS 4096

/**
 * Makes a key that lasts as long as the process. Its value starts as NULL in every goroutine. When a
 * goroutine ends with another value, `destroy` (which may be NULL) is called on it. A plain thread has values
 * of its own in the same way. Never blocks.
 */
GO_API go_key go_key_new(void (*destroy)(void *));

/** Returns this goroutine's value for `key`. Never blocks. */
GO_API void *go_local_get(go_key key);

/** Sets this goroutine's value for `key`; the earlier value is not destroyed. Never blocks. */
GO_API void go_local_set(go_key key, void *value);

/**
 * Waits up to `limit` for all goroutines, and other threads' waits on descriptors, to end. Then frees every
 * thread and descriptor of the runtime, and its memory. Only the table of descriptors stays mapped, and the
 * addresses that released objects had, so that a stale handle still panics. A thread that has started a
 * process stays until that is collected. Objects can be released afterwards, and any thread's call may start
 * the runtime again. Panics if it is called from a goroutine.
 *
 * @return 0, or `-ETIMEDOUT` with the runtime still running.
 */
GO_API int go_shutdown(go_duration limit);

GORO_END_DECLS

#endif
