// The twin of fairness/, whose files describe each workload.
package main

import (
	"log"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	. "bench/harness"
)

// worst is the longest duration that any goroutine has given it.
type worst struct{ ns atomic.Int64 }

func (w *worst) keep(d time.Duration) {
	for seen := w.ns.Load(); int64(d) > seen && !w.ns.CompareAndSwap(seen, int64(d)); {
		seen = w.ns.Load()
	}
}

func (w *worst) ms() float64 { return inMs(time.Duration(w.ns.Load())) }

func inMs(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// blockFor sleeps in the kernel, which holds the thread.
func blockFor(d time.Duration) {
	left := syscall.NsecToTimespec(int64(d))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

// burn computes without calling the runtime. Were it inlined, the unused result would let the work go.
//
//go:noinline
func burn(rounds int) uint64 { return Work(1, rounds) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	debug.SetMaxThreads(20_000) // more than any load has requests, since reaching the limit is fatal
	Main(
		Measured("blocking-load", 1500, blockingLoad, "ms-max"),
		Measured("blocking-overload", 1500, blockingOverload, "ms-max"),
		Measured("blocking-burst", 3000, blockingBurst, "ms"),
		Measured("pinned-start", 5000, pinnedStart, "ms"),
		Measured("backlog", 200, backlog, "ms-max"),
		Measured("endless-loops", 200, endlessLoops, "ms-max"),
		Measured("worker-backlog", 200, workerBacklog, "ms-max"),
		Measured("wake-calling", 1000, wakeCalling, "ns-p50"),
		Measured("fork-join", 1000, forkJoin, "ms-max"),
		Measured("spawner", 1000, spawner, "MiB"),
	)
}
