// The numbers that tune the scheduler, each with its reason and with what removing its rule costs.
// docs/design.md states the principles that they serve, and docs/performance.md how the costs were measured.
// A few limits elsewhere are multiples of these. Checked builds shrink some, so that rare paths run often.
#pragma once

#include "os/clock.h"

// Sharing a P's time; see dispatch/share.c.

// The longest turn while others wait. Ending one changes threads, which takes tens of microseconds. Without
// it, an endless loop keeps its P for ever.
#define GORO_TIME_SLICE (10 * GORO_MILLISECOND)

// How long a lane is served before the P chooses again, which costs as much as ten switches. It also paces a
// busy P's polls for descriptors. Choosing at every switch makes `pingpong` 7 times slower.
#define GORO_ROUND (25 * GORO_MICROSECOND)

// After a turn this long, a woken lane serves its newest, since a few hundred such turns would outlast the
// bound. During one, idle Ps serve the P's timers and descriptors. Without it, a light goroutine waits 1,600
// ms behind 200 woken jobs of 8 ms, and not 8 ms.
#define GORO_LONG_TURN (100 * GORO_MICROSECOND)

// The goroutines that one lock moves from the timers or the shared queue, and a lane's first capacity. With
// 2, `sleep` is twice as slow.
#define GORO_BATCH (GORO_CHECKED ? 2 : 128)

// Finishing work before beginning more; see sched/backlog.c and dispatch/preempt.c.

// The unstarted goroutines on a P at which their spawner is paused. Their records still fit in a core's
// cache. Without it, `spawner` takes 240 MiB and not 3.
#define GORO_BACKLOG 4096

// Spawns between pauses, so that a loop which is only a little past that limit soon ends. Pausing at each, a
// loop that queues 5,000 jobs of 8 ms takes 7.3 s and not 0.45.
#define GORO_SPAWNS_PER_CHECK 32

// About how many threads a backlog of long jobs uses for each slice that one job takes. Fewer would hold new
// goroutines back for longer. Without it, 300 jobs of 40 ms use 241 threads and not 68.
#define GORO_THREADS_PER_SLICE 16

// Idle Ps; see sched/steal.c and dispatch/idle.c.

// The time between looks at a cache line that another core is using, since each costs that core a miss. It is
// also how long work must wait to be stolen, and how long a revoker waits for an answer. With no pause,
// `mpmc` is 5 times slower.
#define GORO_GLANCE (3 * GORO_MICROSECOND / 2)

// Work that waits behind shorter turns will soon run where it is. Taking all turns for slow makes `shuffle`
// 1.3 times slower.
#define GORO_BRISK_TURN (2 * GORO_MICROSECOND)

// The work that a steal must bring to pay for the revocations and cache misses that follow it. In a respite,
// work behind a slow turn must wait this long. If any amount pays, `mutex` is 1.8 times slower.
#define GORO_STEAL_COST (20 * GORO_MICROSECOND)

// The useful time that is due for each unit that a guess wastes: a steal that did not pay, a thief's waits
// for locks, and a lane's time for its newest. More would leave cores idle on a large machine. With no
// respite, `mutex` is 13 times slower.
#define GORO_WASTE_RATIO 4

// How long a P, or a thread that has none, waits without sleeping: longer than waking a thread takes, so that
// two which answer each other stay awake. It is also how long a victim is shielded from a thief that keeps
// failing. Without it, `thread-call` is 9 times slower.
#define GORO_SPIN (50 * GORO_MICROSECOND)

// The sleep between a lookout's looks, which bounds the wait of a woken goroutine beside an idle P. With no
// lookout, waking makes system calls, and `ring` is 1.6 times slower.
#define GORO_NAP (80 * GORO_MICROSECOND)

// The monitor and the caretaker; see src/helpers.

// A P whose round, or whose wait for a thread, has lasted this long is looked after by the monitor. It also
// limits a loan, and is half of the monitor's usual pace. Without it, a sleeper in `backlog` waits 33 ms and
// not 5.
#define GORO_STUCK GORO_MILLISECOND

// The monitor's pace while one thread after another blocks. At its usual pace, 600 calls of 200 ms take 2.7 s
// and not 0.26.
#define GORO_ALERT_INTERVAL (20 * GORO_MICROSECOND)

// The time that a thread is given to do the cheap thing: to yield before it is stopped, or to call goro again
// after a blocking call. The monitor also stays alert for this long. Without it, `blocking-load` waits 16 ms
// and not 4.
#define GORO_GRACE (400 * GORO_MICROSECOND)

// How long unused threads and memory are kept for the next burst. If threads end at once, each loan makes
// one, and a sleeper in `hogs` waits 5 times as long.
#define GORO_SPARE_LIFETIME (2 * GORO_SECOND)

// Between attempts to get a thread or a stack that the system has refused. Nothing announces that it has
// more. Without it, a brief shortage would stall goroutines for good.
#define GORO_RETRY_INTERVAL (10 * GORO_MILLISECOND)

// How long goroutines wait for a thread or a stack before goro says so. A healthy burst is over sooner.
// Without it, such a program would hang in silence.
#define GORO_WARNING_DELAY (3 * GORO_SECOND)

// Locks that Ps share; see src/lock.

// The locks that a P takes with atomics after a revocation, and the uses in a row that make a lock its own.
// That many atomics cost about one revocation. With 1, `requests` on 16 simulated cores is 1.26 times slower.
#define GORO_MIN_PENALTY (GORO_CHECKED ? 2 : 64)

// The penalty doubles up to this while privacy does not pay, so that a P still tries again now and then. If
// it never doubles, `thread-feed` is 1.1 times slower.
#define GORO_MAX_PENALTY (GORO_MIN_PENALTY << 14)

// How long privacy must last to pay for a revocation that is answered. If any time pays, `thread-feed` has 60
// times the revocations and 19 times the barriers.
#define GORO_ANSWER_COST (5 * GORO_MICROSECOND)

// How much more a revocation costs when it takes a barrier. If the two count alike, `requests` on 16
// simulated cores is 1.1 times slower.
#define GORO_ANSWERS_PER_BARRIER (GORO_CHECKED ? 8 : 32)

// The longest that a P which keeps colliding on a lock leaves it to the others. Two Ps then take turns, each
// at nearly the speed of one. Without it, `mpmc` is 6 times slower.
#define GORO_MAX_BACKOFF (64 * GORO_MICROSECOND)
