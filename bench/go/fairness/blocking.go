package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	. "bench/harness"
)

func serve(n, perSecond int) Measurement {
	var running sync.WaitGroup
	var served atomic.Int64
	var light, blocking worst
	running.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		start := time.Now()
		for tick := range n {
			due := start.Add(time.Duration(tick) * time.Millisecond)
			if early := time.Until(due); early > 0 {
				blockFor(early)
			}
			for range perSecond / 1000 {
				running.Go(func() {
					blockFor(100 * time.Millisecond)
					blocking.keep(time.Since(due))
					served.Add(1)
				})
			}
			if tick%10 == 0 {
				running.Go(func() {
					light.keep(time.Since(due))
					served.Add(1)
				})
			}
		}
	})
	running.Wait()
	return Measurement{Checksum: served.Load(), Value: light.ms(), Note: "blocking-ms-max", NoteValue: blocking.ms()}
}

func blockingLoad(n int) Measurement { return serve(n, 5000) }

func blockingOverload(n int) Measurement { return serve(n, 10_000) }

func blockingBurst(n int) Measurement {
	var finished atomic.Int64
	start := time.Now()
	Together(n, func(int) {
		blockFor(200 * time.Millisecond)
		finished.Add(1)
	})
	return Measurement{Checksum: finished.Load(), Value: inMs(time.Since(start))}
}

func pinnedStart(n int) Measurement {
	var starting, gate, running sync.WaitGroup
	var passed atomic.Int64
	starting.Add(n)
	gate.Add(1)
	start := time.Now()
	for range n {
		running.Go(func() {
			runtime.LockOSThread()
			starting.Done()
			gate.Wait()
			runtime.UnlockOSThread()
			passed.Add(1)
		})
	}
	starting.Wait()
	elapsed := time.Since(start)
	gate.Done()
	running.Wait()
	return Measurement{Checksum: passed.Load(), Value: inMs(elapsed)}
}
