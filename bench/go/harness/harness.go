// Package harness gives the Go twins the command line and the output of workloads.go.
package harness

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

// A Workload does n operations and returns a checksum; its value is ns per operation.
type Workload struct {
	name  string
	count int
	run   func(n int) int64
}

// Timed describes a workload of count operations at scale 1.
func Timed(name string, count int, run func(n int) int64) Workload {
	return Workload{name, count, run}
}

// Work stands for a job: about a nanosecond a round, which no compiler can skip.
func Work(x uint64, rounds int) uint64 {
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

// Together runs f(0) .. f(k-1), a goroutine each, and waits for them.
func Together(k int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range k {
		wg.Add(1)
		go func() { f(i); wg.Done() }()
	}
	wg.Wait()
}

// Main runs the workload that the command line names, or lists them all.
func Main(table ...Workload) {
	if len(os.Args) < 2 {
		for _, w := range table {
			fmt.Println(w.name)
		}
		return
	}
	name, scale := os.Args[1], 1.0
	if len(os.Args) > 2 {
		var err error
		if scale, err = strconv.ParseFloat(os.Args[2], 64); err != nil {
			refuse("bad scale:", err)
		}
	}
	for _, w := range table {
		if w.name == name {
			n, start := int(float64(w.count)*scale), time.Now()
			sum := w.run(n)
			fmt.Printf("%s %d %.1f ns/op\n", name, sum, float64(time.Since(start))/float64(n))
			return
		}
	}
	refuse("no workload named", name)
}

func refuse(message ...any) {
	fmt.Fprintln(os.Stderr, message...)
	os.Exit(2)
}
