package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	. "bench/harness"
)

func mustStop(end time.Time) bool {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Until(end) <= 0 || usage.Maxrss > 1024*1024
}

func peakMiB() float64 {
	status, err := os.ReadFile("/proc/self/status")
	check(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	check(err)
	return kib / 1024
}

type tree struct {
	end        time.Time
	stop       atomic.Bool
	worstSleep worst
}

func (t *tree) branch(depth int, label uint64) {
	if label>>54 == 0 && mustStop(t.end) {
		t.stop.Store(true)
	}
	if depth < 2 || t.stop.Load() {
		return
	}
	var children sync.WaitGroup
	for _, i := range [...]int{1, 2} {
		children.Go(func() { t.branch(depth-i, (label+uint64(i))*0x9e3779b97f4a7c15) })
	}
	children.Wait()
}

func (t *tree) sleepRepeatedly() {
	for !t.stop.Load() {
		start := time.Now()
		time.Sleep(time.Millisecond)
		t.worstSleep.keep(time.Since(start))
	}
}

func forkJoin(n int) Measurement {
	var t tree
	var sleepers sync.WaitGroup
	for range 10 {
		sleepers.Go(t.sleepRepeatedly)
	}
	time.Sleep(5 * time.Millisecond)
	t.end = time.Now().Add(time.Duration(n) * time.Millisecond)
	t.branch(60, 0)
	sleepers.Wait()
	return Measurement{Checksum: int64(n), Value: t.worstSleep.ms(), Note: "peak-MiB", NoteValue: peakMiB()}
}

func spawner(n int) Measurement {
	var running sync.WaitGroup
	started, start := 0, time.Now()
	end := start.Add(time.Duration(n) * time.Millisecond)
	for {
		running.Go(func() { burn(1000) })
		if started++; started%1024 == 0 && mustStop(end) {
			break
		}
	}
	running.Wait()
	each := float64(time.Since(start)) / float64(started)
	return Measurement{Checksum: int64(n), Value: peakMiB(), Note: "ns-each", NoteValue: each}
}
