/**
 * @file
 * @brief Dumps, counters and leak checks.
 */
#ifndef GORO_DEBUG_H
#define GORO_DEBUG_H

#include "base.h"

GORO_BEGIN_DECLS

/**
 * Writes every goroutine to the descriptor `raw_fd`: its id and name, what it waits for and for how long, its
 * stack, and where it was started. Goroutines with the same stack are shown once.
 *
 * The others keep running, so each is shown as it was at some moment during the call. It blocks the calling
 * thread, and is not for signal handlers. Under go_main(), SIGQUIT prints the same and exits with status 2.
 */
GO_API void go_dump(int raw_fd);

/**
 * Waits up to `grace` for every goroutine but the caller to end. Prints those that are left on standard
 * error, by the place that started them, and returns their number.
 */
GO_API long go_leak_check(go_duration grace);

/**
 * The scheduler's counters. A P is the right to run goroutines; go_maxprocs() sets how many there are. The
 * `long` fields describe the present, and the `uint64_t` ones are totals since the process began.
 */
typedef struct go_stats {
    long goroutines;        /**< That exist now. */
    long processors;        /**< Ps. */
    long idle_processors;   /**< Ps with nothing to run. */
    long threads;           /**< That run goroutines, or wait to: what go_max_threads() caps. */
    long spare_threads;     /**< Of those, with no P and no goroutine. */
    long blocked_threads;   /**< Of those, in a blocking call that cost them their P. */
    long preempted_threads; /**< Of those, stopped in the middle of a goroutine until they get a P. */
    long local_queued;      /**< Runnable goroutines in the Ps' own queues. */
    long global_queued;     /**< Runnable goroutines in the queue that all Ps share. */

    uint64_t started;     /**< Goroutines started so far. */
    uint64_t switches;    /**< Times that a P was given to a goroutine or to a thread. */
    uint64_t steals;      /**< Times that a P took goroutines from another's queue. */
    uint64_t preemptions; /**< Times that a computing thread lost its P. Loans are counted apart. */
    uint64_t handoffs;    /**< Times that a P left a thread because of a blocking call. */
    uint64_t wakeups;     /**< Times that an idle P was woken to look for work. */
    uint64_t revocations; /**< Times that a P lost its use of locks without atomics to another thread. */
    uint64_t barriers;    /**< Calls of `membarrier`, each of which interrupts every core in use. */
    uint64_t rounds;      /**< Times that a P chose which kind of runnable goroutine to serve next. */
    uint64_t demotions;   /**< Times that goroutines which kept waking each other were put behind the rest. */
    uint64_t widenings;   /**< Times that a P opened another branch beside an unfinished tree of spawns. */
    uint64_t loans;       /**< Times that a computing goroutine lent its P to one that an event had woken. */
    uint64_t spawner_pauses; /**< Times that a goroutine or thread was paused to let its children start. */

    uint64_t reserved[2]; /**< Zero. Later versions may add counters here. */
} go_stats;

/** Fills `*stats`. The counters are read one after another while goroutines run. Never blocks. */
GO_API void go_stats_read(go_stats *stats);

GORO_END_DECLS

#endif
